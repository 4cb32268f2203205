//! Finds places in a schema by paths such as `spec.handlers[].name`. `[]` is a list's item and `{}` a map's value.

use anyhow::{Context, Result};
pub use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps as Schema;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool, ValidationRule,
};

pub fn at<'a>(root: &'a mut Schema, path: &str) -> Result<&'a mut Schema> {
    let steps = path.replace("[]", ".[]").replace("{}", ".{}");
    let found = steps.split('.').try_fold(root, |schema, step| {
        children(schema).into_iter().find_map(|(name, child)| (name == step).then_some(child))
    });
    found.with_context(|| format!("the schema has no {path}"))
}

/// Calls `each` on `schema` and on everything below it, parents first.
pub fn visit(schema: &mut Schema, path: &str, each: &mut impl FnMut(&str, &mut Schema) -> Result<()>) -> Result<()> {
    each(path, schema)?;
    for (name, child) in children(schema) {
        let dot = if path.is_empty() || matches!(name, "[]" | "{}") { "" } else { "." };
        visit(child, &format!("{path}{dot}{name}"), each)?;
    }
    Ok(())
}

fn children(schema: &mut Schema) -> Vec<(&str, &mut Schema)> {
    let mut all: Vec<_> = schema.properties.iter_mut().flatten().map(|(name, child)| (name.as_str(), child)).collect();
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        all.push(("[]", item));
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        all.push(("{}", value));
    }
    all
}

/// Adds a CEL rule, and returns it for finishing touches.
pub fn rule<'a>(root: &'a mut Schema, path: &str, rule: &str, message: &str) -> Result<&'a mut ValidationRule> {
    let rules = at(root, path)?.x_kubernetes_validations.get_or_insert_default();
    Ok(rules.push_mut(ValidationRule {
        rule: rule.to_owned(),
        message: Some(message.to_owned()),
        ..ValidationRule::default()
    }))
}

/// A rule rather than OpenAPI's `pattern`, whose only message is the pattern itself.
pub fn pattern(root: &mut Schema, path: &str, pattern: &str, message: &str) -> Result<()> {
    rule(root, path, &matches("self", pattern), message).map(drop)
}

pub fn matches(value: &str, pattern: &str) -> String {
    format!("{value}.matches(r'^({pattern})$')")
}

pub fn not_empty(root: &mut Schema, path: &str, message: &str) -> Result<()> {
    rule(root, path, "size(self) > 0", message).map(drop)
}
