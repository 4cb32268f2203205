//! The agent's programs: the daemon, the guard and `inspect`, and the pass that they share.

mod agent;
mod cli;
pub mod daemon;
mod debug;
mod files;
pub mod guard;
mod inspect;
mod launcher;
mod metrics;
mod publish;
mod runtime_metrics;
mod sandbox_metrics;
mod support;
mod waker;

pub use agent::{Agent, Pass};
pub use cli::main;
pub use waker::Waker;
