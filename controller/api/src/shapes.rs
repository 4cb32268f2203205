//! The schemas of the Kubernetes types that our kinds hold.
//!
//! `k8s-openapi` has them too, but only together with those of all its types, which take as long to build as
//! the rest of that crate.
#![expect(dead_code, reason = "only the schemas are used")]

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

pub fn time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time"})
}

pub fn int_or_string(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true})
}

pub fn any_map(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-preserve-unknown-fields": true}})
}

/// One aspect of the object's state.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct Condition {
    /// When `status` last changed.
    #[schemars(schema_with = "time")]
    last_transition_time: (),
    /// The details, for people.
    message: String,
    /// The generation that it describes.
    #[schemars(default, skip_serializing_if = "is_unset")]
    observed_generation: i64,
    /// The cause, as one word.
    reason: String,
    /// Whether it holds.
    status: String,
    /// Its name.
    r#type: String,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Requirements, all of which must be met.
    #[schemars(default, skip_serializing_if = "is_unset")]
    match_expressions: Vec<Requirement>,
    /// Labels, all of which must be there with these values.
    #[schemars(default, skip_serializing_if = "is_unset")]
    match_labels: BTreeMap<String, String>,
}

/// A requirement on one label.
#[derive(JsonSchema)]
struct Requirement {
    /// The label's key.
    key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    operator: String,
    /// For `In` and `NotIn`.
    #[schemars(default, skip_serializing_if = "is_unset")]
    values: Vec<String>,
}

/// Makes a field optional, with no default and no null.
const fn is_unset<T>(_: &T) -> bool {
    true
}
