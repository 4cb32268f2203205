//! `SandboxNode`'s status: where one node stands. Only its agent writes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::{Condition, Time};
use crate::{Disruption, Grant, PodName, Reason, Verification};

/// Most pods that `status.next.blockedBy` names.
pub const BLOCKED_BY_LIMIT: usize = 10;

/// The agent's report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxNodeStatus {
    /// The generation that this report answers.
    #[serde(default = "crate::never_observed")]
    pub observed_generation: i64,
    /// The report in one word. Absent until the agent first reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The version that the node has, and the one that it is moving to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_version: Option<ConfigVersions>,
    /// Present whenever the agent needs a grant: for `spec.next`, a costlier step or a repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<NextStatus>,
    /// Present while the agent needs a grant to repair the installed version, whether or not `spec.next` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<NextStatus>,
    /// The grant that the host last began a change under. The conditions of the steps belong to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted_grant: Option<Grant>,
    /// The last grant that was carried out in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Finished>,
    /// A grant whose slot the agent gave back, to wait for a reboot, for room or for sandboxes to end.
    /// It disrupts nothing under it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_grant: Option<i64>,
    /// The last change that failed. It stays after the rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Failure>,
    /// Facts about the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostFacts>,
    /// The handlers that work on this node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handlers: Vec<HandlerStatus>,
    /// The handlers that sandbar has registered, whether or not they work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub installed_handlers: Vec<String>,
    /// The handlers of `spec.next`, or else of `spec.desired`, that this node cannot run and so goes without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted_handlers: Vec<OmittedHandler>,
    /// The settings of the container runtime that a snapshotter has changed for every pod. They go back with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_wide_settings: Vec<String>,
    /// The size of the files in the installed archives that no handler on this node needs, and that were not unpacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_saved_bytes: Option<i64>,
    /// Whether new sandboxes can be scheduled to the node now.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub serving: bool,
    /// The node was too full for a probe pod, and took a version that other nodes had proven.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub unproven: bool,
    /// The last `spec.verify` that was carried out. The conditions show its outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified_request: Option<String>,
    /// Sandboxes that began on another version than `configVersion.current`. Absent if the agent cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outdated_sandboxes: Option<OutdatedSandboxes>,
    /// PodDisruptionBudgets that refuse an eviction now, as `namespace/name`, at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocking_budgets: Vec<PodName>,
    /// `Available`, `Progressing`, `Degraded`, `MetadataApplied`, `Updated`, and one for each step of a change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<crate::shapes::Condition>")]
    pub conditions: Vec<Condition>,
}

impl Default for SandboxNodeStatus {
    fn default() -> Self {
        Self {
            observed_generation: crate::never_observed(),
            phase: None,
            config_version: None,
            next: None,
            repair: None,
            accepted_grant: None,
            finished: None,
            released_grant: None,
            last_failure: None,
            host: None,
            handlers: Vec::new(),
            installed_handlers: Vec::new(),
            omitted_handlers: Vec::new(),
            node_wide_settings: Vec::new(),
            disk_saved_bytes: None,
            serving: false,
            unproven: false,
            verified_request: None,
            outdated_sandboxes: None,
            blocking_budgets: Vec::new(),
            conditions: Vec::new(),
        }
    }
}

/// A node's report in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Disabled,
    Enabling,
    Enabled,
    Disabling,
    Ineligible,
    Failed,
}

impl Phase {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Disabled => "Disabled",
            Self::Enabling => "Enabling",
            Self::Enabled => "Enabled",
            Self::Disabling => "Disabling",
            Self::Ineligible => "Ineligible",
            Self::Failed => "Failed",
        }
    }
}

/// Versions of a node's configuration. `none` means that nothing is installed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigVersions {
    /// The last version that was verified. It moves last. Absent if the agent cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// The version that the agent accepted. It moves together with `UpdatePrepared=True`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desired: Option<String>,
}

/// The agent's request for a grant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NextStatus {
    /// The version that the request is for.
    pub config_version: String,
    /// Only `Prepared` nodes are picked.
    pub state: NextState,
    /// What applying it will cost.
    #[serde(default)]
    pub disruption: Disruption,
    /// The host matches already, so it is adopted with no slot.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub already_applied: bool,
    /// Why, in one word.
    pub reason: Reason,
    /// Why, for people.
    pub message: String,
    /// Pods in the way, as `namespace/name`, at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<PodName>,
}

/// How far a node is with preparing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum NextState {
    Preparing,
    Prepared,
    Blocked,
    Ineligible,
    Failed,
}

/// A grant that was carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    /// The grant's id.
    pub grant: i64,
    /// When. `soak` counts from here.
    #[schemars(schema_with = "crate::shapes::time")]
    pub at: Time,
}

/// A change that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The grant that the change ran under.
    pub grant: i64,
    /// The version that failed.
    pub config_version: String,
    /// The step that failed.
    pub step: String,
    /// When.
    #[schemars(schema_with = "crate::shapes::time")]
    pub at: Time,
    /// The cause, in one word.
    pub reason: Reason,
    /// The cause, for people.
    pub message: String,
    /// The end of the container runtime's or the shim's journal, with secrets masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_tail: Option<String>,
}

/// Facts about a host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HostFacts {
    /// The operating system's name.
    pub os: String,
    /// What a source's `osVersion` is matched against.
    pub os_version: String,
    /// The kernel's release.
    pub kernel: String,
    /// As in `kubernetes.io/arch`.
    pub architecture: String,
    /// The kubelet's container runtime and its version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_runtime: Option<String>,
    /// The container runtime's config file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_config: Option<String>,
    /// Whether `/dev/kvm` opens.
    pub kvm: bool,
}

/// A handler that works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HandlerStatus {
    /// The handler's name.
    pub name: String,
    /// `Sandbox` if a probe pod saw another kernel; `Pod` if it ran on the node's; `Handler` if the container runtime only lists it.
    pub verified: Verification,
    /// The kernel release that the probe pod saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest_kernel: Option<String>,
    /// The probe's memory limit did not reach its sandbox, so other pods' limits do not either. Tried for gVisor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub limits_ignored: bool,
    /// Why no probe pod has run yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A handler that a node goes without.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OmittedHandler {
    /// The handler's name.
    pub name: String,
    /// What the node lacks, in one word.
    pub reason: Reason,
    /// What the node lacks, for people.
    pub message: String,
}

/// Sandboxes on older versions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OutdatedSandboxes {
    /// How many there are.
    pub count: i32,
    /// How many of them the pool's `disruption.barePods` lets the agent evict.
    pub evictable: i32,
    /// Their versions, at most 16.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<OutdatedVersion>,
}

/// An older version that sandboxes still run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutdatedVersion {
    /// The version that they began on.
    pub config_version: String,
    /// Its release, if the agent knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The pods, as `namespace/name`, at most 256.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<PodName>,
    /// The install method hides the version, so it is told from when the sandboxes started.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub by_start_time: bool,
}
