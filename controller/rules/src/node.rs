//! What is kept of a Node and of an agent's pod. The views name only the fields that are used, so a page of a list
//! stays small.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, NodeSpec, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, Time};
use sandbar_api::keys::{HOLD_ANNOTATION, OWNED_ANNOTATION, RETRY_ANNOTATION, VERIFY_ANNOTATION};
use sandbar_api::text;
use serde::Deserialize;

use crate::intern::{Label, Labels, Name};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(Debug, PartialEq)]
pub struct NodeInfo {
    pub uid: String,
    /// Sorted by key.
    labels: Box<[Arc<Label>]>,
    pub(crate) taints: Box<[String]>,
    pub(crate) ready: bool,
    /// The value of the hold annotation.
    pub hold: Option<String>,
    pub(crate) retry: Option<String>,
    pub(crate) verify: Option<String>,
    /// An agent has labelled or tainted it.
    pub is_marked: bool,
}

impl NodeInfo {
    pub fn new(NodeView { mut metadata, spec, status }: NodeView, labels: &mut Labels) -> Self {
        Self {
            uid: metadata.uid,
            labels: metadata.labels.into_iter().map(|(key, value)| labels.intern((key.into(), value.into()))).collect(),
            taints: spec.taints.into_iter().flatten().map(|taint| taint.key).collect(),
            ready: status.is_ready(),
            hold: metadata.annotations.remove(HOLD_ANNOTATION),
            retry: metadata.annotations.remove(RETRY_ANNOTATION),
            verify: metadata.annotations.remove(VERIFY_ANNOTATION),
            is_marked: metadata.annotations.contains_key(OWNED_ANNOTATION),
        }
    }

    pub(crate) const fn is_held(&self) -> bool {
        self.hold.is_some()
    }

    /// Such as `held: bad disk`.
    pub fn describe_hold(&self) -> Option<String> {
        self.hold.as_deref().map(|why| match why {
            "" | "true" => format!("held by the annotation {HOLD_ANNOTATION}"),
            _ => text::message(&format!("held: {why}")),
        })
    }

    pub(crate) fn zone(&self) -> Name {
        self.shared_label(ZONE_LABEL).cloned().unwrap_or_default()
    }

    pub(crate) fn matches(&self, selector: &LabelSelector) -> bool {
        selector.match_labels.iter().flatten().all(|(key, value)| self.label(key) == Some(value))
            && selector.match_expressions.iter().flatten().all(|expression| {
                let value = self.label(&expression.key);
                let is_listed = expression.values.iter().flatten().any(|listed| value == Some(listed));
                match expression.operator.as_str() {
                    "In" => is_listed,
                    "NotIn" => !is_listed,
                    "Exists" => value.is_some(),
                    _ => value.is_none(),
                }
            })
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.shared_label(key).map(AsRef::as_ref)
    }

    fn shared_label(&self, key: &str) -> Option<&Name> {
        let index = self.labels.binary_search_by(|label| (*label.0).cmp(key)).ok()?;
        Some(&self.labels[index].1)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeView {
    metadata: Metadata,
    spec: NodeSpec,
    status: Readiness,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodView {
    metadata: Metadata,
    spec: PodSpec,
    status: Readiness,
}

impl PodView {
    /// Its node, and whether it counts as a running agent there.
    pub fn agent(self) -> Option<(String, bool)> {
        Some((self.spec.node_name?, self.status.is_ready() && self.metadata.deletion_timestamp.is_none()))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    uid: String,
    deletion_timestamp: Option<Time>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Readiness {
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Readiness {
    fn new<'a>(conditions: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        Self { conditions: conditions.map(|(a, b)| Condition { r#type: a.clone(), status: b.clone() }).collect() }
    }

    fn is_ready(&self) -> bool {
        self.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    }
}

impl From<&ObjectMeta> for Metadata {
    fn from(metadata: &ObjectMeta) -> Self {
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            deletion_timestamp: metadata.deletion_timestamp.clone(),
            labels: metadata.labels.clone().unwrap_or_default(),
            annotations: metadata.annotations.clone().unwrap_or_default(),
        }
    }
}

impl From<&Node> for NodeView {
    fn from(node: &Node) -> Self {
        let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let status = Readiness::new(conditions.map(|it| (&it.type_, &it.status)));
        Self { metadata: (&node.metadata).into(), spec: node.spec.clone().unwrap_or_default(), status }
    }
}

impl From<&Pod> for PodView {
    fn from(pod: &Pod) -> Self {
        let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let spec = PodSpec { node_name: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()) };
        let status = Readiness::new(conditions.map(|it| (&it.type_, &it.status)));
        Self { metadata: (&pod.metadata).into(), spec, status }
    }
}
