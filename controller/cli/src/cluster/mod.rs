//! The cluster: requests, and what is read from it.

pub mod agent;
mod client;
mod fleet;
mod mirror;
mod rows;
#[cfg(test)]
pub mod sample;

pub use client::{Among, Cluster, FIELD_MANAGER, Failure, Kind, name_of, replacing, typed};
pub use fleet::{Fleet, Named, named, selects};
pub use mirror::Mirror;
pub use rows::{Row, State};
