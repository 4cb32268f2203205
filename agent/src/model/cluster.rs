//! The parts of the API's objects that the agent uses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sandbar_api::{PodName, Reason, SandboxNodeSpec, SandboxNodeStatus};
use serde::Deserialize;
use serde_json::Value;

use super::{Error, NodeView, Result};

#[derive(Clone, Debug)]
pub struct View {
    pub node: NodeView,
    pub sandbox_node: SandboxNodeView,
    /// False while a watch is lost, and all this may be out of date.
    pub connected: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct SandboxNodeView {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// That much must be read even from a spec that is too new.
    pub node_uid: String,
    pub spec: Result<SandboxNodeSpec>,
    pub status: SandboxNodeStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodView {
    pub name: PodName,
    pub uid: String,
    /// The kind of its controller. A mirror pod's is `Node`.
    pub controller: Option<String>,
    pub runtime_class: Option<String>,
    /// Admission copies a RuntimeClass's selector here.
    pub node_selector: BTreeMap<String, String>,
    pub created: Timestamp,
    pub tolerates_cordon: bool,
    pub finished: bool,
    pub terminating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("the object has changed")]
    Stale,
    #[error("{0}")]
    Refused(String),
    #[error("PodDisruptionBudget {} allows no disruption", .0.name)]
    Budget(PodName),
    #[error("{0}")]
    Unreachable(String),
}

/// A Kubernetes Event about the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubeEvent {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl View {
    pub fn spec(&self) -> Option<&SandboxNodeSpec> {
        self.sandbox_node.spec.as_ref().ok()
    }
}

impl From<Value> for SandboxNodeView {
    fn from(object: Value) -> Self {
        let too_old = |error| {
            Error::new(Reason::AgentTooOld, format!("this agent cannot read its spec ({error}); upgrade the agent"))
        };
        Self {
            uid: text(&object["metadata"]["uid"]),
            resource_version: text(&object["metadata"]["resourceVersion"]),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            node_uid: text(&object["spec"]["nodeUID"]),
            spec: Deserialize::deserialize(&object["spec"]).map_err(too_old),
            status: Deserialize::deserialize(&object["status"]).unwrap_or_default(),
        }
    }
}

impl From<&Value> for PodView {
    fn from(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        let owner = metadata["ownerReferences"].as_array().into_iter().flatten().find(|it| it["controller"] == true);
        let mirror = metadata["annotations"].get("kubernetes.io/config.mirror").map(|_| "Node".to_owned());
        let covers_cordon = |toleration: &Value| {
            matches!(&*text(&toleration["key"]), "" | "node.kubernetes.io/unschedulable")
                && matches!(&*text(&toleration["effect"]), "" | "NoSchedule")
                && text(&toleration["value"]).is_empty()
        };
        Self {
            name: PodName { namespace: text(&metadata["namespace"]), name: text(&metadata["name"]) },
            uid: text(&metadata["uid"]),
            controller: mirror.or(owner.map(|owner| text(&owner["kind"]))),
            runtime_class: pod["spec"]["runtimeClassName"].as_str().map(str::to_owned),
            node_selector: Deserialize::deserialize(&pod["spec"]["nodeSelector"]).unwrap_or_default(),
            created: Deserialize::deserialize(&metadata["creationTimestamp"]).unwrap_or_default(),
            tolerates_cordon: pod["spec"]["tolerations"].as_array().into_iter().flatten().any(covers_cordon),
            finished: matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")),
            terminating: metadata.get("deletionTimestamp").is_some(),
        }
    }
}

/// Empty unless it is a string.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
