//! Another tool's settings. What is carried over is taken out, so that whatever remains can be listed.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Error, Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement;
use serde_json::Value;

use crate::parse::manifest::{Document, child};
use crate::parse::names::nearest;

pub struct Settings<'a> {
    documents: &'a [Document],
    /// Where in the documents the settings are.
    root: String,
    rest: Value,
}

/// A path into the settings, one key after another.
pub type Path<'a> = &'a [&'a str];

impl<'a> Settings<'a> {
    /// Later documents override earlier ones, as in Helm.
    pub fn new(documents: &'a [Document]) -> Self {
        let mut rest = Value::Null;
        for document in documents {
            overlay(&mut rest, &document.value);
        }
        Self { documents, root: String::new(), rest }
    }

    /// Only those under `path`.
    pub fn under(mut self, path: Path) -> Self {
        Self { documents: self.documents, root: path.join("."), rest: self.take(path) }
    }

    /// `file:line: path`.
    fn place(&self, path: &str) -> String {
        let path = &child(&self.root, path);
        let document = self.documents.iter().rfind(|document| document.has(path)).or(self.documents.last());
        format!("{}: {path}", document.map(|document| document.place(path)).unwrap_or_default())
    }

    pub fn note(&self, path: Path, text: &str) -> String {
        format!("{}: {text}", self.place(&path.join(".")))
    }

    pub fn mistake(&self, path: Path, text: &str) -> Error {
        anyhow!(self.note(path, text))
    }

    pub fn peek(&self, path: Path) -> &Value {
        path.iter().fold(&self.rest, |value, key| &value[key])
    }

    pub fn keys(&self, path: Path) -> Vec<String> {
        self.peek(path).as_object().map(|fields| fields.keys().cloned().collect()).unwrap_or_default()
    }

    pub fn take(&mut self, path: Path) -> Value {
        path.iter().try_fold(&mut self.rest, |value, key| value.get_mut(key)).map(Value::take).unwrap_or_default()
    }

    /// Nothing for an empty text.
    pub fn text(&mut self, path: Path) -> Result<Option<String>> {
        let text = scalar(&self.take(path)).ok_or_else(|| self.mistake(path, "this must be text"))?;
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// Older charts write flags in quotes.
    pub fn flag(&mut self, path: Path) -> Result<Option<bool>> {
        let flag = self.text(path)?.map(|text| text.to_lowercase().parse()).transpose();
        flag.map_err(|_| self.mistake(path, "this must be true or false"))
    }

    /// A list, or one text with spaces or commas between the words.
    pub fn words(&mut self, path: Path) -> Result<Vec<String>> {
        let value = self.take(path);
        let texts: Option<Vec<_>> =
            value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(scalar).collect();
        let all = texts.ok_or_else(|| self.mistake(path, "this must be a list of names"))?.join(" ");
        Ok(all.replace(',', " ").split_whitespace().map(str::to_owned).collect())
    }

    pub fn pairs(&mut self, path: Path) -> Result<BTreeMap<String, String>> {
        let pairs = match self.take(path) {
            Value::Null => Some(BTreeMap::new()),
            Value::Object(fields) => (fields.into_iter().filter(|(_, value)| !value.is_null()))
                .map(|(key, value)| Some((key, scalar(&value)?)))
                .collect(),
            _ => None,
        };
        pairs.ok_or_else(|| self.mistake(path, "this must hold pairs, written as `name: value`"))
    }

    pub fn expressions(&mut self, path: Path) -> Result<Vec<LabelSelectorRequirement>> {
        expressions(&self.take(path)).ok_or_else(|| {
            self.mistake(path, "each entry must be a key with In or NotIn and values, or with Exists or DoesNotExist")
        })
    }

    /// Fails for a key under `path` that is nearly one of `known`, since its setting would be lost.
    pub fn refuse_misspelt(&self, path: Path, known: &[&str]) -> Result<()> {
        for key in self.keys(path).iter().filter(|key| !known.contains(&key.as_str())) {
            if let Some(name) = nearest(key, known) {
                return Err(self.mistake(&[path, &[key]].concat(), &format!("unknown field; did you mean {name}?")));
            }
        }
        Ok(())
    }

    /// The first path, from the top down, that is still set and that `test` accepts.
    pub fn find(&self, test: &dyn Fn(Path) -> bool) -> Option<Vec<&str>> {
        let mut open = VecDeque::from([(Vec::new(), &self.rest)]);
        while let Some((path, value)) = open.pop_front() {
            if !path.is_empty() && test(&path) {
                return Some(path);
            }
            let set = value.as_object().into_iter().flatten().filter(|(_, it)| !is_unset(it));
            open.extend(set.map(|(key, it)| ([&path[..], &[key.as_str()]].concat(), it)));
        }
        None
    }

    /// A line for each setting that was not taken. `advice` is asked about each path, from the top down. Values are
    /// never quoted, as they may be secrets.
    pub fn leftovers(&self, advice: &dyn Fn(&str) -> Option<&'static str>) -> Vec<String> {
        let mut lines = Vec::new();
        let mut open = vec![(String::new(), &self.rest)];
        while let Some((path, value)) = open.pop() {
            match (advice(&path), value) {
                _ if is_unset(value) => {}
                (None, Value::Object(fields)) => {
                    open.extend(fields.iter().rev().map(|(key, it)| (child(&path, key), it)));
                }
                (advice, _) => {
                    lines.push(format!("{}: {}", self.place(&path), advice.unwrap_or("sandbar has no such setting")));
                }
            }
        }
        lines
    }
}

/// The value in an entry such as `qemu:nydus`, if it is for this shim.
pub fn entry_for(shim: &str, separator: char, entry: &str) -> Option<String> {
    entry.strip_prefix(shim)?.strip_prefix(separator).map(str::to_owned)
}

/// A label selector's expressions, if that is all that `value` holds.
pub fn expressions(value: &Value) -> Option<Vec<LabelSelectorRequirement>> {
    let all: Vec<LabelSelectorRequirement> =
        serde_json::from_value::<Option<_>>(value.clone()).ok()?.unwrap_or_default();
    let is_sound = |it: &LabelSelectorRequirement| {
        let has_values = it.values.as_ref().is_some_and(|values| !values.is_empty());
        let operators = if has_values { ["In", "NotIn"] } else { ["Exists", "DoesNotExist"] };
        !it.key.is_empty() && operators.contains(&it.operator.as_str())
    };
    all.iter().all(is_sound).then_some(all)
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

/// Whether it asks for nothing.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty() || text == "false",
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => value["enabled"] == false || fields.values().all(is_unset),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => base.clone_from(top),
    }
}
