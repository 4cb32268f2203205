//! How a pool's handlers are proven, and how often.

use std::time;

use kube::core::Duration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How often handlers are proven again, and your own checks. Changing it changes no node's version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct VerificationPolicy {
    /// How often each handler is probed and checked again: at least `1m`, or `0s` for never.
    pub interval: Duration,
    /// Pods that must succeed after the probe before a node takes a version. One that fails later is only reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
}

impl Default for VerificationPolicy {
    fn default() -> Self {
        Self { interval: time::Duration::from_hours(6).into(), checks: Vec::new() }
    }
}

impl VerificationPolicy {
    pub fn is_default(&self) -> bool {
        self == &Self::default()
    }
}

/// A pod that runs in a sandbox, under the restricted Pod Security Standard, and must exit with 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// The check's name, for messages and its pod.
    pub name: String,
    /// The image to run. Set this or `podTemplate`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The command to run in `image`. Defaults to the image's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The name of a PodTemplate in the probes' namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<String>,
    /// How long it may run.
    #[serde(default = "two_minutes")]
    pub timeout: Duration,
    /// The handlers to run it under. All if left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handlers: Vec<String>,
}

fn two_minutes() -> Duration {
    time::Duration::from_mins(2).into()
}
