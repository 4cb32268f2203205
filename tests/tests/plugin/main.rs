//! `kubectl sandbar` on a real etcd and API server that all these tests share. They write the statuses themselves.
#![expect(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

mod fitness;
mod generate;
mod layers;
mod looking;
mod plan;
mod program;
mod steering;
mod support;
