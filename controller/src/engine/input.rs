//! What the watches bring.

use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::SandboxNode;
use sandbar_rules::{NodeView, PodView};
use sandbar_service::watch::{Change, Object};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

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
    RuntimeClass(Change<RuntimeClass>),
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

pub fn json(object: Object<Value>) -> Value {
    object.content.unwrap_or_else(|unreadable| unreadable.json)
}

pub fn metadata(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}
