//! Objects in memory, with versions, generations and a history that watches read.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::Kind;

#[derive(Clone, Default)]
pub struct Store {
    objects: BTreeMap<(Kind, String), Arc<Value>>,
    /// Every write. `true` marks a deletion.
    pub(crate) history: Vec<(Kind, Arc<Value>, bool)>,
}

impl Store {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Arc<Value>> {
        self.objects.get(&(kind, name.to_owned()))
    }

    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Arc<Value>> {
        self.objects.iter().filter(move |((of, _), _)| *of == kind).map(|(_, object)| object)
    }

    pub fn writes(&self) -> usize {
        self.history.len()
    }

    /// False if it exists.
    pub fn create(&mut self, kind: Kind, mut object: Value) -> bool {
        let identity = json!({"uid": format!("uid-{}", self.writes()), "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"});
        merge(&mut object["metadata"], &identity);
        let is_new = self.get(kind, name_of(&object)).is_none();
        if is_new {
            self.put(kind, object);
        }
        is_new
    }

    /// A JSON merge patch. False if the object is gone, or is not at the version that the patch names.
    pub fn patch(&mut self, kind: Kind, name: &str, patch: &Value) -> bool {
        self.edit(kind, name, patch["metadata"]["resourceVersion"].as_str(), |object| merge(object, patch))
    }

    pub fn edit(&mut self, kind: Kind, name: &str, version: Option<&str>, edit: impl FnOnce(&mut Value)) -> bool {
        let is_expected =
            |old: &&Arc<Value>| version.is_none_or(|version| old["metadata"]["resourceVersion"] == version);
        let Some(old) = self.get(kind, name).filter(is_expected) else { return false };
        let mut new = Value::clone(old);
        edit(&mut new);
        if new["spec"] != old["spec"] {
            new["metadata"]["generation"] = old["metadata"]["generation"].as_i64().map(|it| it + 1).into();
        }
        if new != **old {
            self.put(kind, new);
        }
        true
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.history.extend(self.objects.remove(&(kind, name.to_owned())).map(|object| (kind, object, true)));
    }

    fn put(&mut self, kind: Kind, mut object: Value) {
        object["metadata"]["resourceVersion"] = (self.writes() + 1).to_string().into();
        let object = Arc::new(object);
        self.objects.insert((kind, name_of(&object).to_owned()), Arc::clone(&object));
        self.history.push((kind, object, false));
    }
}

pub(crate) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("a name")
}

fn merge(object: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else { return object.clone_from(patch) };
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), change);
        }
    }
    *object = Value::Object(fields);
}
