//! A document that knows the line of every field.

use std::collections::BTreeMap;

use serde_json::Value;

/// One YAML document, or one item of a `List`.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    pub(super) file: String,
    /// By path, such as `spec.handlers[0].name`. The document's own path is empty.
    pub(super) lines: BTreeMap<String, u64>,
}

impl Document {
    pub fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn has(&self, path: &str) -> bool {
        self.lines.contains_key(path)
    }

    /// `file:line` of a field, or of its nearest parent that is written there.
    pub fn place(&self, mut path: &str) -> String {
        while !path.is_empty() && !self.has(path) {
            path = &path[..path.rfind(['.', '[']).unwrap_or(0)];
        }
        format!("{}:{}", self.file, self.lines.get(path).unwrap_or(&1))
    }
}

pub fn child(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
