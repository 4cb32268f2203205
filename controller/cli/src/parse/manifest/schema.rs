//! Finds misspelt fields and values of the wrong type. The API server would name only the first, and not its line.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::document::{Document, child};
use crate::parse::names::nearest;

/// One line for each thing under `path` that does not fit a `T`. `path` is a top-level field, or empty.
pub fn mistakes<T: JsonSchema>(document: &Document, path: &str) -> Vec<String> {
    let generator = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true).into_generator();
    let value = if path.is_empty() { &document.value } else { &document.value[path] };
    let mut found = Vec::new();
    check(value, generator.into_root_schema_for::<T>().as_value(), path, &mut found);
    found.sort_by_key(|(path, _)| document.lines.get(path));
    found.into_iter().map(|(path, mistake)| format!("{}: {path}: {mistake}", document.place(&path))).collect()
}

fn check(value: &Value, schema: &Value, path: &str, found: &mut Vec<(String, String)>) {
    let mistake = match (value, schema["type"].as_str()) {
        (Value::Object(fields), Some("object")) => {
            for (key, value) in fields {
                check_field(key, value, schema, &child(path, key), found);
            }
            return;
        }
        (Value::Array(items), Some("array")) => {
            for (index, item) in items.iter().enumerate() {
                check(item, &schema["items"], &format!("{path}[{index}]"), found);
            }
            return;
        }
        (Value::Null, _)
        | (_, None)
        | (Value::String(_), Some("string"))
        | (Value::Bool(_), Some("boolean"))
        | (Value::Number(_), Some("integer" | "number")) => return,
        // A quantity, such as `cpu: 1`, may be either.
        (Value::Number(_), Some("string")) if path.starts_with("overhead.") => return,
        (Value::Bool(_) | Value::Number(_), Some("string")) => "this must be text; put it in quotes",
        (_, Some("string")) => "this must be text",
        (_, Some("array")) => "this must be a list, such as [a, b]",
        (_, Some("object")) => "this must hold fields, written as `name: value`",
        (_, Some("boolean")) => "this must be true or false, without quotes",
        (_, Some(_)) => "this must be a number, without quotes",
    };
    found.push((path.to_owned(), mistake.to_owned()));
}

fn check_field(key: &str, value: &Value, parent: &Value, path: &str, found: &mut Vec<(String, String)>) {
    let Some(known) = parent["properties"].as_object() else {
        return check(value, &parent["additionalProperties"], path, found);
    };
    if let Some(schema) = known.get(key) {
        return check(value, schema, path, found);
    }
    let help = match nearest(key, known.keys()) {
        Some(name) => format!("did you mean {name}?"),
        None => format!("here there can be {}", known.keys().cloned().collect::<Vec<_>>().join(", ")),
    };
    found.push((path.to_owned(), format!("unknown field; {help}")));
}

#[cfg(test)]
mod tests {
    use sandbar_api::{SandboxExtensionSpec, SandboxPoolSpec};

    use super::*;
    use crate::parse::manifest::parse;

    #[test]
    fn every_mistake_is_named_with_its_line() {
        let text = "\
spec:
  nodeSelector:
    matchLabels: {sandbox: true}
    matchlabel: {}
  extensions: gvisor
  rollout: {maxUnavailable: 2, paused: \"no\", speed: 3}
---
spec:
  version: 20260928.0
  install:
    archive:
      sources:
      - url: https://example.com/a.tar
        digets: sha256:00
";
        let documents = parse("f.yaml", text).unwrap();
        let pool = mistakes::<SandboxPoolSpec>(&documents[0], "spec");
        insta::assert_snapshot!([pool, mistakes::<SandboxExtensionSpec>(&documents[1], "spec")].concat().join("\n"));
    }
}
