//! JSON merge patches.

use serde_json::{Map, Value};

/// The least patch that turns `old` into `new`.
pub fn merge_patch(old: &Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let gone = old.keys().filter(|key| !new.contains_key(*key));
            let mut changes: Map<_, _> = gone.map(|key| (key.clone(), Value::Null)).collect();
            for (key, value) in new {
                let before = old.get(&key).unwrap_or(&Value::Null);
                if *before != value {
                    changes.insert(key, merge_patch(before, value));
                }
            }
            Value::Object(changes)
        }
        (_, new) => new,
    }
}
