//! The real controller, with its real permissions, on a real API server. The tests play kubelets and agents.
#![expect(clippy::unwrap_used, reason = "helpers fail their test by panicking")]

mod availability;
mod hooks;
mod pools;
mod support;
