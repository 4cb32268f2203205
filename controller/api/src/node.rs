//! `SandboxNode`'s spec: what one node should be. Only the controller writes it.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Time;
use crate::{DisruptionPolicy, FrozenExtension, NodeMetadata, SandboxNodeStatus, State, Target, VerificationPolicy};

/// One node's orders and its agent's report. sandbar creates these; do not edit them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandbar.dev", version = "v1alpha1", kind = "SandboxNode", status = "SandboxNodeStatus")]
#[kube(shortname = "sbn", category = "sandbar", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct SandboxNodeSpec {
    /// The Node that this is for. An agent ignores a spec made for another Node of its name.
    #[serde(rename = "nodeUID")]
    pub node_uid: String,
    /// The pool that the node belongs to or is leaving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// What the node must be now. Absent until it is first picked, and absent means hands off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desired: Option<Desired>,
    /// What the node is queued for, to prepare but not to apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Target>,
    /// The pool's `nodeMetadata`.
    #[serde(default, skip_serializing_if = "NodeMetadata::is_empty")]
    pub node_metadata: NodeMetadata,
    /// The pool's `startupTaints`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<String>,
    /// The pool's `disruption`.
    #[serde(default)]
    pub disruption: DisruptionPolicy,
    /// The pool's `verification`.
    #[serde(default, skip_serializing_if = "VerificationPolicy::is_default")]
    pub verification: VerificationPolicy,
    /// It is the node's turn to withdraw the ready labels of handlers that `next` drops, and wait for their sandboxes.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub withdraw: bool,
    /// It is the node's turn to evict its outdated sandboxes.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub evict_outdated: bool,
    /// For each handler, the RuntimeClass to probe it with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub runtime_classes: BTreeMap<String, String>,
    /// Changes when a retry is asked for. The agent then forgets its backoff and its count of repairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// Changes when someone asks for the handlers to be probed and checked again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
}

/// What a node must be now, with the leave to get there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Desired {
    /// Whether anything is installed.
    pub state: State,
    /// A hash of what shapes the host, or `none` when disabled.
    pub config_version: String,
    /// The extensions, with defaults resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<FrozenExtension>,
    /// The leave for one attempt.
    pub grant: Grant,
}

impl Desired {
    pub fn new(target: Target, grant: Grant) -> Self {
        Self { state: target.state, config_version: target.config_version, extensions: target.extensions, grant }
    }

    pub fn target(&self) -> Target {
        Target { state: self.state, config_version: self.config_version.clone(), extensions: self.extensions.clone() }
    }
}

/// The leave for one attempt at a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// Grows with each grant to this node.
    pub id: i64,
    /// When it was given. `nodeDeadline` counts from here.
    #[schemars(schema_with = "crate::shapes::time")]
    pub at: Time,
    /// The most that the agent may do. For a costlier step it asks again.
    pub allows: Disruption,
    /// The grant takes no slot: the host already matched, or it is new and behind a startup taint.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub exempt: bool,
    /// Other nodes have proven the version, so a node that is too full for a probe pod may take it.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub proven: bool,
    /// The last `spec.retry` that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
}

/// What a change costs, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Disruption {
    #[default]
    None,
    RuntimeRestart,
    Drain,
    Reboot,
}
