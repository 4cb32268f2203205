//! A YAML value whose keys and items know where they stand.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::document::child;

pub enum Tree {
    Map(Vec<(Spanned<String>, Tree)>),
    List(Vec<Spanned<Tree>>),
    Scalar(Value),
}

impl Tree {
    /// The items of a `List`, as `kubectl get -o yaml` prints it, or else the document itself.
    pub fn unlisted(mut document: Spanned<Self>) -> Vec<Spanned<Self>> {
        if let Self::Map(fields) = &mut document.value
            && fields.iter().any(|(key, value)| key.value == "kind" && value.names_a_list())
            && let Some((_, Self::List(items))) = fields.iter_mut().find(|(key, _)| key.value == "items")
        {
            return std::mem::take(items);
        }
        vec![document]
    }

    fn names_a_list(&self) -> bool {
        matches!(self, Self::Scalar(Value::String(kind)) if kind.ends_with("List"))
    }

    pub fn into_json(self, path: &str, lines: &mut BTreeMap<String, u64>) -> Value {
        let mut descend = |path: String, line, tree: Self| {
            let value = tree.into_json(&path, lines);
            lines.insert(path, line);
            value
        };
        match self {
            Self::Scalar(value) => value,
            Self::List(items) => (items.into_iter().enumerate())
                .map(|(index, item)| descend(format!("{path}[{index}]"), item.referenced.line(), item.value))
                .collect(),
            Self::Map(fields) => (fields.into_iter())
                .map(|(key, tree)| (descend(child(path, &key.value), key.referenced.line(), tree), key.value))
                .map(|(value, key)| (key, value))
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {
        $(fn $visit<E: Error>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Tree;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: Error>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_none<E: Error>(self) -> Result<Tree, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Tree::Map)
    }
}
