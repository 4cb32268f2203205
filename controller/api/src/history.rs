//! A pool's past versions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Time;
use crate::extension::SandboxExtensionSpec;

/// One version that a pool was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Counts from 1. Going back to a version makes a new revision.
    pub revision: i64,
    /// The hash of what shapes the hosts.
    pub config_version: String,
    /// The extensions' names, each with its `version`.
    pub release: String,
    /// The digests of the first 8 sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<String>,
    /// When the controller first saw it.
    #[schemars(schema_with = "crate::shapes::time")]
    pub at: Time,
    /// The field manager of the edit, such as `helm`. Only the cluster's audit log has the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// The annotation `kubernetes.io/change-cause` of the edited object, if the author set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_cause: Option<String>,
    /// `Completed` once every node that could take it had it. `Superseded` if another version came first.
    pub outcome: Outcome,
    /// Canaries verified and soaked it, or it was completed. Going back to it waits for no canary or soak.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub proven: bool,
    /// The ControllerRevision in sandbar's namespace that holds the extensions' specs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller_revision: Option<String>,
}

/// How a version's rollout went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    RollingOut,
    Completed,
    Failed,
    Superseded,
}

/// The `data` of a revision's ControllerRevision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The pool's extensions, by name.
    pub extensions: BTreeMap<String, SandboxExtensionSpec>,
}
