//! The parts of its Node that the agent uses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Node")]
pub struct NodeView {
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    pub deleting: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

impl Taint {
    pub fn identity(&self) -> String {
        format!("{}:{}", self.key, self.effect)
    }
}

impl NodeView {
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    /// A merge patch that fails unless the Node is still as in `self`, since it replaces the taints whole.
    pub fn patch_to(&self, new: &Self) -> Value {
        let mut patch = json!({
            "metadata": {
                "resourceVersion": self.resource_version,
                "labels": changes(&self.labels, &new.labels),
                "annotations": changes(&self.annotations, &new.annotations),
            },
        });
        if self.taints != new.taints {
            patch["spec"]["taints"] = json!(new.taints);
        }
        if self.unschedulable != new.unschedulable {
            patch["spec"]["unschedulable"] = json!(new.unschedulable.then_some(true));
        }
        patch
    }
}

fn changes(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Map<String, Value> {
    let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
    changed.map(|key| (key.clone(), json!(new.get(key)))).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    uid: String,
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

impl From<Node> for NodeView {
    fn from(Node { metadata, spec }: Node) -> Self {
        Self {
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            labels: metadata.labels,
            annotations: metadata.annotations,
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}
