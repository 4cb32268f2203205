//! Makes the chart's `values.schema.json`.
//!
//! It holds the shapes of an extension and a pool too, so that Helm refuses a misspelt field before it installs
//! anything. The CEL rules stay the API server's.

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use crate::tree::{self, Schema};

pub fn schema(extension: &CustomResourceDefinition, pool: &CustomResourceDefinition) -> Result<String> {
    let mut schema: Value = serde_saphyr::from_str(include_str!("values.yaml"))?;
    schema["definitions"]["extension"] = spec(extension)?;

    let mut pool = spec(pool)?;
    // The chart fills in `extensions`, and null takes away a pool that an earlier values file gave.
    pool["required"] = json!(["nodeSelector"]);
    pool["type"] = json!(["object", "null"]);
    schema["definitions"]["pool"] = pool;

    refuse_unknown_keys(&mut schema);
    schema.sort_all_objects();
    Ok(serde_json::to_string_pretty(&schema)? + "\n")
}

/// A CRD's `spec`, less what only Kubernetes understands.
fn spec(crd: &CustomResourceDefinition) -> Result<Value> {
    let root = crd.spec.versions.first().and_then(|version| version.schema.clone()?.open_api_v3_schema);
    let mut root = root.context("the CRD has no schema")?;
    let spec = tree::at(&mut root, "spec")?;
    tree::visit(spec, "", &mut |_, schema| {
        let full = std::mem::take(schema);
        *schema = Schema {
            description: full.description,
            type_: full.type_,
            enum_: full.enum_,
            required: full.required,
            properties: full.properties,
            additional_properties: full.additional_properties,
            items: full.items,
            ..Schema::default()
        };
        Ok(())
    })?;
    Ok(serde_json::to_value(spec)?)
}

fn refuse_unknown_keys(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if fields.contains_key("properties") {
        fields.insert("additionalProperties".to_owned(), json!(false));
    }
    fields.values_mut().for_each(refuse_unknown_keys);
}
