//! What is kept of a Node.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::NodeView;
use super::sharing::{Label, Shared};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(Debug, PartialEq)]
pub(super) struct Machine {
    pub uid: String,
    /// Sorted by key.
    labels: Box<[Arc<Label>]>,
    pub taints: Box<[String]>,
    pub ready: bool,
    pub held: bool,
    pub retry: Option<String>,
}

impl Machine {
    pub fn new(NodeView { metadata, spec, status }: NodeView, shared: &mut Shared) -> Self {
        Self {
            uid: metadata.uid,
            labels: metadata.labels.into_iter().map(|label| shared.label(label)).collect(),
            taints: spec.taints.into_iter().map(|taint| taint.key).collect(),
            ready: status.is_ready(),
            held: metadata.annotations.hold.is_some(),
            retry: metadata.annotations.retry,
        }
    }

    pub fn zone(&self) -> &str {
        self.label(ZONE_LABEL).map_or("", String::as_str)
    }

    pub fn matches(&self, selector: &LabelSelector) -> bool {
        selector.match_labels.iter().flatten().all(|(key, value)| self.label(key) == Some(value))
            && selector.match_expressions.iter().flatten().all(|expression| {
                let value = self.label(&expression.key);
                let is_listed = expression.values.iter().flatten().any(|listed| Some(listed) == value);
                match expression.operator.as_str() {
                    "In" => is_listed,
                    "NotIn" => !is_listed,
                    "Exists" => value.is_some(),
                    _ => value.is_none(),
                }
            })
    }

    fn label(&self, key: &str) -> Option<&String> {
        let index = self.labels.binary_search_by(|label| label.0.as_str().cmp(key)).ok()?;
        Some(&self.labels[index].1)
    }
}
