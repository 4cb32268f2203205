//! Fills the tables of `reference.md` to make `docs/api.md`.

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaPropsOrArray,
};
use sandbar_api::reasons::{self, Reason};
use serde_json::Value;

use crate::quote;
use crate::tree::{self, Schema};

/// Fields whose insides are Kubernetes' own, or are described elsewhere on the page.
const NOT_EXPANDED: &[&str] = &[
    "spec.nodeSelector",
    "spec.install.sysext.sources",
    "spec.install.rpmOstree.sources",
    "spec.desired.extensions",
    "spec.next.extensions",
    "status.lastVerified.extensions",
    "status.repair",
    "status.acceptedGrant",
    "status.conditions",
];

pub fn page(crds: &[CustomResourceDefinition]) -> Result<String> {
    let mut page = include_str!("reference.md")
        .replace("{{pool reasons}}", &reason_table(reasons::FROM_CONTROLLER))
        .replace("{{node reasons}}", &reason_table(reasons::FROM_AGENT));
    for crd in crds {
        page = page.replace(&format!("{{{{{}}}}}", crd.spec.names.kind), &kind(crd)?);
    }
    Ok(page)
}

fn kind(crd: &CustomResourceDefinition) -> Result<String> {
    let root = crd.spec.versions.first().and_then(|version| version.schema.clone()?.open_api_v3_schema);
    let mut root = root.context("the CRD has no schema")?;
    let short_names: Vec<_> = crd.spec.names.short_names.iter().flatten().map(|name| quote(name)).collect();
    let mut lines = vec![
        format!("{} Short name: {}.\n", root.description.clone().unwrap_or_default(), short_names.join(", ")),
        "| Field | Type | Default | Meaning |\n|---|---|---|---|".to_owned(),
    ];
    let mut required = Vec::new();
    tree::visit(&mut root, "", &mut |path, schema| {
        required.extend(schema.required.iter().flatten().map(|field| format!("{path}.{field}")));
        let hidden = NOT_EXPANDED.iter().any(|parent| path.starts_with(parent) && path != *parent);
        if path.contains('.') && !path.ends_with([']', '}']) && !hidden {
            let default = if required.iter().any(|field| field == path) { "required".into() } else { default(schema) };
            let meaning = cell(schema.description.as_deref().unwrap_or_default());
            lines.push(format!("| `{path}` | {} | {default} | {meaning} |", type_of(schema)));
        }
        Ok(())
    })?;
    Ok(lines.join("\n"))
}

fn type_of(schema: &Schema) -> String {
    if let Some(values) = &schema.enum_ {
        return values.iter().filter_map(|value| value.0.as_str().map(quote)).collect::<Vec<_>>().join(", ");
    }
    if let (Some(JSONSchemaPropsOrArray::Schema(item)), Some(most)) = (&schema.items, schema.max_items) {
        return format!("list ({most}) of {}", type_of(item));
    }
    match (schema.type_.as_deref(), schema.max_properties.or(schema.max_length)) {
        (None, _) => "integer or string".to_owned(),
        _ if schema.format.as_deref() == Some("date-time") => "time".to_owned(),
        (Some("object"), Some(most)) => format!("map ({most})"),
        (Some(name), Some(most)) => format!("{name} ({most})"),
        (Some(name), None) => name.to_owned(),
    }
}

fn default(schema: &Schema) -> String {
    match schema.default.as_ref().map(|default| &default.0) {
        Some(Value::String(text)) if !text.is_empty() => quote(text),
        Some(value @ (Value::Bool(_) | Value::Number(_))) => quote(&value.to_string()),
        _ => String::new(),
    }
}

fn reason_table(reasons: &[Reason]) -> String {
    let rows = reasons.iter().map(|r| format!("\n| `{}` | {} | {} |", r, cell(r.meaning()), cell(r.remedy())));
    std::iter::once("| Reason | Meaning | What to do |\n|---|---|---|".to_owned()).chain(rows).collect()
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
