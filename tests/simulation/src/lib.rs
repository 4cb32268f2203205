//! The real agent and the real controller's decisions, on simulated hosts and against objects in memory.
//!
//! A host's files are real, in a temporary directory. Its processes, its container runtime, `systemd-sysext` and
//! `rpm-ostree` are models. Nothing runs by itself: a test says who takes the next step, and when time passes.
#![expect(clippy::expect_used, reason = "a harness fails its test by panicking")]

mod cluster;
mod controller;
mod faults;
mod files;
mod machine;
mod node;
pub mod objects;
mod os;
mod probes;
mod recorded;
mod sandboxes;
mod snapshotters;
mod store;
mod system;
mod world;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use faults::{Effect, Fault};
pub use machine::{Clock, Machine};
pub use node::SimulatedNode;
pub use probes::Obstacle;
pub use recorded::{RecordedFile, RecordedMachine};
pub use sandbar_controller::engine::Kind;
pub use store::Store;
pub use system::SimulatedSystem;
pub use world::World;

/// A simulated crash unwinds, and what it leaves behind is the point.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
