//! What the watches bring. The views name only the fields that are used, so a page of a list stays small.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sandbar_api::SandboxNode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Change, Object};

/// A kind that the controller watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Node,
    /// The pods in sandbar's namespace that match [`sandbar_api::keys::AGENT_SELECTOR`].
    AgentPod,
    RuntimeClass,
    Extension,
    Pool,
    SandboxNode,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Node, Self::AgentPod, Self::RuntimeClass, Self::Extension, Self::Pool, Self::SandboxNode];

    /// As in an object's `kind`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Node => "Node",
            Self::AgentPod => "Pod",
            Self::RuntimeClass => "RuntimeClass",
            Self::Extension => "SandboxExtension",
            Self::Pool => "SandboxPool",
            Self::SandboxNode => "SandboxNode",
        }
    }
}

/// News from one watch.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "inputs are handled one at a time")]
pub enum Input {
    Node(Change<NodeView>),
    AgentPod(Change<PodView>),
    RuntimeClass(Change<ClassView>),
    Extension(Change<Value>),
    Pool(Change<Value>),
    SandboxNode(Change<SandboxNode>),
}

impl Input {
    /// From objects as JSON.
    pub fn new(kind: Kind, change: Change<Value>) -> Self {
        match kind {
            Kind::Node => Self::Node(read(change)),
            Kind::AgentPod => Self::AgentPod(read(change)),
            Kind::RuntimeClass => Self::RuntimeClass(read(change)),
            Kind::Extension => Self::Extension(change),
            Kind::Pool => Self::Pool(change),
            Kind::SandboxNode => Self::SandboxNode(read(change)),
        }
    }
}

fn read<T: DeserializeOwned>(change: Change<Value>) -> Change<T> {
    match change {
        Change::Applied(object) => Change::Applied(Object::read(json(object))),
        Change::Deleted(object) => Change::Deleted(Object::read(json(object))),
        Change::Listing => Change::Listing,
        Change::Listed => Change::Listed,
        Change::Lost(why) => Change::Lost(why),
    }
}

pub(super) fn json(object: Object<Value>) -> Value {
    object.content.unwrap_or_else(|unreadable| unreadable.json)
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Metadata {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub finalizers: Vec<String>,
}

impl Metadata {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Annotations {
    #[serde(rename = "sandbar.dev/hold")]
    pub hold: Option<String>,
    #[serde(rename = "sandbar.dev/retry")]
    pub retry: Option<String>,
}

/// What the controller reads of a Node.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeView {
    pub(super) metadata: Metadata,
    pub(super) spec: NodeSpec,
    pub(super) status: Readiness,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeSpec {
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Taint {
    pub key: String,
}

/// What the controller reads of an agent's pod.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodView {
    pub(super) metadata: Metadata,
    pub(super) spec: PodSpec,
    pub(super) status: Readiness,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub node_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Readiness {
    conditions: Vec<ConditionView>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ConditionView {
    r#type: String,
    status: String,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    }
}

/// What the controller reads of a RuntimeClass.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClassView {
    pub(super) handler: String,
    pub(super) scheduling: Scheduling,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Scheduling {
    pub node_selector: BTreeMap<String, String>,
}
