//! `SandboxPool`: where to install, and how fast.

use std::collections::BTreeMap;
use std::time;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use kube::core::Duration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Condition;
use crate::{Reason, Revision, Target, VerificationPolicy};

/// A set of nodes, the extensions they get, and the pace of changes.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandbar.dev", version = "v1alpha1", kind = "SandboxPool", status = "SandboxPoolStatus")]
#[kube(shortname = "sbp", category = "sandbar", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct SandboxPoolSpec {
    /// Which nodes belong to the pool. `{}` selects every node.
    #[schemars(with = "crate::shapes::LabelSelector")]
    pub node_selector: LabelSelector,
    /// Names of SandboxExtensions. An empty list means that nothing is installed.
    pub extensions: Vec<String>,
    /// Labels, annotations and taints for the pool's nodes. Changes apply at once.
    #[serde(default, skip_serializing_if = "NodeMetadata::is_empty")]
    pub node_metadata: NodeMetadata,
    /// Taint keys to remove once a node is verified. While a new node has one, it needs no slot or window.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<String>,
    /// The pace of changes.
    #[serde(default)]
    pub rollout: Rollout,
    /// What a change may do to running pods.
    #[serde(default)]
    pub disruption: DisruptionPolicy,
    /// How often handlers are proven again, and your own checks.
    #[serde(default, skip_serializing_if = "VerificationPolicy::is_default")]
    pub verification: VerificationPolicy,
}

/// Metadata for Nodes. A key that someone else set is never overwritten or removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeMetadata {
    /// Labels. The pool's own selector may not read them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Taints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<PoolTaint>,
}

impl NodeMetadata {
    pub fn is_empty(&self) -> bool {
        self == &Self::default()
    }
}

/// A taint for Nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolTaint {
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// `NoSchedule` or `PreferNoSchedule`. `NoExecute` is refused, since it would evict pods outside any budget.
    pub effect: String,
}

/// The pace of changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// How many nodes may be changing, failed or soaking at once: a number, or a percentage of the
    /// pool such as `10%`, rounded down but never below 1.
    #[schemars(schema_with = "crate::shapes::int_or_string")]
    pub max_unavailable: IntOrString,
    /// How many nodes must verify and soak a new version before it reaches others.
    pub canary: i32,
    /// How many nodes may download at once. In a larger pool the canaries download first. A new node behind a
    /// startup taint never waits.
    pub max_preparing: i32,
    /// Starts no new change. Changes under way finish.
    pub paused: bool,
    /// How long a finished node keeps its slot.
    pub soak: Duration,
    /// How long a node may take, or stay silent, before it counts as failed.
    pub node_deadline: Duration,
    /// When restarts, drains and reboots may start. With no window, at any time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            max_unavailable: IntOrString::Int(1),
            canary: 1,
            max_preparing: 100,
            paused: false,
            soak: time::Duration::ZERO.into(),
            node_deadline: time::Duration::from_mins(15).into(),
            windows: Vec::new(),
        }
    }
}

/// A weekly maintenance window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The days on which it opens. Every day if left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Day>,
    /// When it opens, as `HH:MM`.
    pub start: String,
    /// How long it stays open, in elapsed time. It may cross midnight.
    pub duration: Duration,
    /// An IANA time zone, such as `Europe/Berlin`.
    #[serde(default = "utc")]
    pub time_zone: String,
}

fn utc() -> String {
    "UTC".to_owned()
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// What a change may do to running pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DisruptionPolicy {
    /// What happens to pods on a handler that goes away: `Wait` until they end, or `Evict` them.
    pub running_sandboxes: RunningSandboxes,
    /// `Automatic` drains and reboots a node. `Manual` stages the change and waits for anyone's reboot.
    pub reboot: RebootPolicy,
    /// How long evictions may take. After that the node is uncordoned and fails. Pods are never forced.
    pub drain_timeout: Duration,
    /// What a drain, or an eviction of outdated sandboxes, does with pods that no controller would create again: `Wait`
    /// until they end, or `Evict` them.
    pub bare_pods: BarePods,
    /// When someone else has edited the container runtime's config and not restarted it: `Wait` for them, or `Load`
    /// their edit with sandbar's restart.
    pub pending_runtime_edits: PendingRuntimeEdits,
    /// What happens to sandboxes that still run an older version after an upgrade: `Keep` or `Evict` them.
    pub outdated_sandboxes: OutdatedPolicy,
    /// How long outdated sandboxes may run on after their node's upgrade before they are evicted.
    pub outdated_grace: Duration,
}

impl Default for DisruptionPolicy {
    fn default() -> Self {
        Self {
            running_sandboxes: RunningSandboxes::Wait,
            reboot: RebootPolicy::Automatic,
            drain_timeout: time::Duration::from_mins(10).into(),
            bare_pods: BarePods::Wait,
            pending_runtime_edits: PendingRuntimeEdits::Wait,
            outdated_sandboxes: OutdatedPolicy::Keep,
            outdated_grace: time::Duration::ZERO.into(),
        }
    }
}

/// What happens to pods on a handler that goes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunningSandboxes {
    Wait,
    Evict,
}

/// What happens to pods that no controller would create again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BarePods {
    Wait,
    Evict,
}

/// What happens when a restart would load someone else's edit of the container runtime's config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PendingRuntimeEdits {
    Wait,
    Load,
}

/// What happens to sandboxes on an older version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OutdatedPolicy {
    Keep,
    Evict,
}

/// Who reboots a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RebootPolicy {
    Automatic,
    Manual,
}

/// Where the pool's nodes stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxPoolStatus {
    /// The generation that this status describes.
    #[serde(default = "crate::never_observed")]
    pub observed_generation: i64,
    /// The version that the pool's nodes should have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_version: Option<String>,
    /// That version's extensions, each with its `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// How many sandboxes run an older version than their node serves.
    #[serde(default)]
    pub outdated_sandboxes: i32,
    /// The last 10 versions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,
    /// How many nodes are in each state.
    #[serde(default)]
    pub nodes: NodeCounts,
    /// Nodes that are not settled, worst first, at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<Attention>,
    /// The latest version that a node verified. New nodes get it while the current one cannot be trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_verified: Option<Target>,
    /// `Available`, `Progressing`, `Degraded`, `Ready`, `Stalled`, `ExtensionsReady`, `AgentsReady` and
    /// `SandboxesCurrent`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<crate::shapes::Condition>")]
    pub conditions: Vec<Condition>,
}

/// Node counts. `selected` is the sum of the eight after it; the three after those are leaving.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeCounts {
    /// Nodes that the selector matches.
    pub selected: i32,
    /// Verified at the pool's version.
    pub enabled: i32,
    /// Changing now, also between versions.
    pub enabling: i32,
    /// Preparing, blocked, or waiting for a slot or a window.
    pub waiting_to_enable: i32,
    /// Failed to prepare or apply, or past the deadline.
    pub failed_to_enable: i32,
    /// Lacking something that the extensions require.
    pub ineligible: i32,
    /// Annotated with `sandbar.dev/hold`.
    pub held: i32,
    /// Owned by another pool.
    pub conflicted: i32,
    /// With no report, no running agent or no Ready Node.
    pub unknown: i32,
    /// Leaving, and changing now.
    pub disabling: i32,
    /// Leaving, and waiting for sandboxes to end or for a slot.
    pub waiting_to_disable: i32,
    /// Leaving, and failed.
    pub failed_to_disable: i32,
    /// Of `enabled`, those that were too full for a probe pod and took the version on other nodes' proof.
    pub unproven: i32,
    /// Of `selected`, those that new sandboxes can be scheduled to now, at whichever version.
    pub serving: i32,
}

/// A node that is not settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attention {
    /// The node's name.
    pub node: String,
    /// The count that the node is in, capitalised, such as `WaitingToEnable`.
    pub state: String,
    /// Why, in one word.
    pub reason: Reason,
    /// Why, for people.
    pub message: String,
}

impl NodeCounts {
    /// Such as `1 failed to enable`, for each count that is not zero, other than `selected`, `enabled` and `serving`.
    pub fn others_in_words(&self) -> impl Iterator<Item = String> + use<> {
        let all = [
            (self.unproven, "unproven"),
            (self.enabling, "enabling"),
            (self.waiting_to_enable, "waiting to enable"),
            (self.failed_to_enable, "failed to enable"),
            (self.ineligible, "ineligible"),
            (self.held, "held"),
            (self.conflicted, "conflicted"),
            (self.unknown, "unknown"),
            (self.disabling, "disabling"),
            (self.waiting_to_disable, "waiting to disable"),
            (self.failed_to_disable, "failed to disable"),
        ];
        all.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"))
    }
}
