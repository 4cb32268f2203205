//! The CRDs, the chart and the examples, on a real etcd and API server that all these tests share.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a helper fails its test by panicking")]

mod confinement;
mod examples;
mod limits;
mod namespaces;
mod rbac;
mod support;
mod validation;
mod values;
