//! The core against a store in memory, with the tests playing the agents.

mod faults;
mod membership;
mod rollout;
mod status;
mod windows;
mod world;
