//! Picks nodes for a rollout and aggregates what agents report.
//!
//! [`decision`] makes every decision and does no I/O. [`shell`] connects it to a cluster.

pub mod decision;
pub mod hooks;
pub mod shell;
