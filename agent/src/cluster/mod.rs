//! The boundary to the API server.

mod api;
mod cache;
mod node;
mod pod;
mod probe;

pub use api::{ApiCluster, ProbeSettings};
pub use node::{NodeView, Taint};
pub use pod::PodView;
pub use probe::Probe;
use sandbar_api::{SandboxNodeSpec, SandboxNodeStatus};

use crate::problem::Problem;

pub trait Cluster: Send {
    /// `None` until the Node and a `SandboxNode` for it are known.
    fn view(&self) -> Option<View>;
    /// Fails as [`ApiError::Stale`] unless the object is still as in `orders`.
    fn write_status(&self, orders: &Orders, status: &SandboxNodeStatus) -> Result<(), ApiError>;
    /// Fails as [`ApiError::Stale`] unless the Node is still as in `old`.
    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError>;
    fn publish(&self, orders: &Orders, news: News);

    /// The pods on this node.
    fn pods(&self) -> Result<Vec<PodView>, ApiError>;
    fn evict(&self, pod: &PodView) -> Result<(), ApiError>;
    fn is_only_node(&self) -> Result<bool, ApiError>;
    fn probe(&self, runtime_class: &str) -> Probe;

    /// Whether the agent is to stop, or the spec has changed since `generation`. It must be cheap.
    fn interrupts(&self, generation: i64) -> bool;
}

#[derive(Clone, Debug)]
pub struct View {
    pub node: NodeView,
    pub orders: Orders,
    /// False while a watch is lost, and all this may be out of date.
    pub connected: bool,
}

/// The node's `SandboxNode`.
#[derive(Clone, Debug, PartialEq)]
pub struct Orders {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub spec: Result<SandboxNodeSpec, Problem>,
    pub status: SandboxNodeStatus,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("the object has changed")]
    Stale,
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unreachable(String),
}

/// An Event about the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

/// For the guard, which has no credentials.
pub struct NoCluster;

fn absent<T>() -> Result<T, ApiError> {
    Err(ApiError::Unreachable("there is no cluster".to_owned()))
}

impl Cluster for NoCluster {
    fn view(&self) -> Option<View> {
        None
    }

    fn write_status(&self, _: &Orders, _: &SandboxNodeStatus) -> Result<(), ApiError> {
        absent()
    }

    fn edit_node(&self, _: &NodeView, _: &NodeView) -> Result<(), ApiError> {
        absent()
    }

    fn publish(&self, _: &Orders, _: News) {}

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        absent()
    }

    fn evict(&self, _: &PodView) -> Result<(), ApiError> {
        absent()
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        absent()
    }

    fn probe(&self, _: &str) -> Probe {
        Probe::Unreachable("there is no cluster".to_owned())
    }

    fn interrupts(&self, _: i64) -> bool {
        false
    }
}

fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
