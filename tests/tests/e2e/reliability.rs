//! Whatever the spec says and whatever dies, a node ends in the new state or the old one, and says which.

mod confinement;
mod drift;
mod outages;
mod rollback;
