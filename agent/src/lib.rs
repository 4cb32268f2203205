//! The agent: it observes its host, decides, takes one step, and observes again.
//!
//! [`decide`], [`node_edit`] and [`report`] are pure. [`Agent`] is the shell around them, and reaches the world
//! only through [`host::Root`], [`host::System`] and [`cluster::Cluster`].

mod agent;
pub mod cluster;
pub mod daemon;
mod decide;
pub mod guard;
mod handlers;
pub mod host;
pub mod inspect;
mod install;
pub mod layout;
mod metrics;
mod node_edit;
mod observe;
pub mod probe_program;
mod problem;
mod publish;
pub mod record;
mod report;
mod sentinel;
mod settings;
mod steps;
mod store;

pub use agent::{Agent, Pass};
pub use metrics::Metrics;
pub use problem::Problem;
pub use settings::Settings;
