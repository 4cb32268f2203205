//! Picks nodes for a rollout and aggregates what agents report.
//!
//! [`engine`] applies the rules and does no I/O. [`run`] connects it to a cluster.

pub mod engine;
pub mod hooks;
pub mod run;
