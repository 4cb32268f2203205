//! TOML's values without their spelling, to merge and compare.

use std::collections::BTreeMap;

use toml_edit::{Item, TableLike, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Table(Table),
    Array(Vec<Node>),
    Text(String),
    Bool(bool),
    Integer(i64),
    /// A float or a date, as TOML spells it.
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Table(pub BTreeMap<String, Node>);

impl Node {
    pub fn from_toml(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.value().clone()),
            Value::Integer(number) => Self::Integer(*number.value()),
            Value::Boolean(flag) => Self::Bool(*flag.value()),
            Value::Float(number) => Self::Other(format!("{:?}", number.value()).to_lowercase()),
            Value::Datetime(date) => Self::Other(date.value().to_string()),
            Value::Array(items) => Self::Array(items.iter().map(Self::from_toml).collect()),
            Value::InlineTable(table) => Self::Table(Table::from_toml(table)),
        }
    }

    /// `None` for what TOML has no place for.
    pub fn from_json(value: &serde_json::Value) -> Option<Self> {
        use serde_json::Value as Json;
        Some(match value {
            Json::Null => return None,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Integer(number.as_i64()?),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(items) => Self::Array(items.iter().filter_map(Self::from_json).collect()),
            Json::Object(map) => {
                Table(map.iter().filter_map(|(key, it)| Some((key.clone(), Self::from_json(it)?))).collect()).into()
            }
        })
    }

    pub fn texts<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::Array(items.into_iter().map(|item| item.as_ref().into()).collect())
    }

    /// Whether Go would take it for a field that is not set.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Table(table) => table.0.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Text(text) => text.is_empty(),
            Self::Bool(flag) => !flag,
            Self::Integer(number) => *number == 0,
            Self::Other(_) => false,
        }
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&std::path::Path> for Node {
    fn from(path: &std::path::Path) -> Self {
        Self::Text(path.to_string_lossy().into())
    }
}

impl From<bool> for Node {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<Table> for Node {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl Table {
    pub fn from_toml(table: &dyn TableLike) -> Self {
        let node = |item: &Item| match item {
            Item::None => None,
            Item::Value(value) => Some(Node::from_toml(value)),
            Item::Table(table) => Some(Self::from_toml(table).into()),
            Item::ArrayOfTables(all) => Some(Node::Array(all.iter().map(|one| Self::from_toml(one).into()).collect())),
        };
        Self(table.iter().filter_map(|(key, item)| Some((key.to_owned(), node(item)?))).collect())
    }

    pub fn get(&self, path: &[&str]) -> Option<&Node> {
        let (last, parents) = path.split_last()?;
        self.table(parents)?.0.get(*last)
    }

    /// Gives keys the spelling of these names, at any depth, where Go's decoders would take them for the same field.
    pub fn respell(&mut self, names: &[&str], is_same: fn(&str, &str) -> bool) {
        for (key, mut value) in std::mem::take(&mut self.0) {
            if let Node::Table(inner) = &mut value {
                inner.respell(names, is_same);
            }
            self.set(&[names.iter().find(|name| is_same(name, &key)).map_or(&*key, |name| name)], value);
        }
    }

    pub fn table(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |table, key| match table.0.get(*key)? {
            Node::Table(inner) => Some(inner),
            _ => None,
        })
    }

    pub fn table_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |table, key| match table.0.get_mut(*key)? {
            Node::Table(inner) => Some(inner),
            _ => None,
        })
    }

    /// The string at the path, unless it is empty.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        match self.get(path)? {
            Node::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// The strings in the array at the path.
    pub fn texts(&self, path: &[&str]) -> Vec<&str> {
        let Some(Node::Array(items)) = self.get(path) else { return Vec::new() };
        items.iter().filter_map(|item| if let Node::Text(text) = item { Some(&**text) } else { None }).collect()
    }

    pub fn is_true(&self, path: &[&str]) -> bool {
        self.get(path) == Some(&Node::Bool(true))
    }

    pub fn keys(&self, path: &[&str]) -> impl Iterator<Item = &str> + use<'_> {
        self.table(path).into_iter().flat_map(|table| table.0.keys().map(String::as_str))
    }

    /// Each value that is no table, with its path.
    pub fn leaves(&self) -> Vec<(Vec<&str>, &Node)> {
        let mut leaves = Vec::new();
        for (key, node) in &self.0 {
            let below = if let Node::Table(inner) = node { inner.leaves() } else { vec![(Vec::new(), node)] };
            leaves.extend(below.into_iter().map(|(path, leaf)| ([vec![key.as_str()], path].concat(), leaf)));
        }
        leaves
    }

    /// Merges the value in at the path.
    pub fn set<S: AsRef<str>>(&mut self, path: &[S], value: impl Into<Node>) {
        let nest = |inner, key: &S| Self(BTreeMap::from([(key.as_ref().to_owned(), inner)])).into();
        if let Node::Table(nested) = path.iter().rev().fold(value.into(), nest) {
            self.merge(nested);
        }
    }

    pub fn remove(&mut self, path: &[&str]) -> Option<Node> {
        let (last, parents) = path.split_last()?;
        self.table_mut(parents)?.0.remove(*last)
    }

    /// Tables merge; every other value is replaced.
    pub fn merge(&mut self, over: Self) {
        for (key, value) in over.0 {
            match (self.0.get_mut(&key), value) {
                (Some(Node::Table(old)), Node::Table(new)) => old.merge(new),
                (_, value) => drop(self.0.insert(key, value)),
            }
        }
    }

    /// Whether merging the other table in would change nothing.
    pub fn includes(&self, other: &Self) -> bool {
        let mut merged = self.clone();
        merged.merge(other.clone());
        merged == *self
    }

    /// Drops the values that the test picks, at any depth, and then the tables that are empty.
    pub fn prune(&mut self, unwanted: &dyn Fn(&str, &Node) -> bool) {
        self.0.retain(|key, value| match value {
            Node::Table(inner) => {
                inner.prune(unwanted);
                !inner.0.is_empty()
            }
            _ => !unwanted(key, value),
        });
    }

    pub fn without_empty_tables(mut self) -> Self {
        self.prune(&|_, _| false);
        self
    }

    pub fn for_each_text(&mut self, change: &mut dyn FnMut(&mut String)) {
        fn visit(node: &mut Node, change: &mut dyn FnMut(&mut String)) {
            match node {
                Node::Text(text) => change(text),
                Node::Table(table) => table.for_each_text(change),
                Node::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
                _ => {}
            }
        }
        self.0.values_mut().for_each(|node| visit(node, change));
    }
}
