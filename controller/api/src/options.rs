//! A handler's `options`, whose values the API server cannot check.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::text::printable;

const SIZE_LIMIT: usize = 16 << 10;
const MOST_DEPTH: usize = 4;
/// Each with the field that sets it.
const OURS: [(&str, &str); 9] = [
    ("BinaryName", "ociRuntime"),
    ("ConfigPath", "baseConfig"),
    ("pod_annotations", "podAnnotations"),
    ("runtime_config_path", "baseConfig"),
    ("runtime_path", "shim"),
    ("runtime_pull_image", "guestPull"),
    ("runtime_type", "type"),
    ("platform_runtime_paths", "shim"),
    ("snapshotter", "snapshotter"),
];

/// Messages quote no value.
pub(crate) fn check(options: &BTreeMap<String, Value>) -> Result<(), String> {
    if serde_json::json!(options).to_string().len() > SIZE_LIMIT {
        return Err("`options` is larger than the limit of 16 KiB; shorten it".to_owned());
    }
    options.iter().try_for_each(|(key, value)| {
        let problem = match OURS.iter().find(|(ours, _)| ours.eq_ignore_ascii_case(key)) {
            Some((_, field)) => format!("is sandbar's to write; set the handler's `{field}`"),
            None if is_toml(value, MOST_DEPTH) => return Ok(()),
            None => "must be a string, a boolean, a whole number, or a shallow list or map of those".to_owned(),
        };
        Err(printable(&format!("in `options`, {key:.64} {problem}")))
    })
}

fn is_toml(value: &Value, depth: usize) -> bool {
    match value {
        Value::Bool(_) | Value::String(_) => true,
        Value::Number(number) => number.is_i64(),
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_toml(item, depth - 1)),
        Value::Object(map) => depth > 0 && map.values().all(|item| is_toml(item, depth - 1)),
        Value::Null => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_toml_cannot_hold_or_sandbar_writes_is_refused() {
        let problem = |options: Value| check(&serde_json::from_value(options).unwrap()).err().unwrap_or_default();
        assert_eq!(problem(json!({"SystemdCgroup": true, "IoUid": 0, "monitor_env": ["A=b"], "m": {"a": "b"}})), "");
        assert!(problem(json!({"binaryname": "/bin/sh"})).contains("set the handler's `ociRuntime`"));
        assert!(problem(json!({"a": "x".repeat(SIZE_LIMIT)})).contains("16 KiB"));
        for value in [json!(null), json!(0.5), json!([[[[[1]]]]])] {
            assert!(problem(json!({"a": value})).contains("a must be"));
        }
    }
}
