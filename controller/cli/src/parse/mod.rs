//! What users write: flags, kubeconfigs and manifests.

pub mod args;
mod connection;
pub mod manifest;
pub mod names;

pub use connection::Connection;
