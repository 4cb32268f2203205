//! Makes the CRDs, the API reference and the schema of the chart's values from the types of `sandbar-api`.
//!
//! The types give shapes, defaults and descriptions. Limits hold wherever a type appears. Rules hold only for what
//! people write, so that a stricter release never refuses a frozen copy or a status.

mod columns;
mod extension_rules;
mod limits;
mod pool_rules;
mod reference;
mod tree;
mod values;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool};
use serde_json::json;

use tree::Schema;

/// The three CRDs, as they are installed.
pub fn crds() -> Result<[CustomResourceDefinition; 3]> {
    Ok([
        finish(SandboxExtension::crd(), columns::extension(), extension_rules::add)?,
        finish(SandboxPool::crd(), columns::pool(), pool_rules::add)?,
        finish(SandboxNode::crd(), columns::node(), make_room_for_newer_releases)?,
    ])
}

/// Each generated file's path in the repository, and its text.
pub fn files() -> Result<Vec<(String, String)>> {
    let crds = crds()?;
    let [extension, pool, _] = &crds;
    let mut files = vec![
        ("docs/api.md".to_owned(), reference::page(&crds)?),
        ("manifests/chart/values.schema.json".to_owned(), values::schema(extension, pool)?),
    ];
    for crd in &crds {
        let text = format!("# Made by `make generate` from controller/api.\n{}", serde_saphyr::to_string(crd)?);
        files.push((format!("manifests/chart/crds/{}.yaml", crd.spec.names.plural), text));
    }
    Ok(files)
}

fn finish(
    mut crd: CustomResourceDefinition,
    columns: Vec<CustomResourceColumnDefinition>,
    add_rules: fn(&mut Schema) -> Result<()>,
) -> Result<CustomResourceDefinition> {
    crd.metadata.labels = Some([("app.kubernetes.io/name".to_owned(), "sandbar".to_owned())].into());
    let version = crd.spec.versions.first_mut().context("the CRD has no version")?;
    version.additional_printer_columns = Some(columns);
    let root = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut());
    let root = root.context("the CRD has no schema")?;

    root.description = tree::at(root, "spec")?.description.clone();
    // A default inside `status` would not reach an object that has none.
    tree::at(root, "status")?.default = Some(JSON(json!({"observedGeneration": -1})));
    shape_conditions(root)?;
    tree::visit(root, "", &mut |path, schema| {
        tidy(path, schema);
        describe_default(path, schema);
        limits::apply(path, schema)
    })?;
    add_rules(root)?;
    Ok(crd)
}

fn tidy(path: &str, schema: &mut Schema) {
    // Without this a key with no value would count as set.
    schema.nullable = None;
    // Unknown fields are the API server's to refuse or prune.
    schema.additional_properties.take_if(|more| matches!(more, JSONSchemaPropsOrBool::Bool(_)));
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    schema.description = schema.description.take().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));

    // serde writes these as `900s` and `0ns`.
    let readable = match path {
        "spec.rollout" | "spec.disruption" => json!({}),
        "spec.rollout.soak" | "spec.disruption.outdatedGrace" => json!("0s"),
        "spec.rollout.nodeDeadline" => json!("15m"),
        "spec.disruption.drainTimeout" => json!("10m"),
        "spec.verification.interval" => json!("6h"),
        "spec.verification.checks[].timeout" => json!("2m"),
        _ => return,
    };
    schema.default = Some(JSON(readable));
}

/// A tool that compares a manifest with the live object, as Argo CD does, cannot tell a default inside a list from
/// an edit. So those are left to whoever reads the object.
fn describe_default(path: &str, schema: &mut Schema) {
    if path.starts_with("spec.")
        && path.contains("[]")
        && let Some(JSON(default)) = schema.default.take()
        && let (Some(default), Some(text)) = (default.as_str(), &mut schema.description)
    {
        *text = format!("{text} Defaults to `{default}`.");
    }
}

/// Keyed by type, as Kubernetes' own conditions are.
fn shape_conditions(root: &mut Schema) -> Result<()> {
    let conditions = tree::at(root, "status.conditions")?;
    conditions.x_kubernetes_list_type = Some("map".to_owned());
    conditions.x_kubernetes_list_map_keys = Some(vec!["type".to_owned()]);
    tree::at(root, "status.conditions[].status")?.enum_ =
        Some(["True", "False", "Unknown"].map(|status| JSON(json!(status))).into());
    Ok(())
}

fn make_room_for_newer_releases(root: &mut Schema) -> Result<()> {
    let phase = tree::at(root, "status.phase")?;
    let known: Vec<_> = phase.enum_.take().into_iter().flatten().filter_map(|v| v.0.as_str().map(quote)).collect();
    phase.description = phase.description.take().map(|text| format!("{text} Today one of {}.", known.join(", ")));
    phase.max_length = Some(limits::WORD);

    // If a field of a frozen copy were pruned, the agent would apply the rest instead of refusing it all.
    for path in ["spec.desired.extensions[]", "spec.next.extensions[]"] {
        tree::visit(tree::at(root, path)?, path, &mut |_, schema| {
            if schema.properties.is_some() {
                schema.x_kubernetes_preserve_unknown_fields = Some(true);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn quote(code: &str) -> String {
    format!("`{code}`")
}
