//! The cluster: requests, and what is read from it.

pub mod agent;
mod client;
mod fleet;
mod gaps;
mod mirror;
mod rows;
#[cfg(test)]
pub mod sample;
mod sandboxes;

pub use client::{Among, Cluster, FIELD_MANAGER, Failure, Kind, if_allowed, name_of, typed};
pub use fleet::{Fleet, Named, named};
pub use gaps::Omission;
pub use mirror::Mirror;
pub use rows::{Row, transition};
pub use sandboxes::{Sandbox, is_sandboxed};
