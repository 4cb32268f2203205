//! The boundary to the API server.

mod api;
mod cache;
mod probe;
mod probe_pod;
pub mod probe_program;
mod probe_status;
mod request;

use std::sync::OnceLock;

pub use api::ApiCluster;
pub use probe_pod::ProbeSettings;
use sandbar_api::SandboxNodeStatus;

use crate::model::{ApiError, Exit, KubeEvent, NodeView, PodOutcome, PodView, Probe, SandboxNodeView, View};

/// What the node itself knows while a probe runs.
#[derive(Clone, Copy)]
pub struct Beside<'a> {
    pub cancelled: &'a dyn Fn() -> bool,
    /// The kubelet looks for ended containers only once a second, and a probe takes less than that.
    pub exit: &'a OnceLock<Exit>,
}

pub trait Cluster: Send + Sync {
    /// `None` until the Node and a `SandboxNode` for it are known.
    fn view(&self) -> Option<View>;
    /// Both fail as [`ApiError::Stale`] unless the object is still as in `old`.
    fn write_status(&self, old: &SandboxNodeView, status: &SandboxNodeStatus) -> Result<(), ApiError>;
    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError>;
    fn publish(&self, about: &SandboxNodeView, event: KubeEvent);

    /// The pods on this node.
    fn pods(&self) -> Result<Vec<PodView>, ApiError>;
    fn evict(&self, pod: &PodView) -> Result<(), ApiError>;
    fn is_only_node(&self) -> Result<bool, ApiError>;

    /// Whether a probe pod would be admitted. None is created.
    fn admit(&self, runtime_class: &str) -> Result<(), ApiError>;
    /// Runs a pod of this name. A check that fails also gives the end of its output.
    fn probe(&self, probe: &Probe, name: &str, beside: Beside) -> (PodOutcome, Option<String>);
}
