//! Cuts a file into statements and parses each on its own.
//!
//! That gives every statement's bytes, and works on templates and on broken files, which do not parse whole.

use std::ops::Range;

use toml_edit::{Document, Item, Value};

use super::parse::{BOM, readable};
use super::tree::{Node, Table};

/// As deep as the parser lets one key go.
const MAX_DEPTH: usize = 80;

pub(crate) struct Statement {
    /// Whole lines, with their line ending.
    pub range: Range<usize>,
    pub line: usize,
    /// The key from the file's root. Empty if the statement has none, or follows a header that cannot be read.
    pub path: Vec<String>,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Blank,
    Comment(String),
    Header,
    /// The value's spans count from the start of the statement.
    Pair(Box<Value>),
    /// Holds an action of a Go template.
    Action,
    Unreadable,
}

impl Statement {
    pub fn is_under(&self, prefix: &[&str]) -> bool {
        self.path.len() >= prefix.len() && self.path.iter().zip(prefix).all(|(own, other)| own == other)
    }

    pub fn comment(&self) -> Option<&str> {
        if let Kind::Comment(text) = &self.kind { Some(text) } else { None }
    }

    pub fn value(&self) -> Option<&Value> {
        if let Kind::Pair(value) = &self.kind { Some(value) } else { None }
    }

    /// What the statement alone defines.
    pub fn tree(&self) -> Table {
        outline([self])
    }
}

pub(crate) fn scan(bytes: &[u8]) -> Vec<Statement> {
    let text = readable(bytes);
    let mut statements = Vec::new();
    let mut start = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let mut line = 1;
    let mut table = Some(Vec::new());
    let mut balanced = true;
    while start < text.len() {
        let rest = &text[start..];
        // After something that never closes, go on line by line.
        let length = if balanced { statement_length(rest.as_bytes()) } else { None };
        balanced = length.is_some();
        let source = &rest[..length.unwrap_or_else(|| rest.find('\n').map_or(rest.len(), |end| end + 1))];
        let (keys, kind) = parse_statement(source);
        let path = match kind {
            Kind::Header => table.insert(keys).clone(),
            Kind::Pair(_) => table.as_ref().map(|table| [&table[..], &keys].concat()).unwrap_or_default(),
            Kind::Action | Kind::Unreadable if source.split('=').next().is_some_and(|key| key.contains('[')) => {
                table = None;
                Vec::new()
            }
            _ => Vec::new(),
        };
        statements.push(Statement { range: start..start + source.len(), line, path, kind });
        start += source.len();
        line += source.matches('\n').count();
    }
    statements
}

/// All that the statements define, with no complaint about what is defined twice.
pub(crate) fn outline<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Table {
    let mut tree = Table::default();
    for statement in statements.into_iter().filter(|statement| !statement.path.is_empty()) {
        tree.set(&statement.path, statement.value().map_or_else(|| Table::default().into(), Node::from_toml));
    }
    tree
}

/// Equal for two files that differ only in comments, spelling and order.
pub(crate) fn meaning(bytes: &[u8]) -> String {
    let significant = scan(bytes).into_iter().filter_map(|statement| match &statement.kind {
        Kind::Blank | Kind::Comment(_) => None,
        Kind::Header | Kind::Pair(_) => Some(statement.tree().inline_pairs(&[])),
        Kind::Action | Kind::Unreadable => Some(bytes[statement.range].trim_ascii().escape_ascii().to_string()),
    });
    let mut parts: Vec<_> = significant.collect();
    parts.sort();
    parts.join("\n")
}

/// Up to the first line ending outside strings, brackets and template actions.
fn statement_length(text: &[u8]) -> Option<usize> {
    let find = |from: usize, end: &[u8]| Some(from + text.get(from..)?.windows(end.len()).position(|at| at == end)?);
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\n' if depth == 0 => return Some(at + 1),
            b'#' => at = find(at, b"\n").unwrap_or(text.len()) - 1,
            b'"' | b'\'' => at += string_length(&text[at..])? - 1,
            b'{' if text.get(at + 1) == Some(&b'{') => at = find(at, b"}}")? + 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    (depth == 0).then_some(text.len())
}

fn string_length(text: &[u8]) -> Option<usize> {
    let quote = text[0];
    let multiline = text.starts_with(&[quote; 3]);
    let delimiter = &text[..if multiline { 3 } else { 1 }];
    let mut at = delimiter.len();
    loop {
        match *text.get(at)? {
            b'\n' if !multiline => return Some(at),
            b'\\' if quote == b'"' => at += 2,
            // Quotes just inside the closing three belong to the string.
            _ if text[at..].starts_with(delimiter) && !(multiline && text.get(at + 3) == Some(&quote)) => {
                return Some(at + delimiter.len());
            }
            _ => at += 1,
        }
    }
}

fn parse_statement(source: &str) -> (Vec<String>, Kind) {
    let trimmed = source.trim_matches([' ', '\t', '\r', '\n']);
    let mut keys = Vec::new();
    if trimmed.is_empty() {
        return (keys, Kind::Blank);
    }
    if trimmed.starts_with('#') {
        return (keys, Kind::Comment(trimmed.into()));
    }
    let Ok(document) = Document::parse(source) else {
        return (keys, if source.contains("{{") { Kind::Action } else { Kind::Unreadable });
    };
    let mut table = document.as_table();
    while let Some((key, item)) = table.iter().next().filter(|_| keys.len() < MAX_DEPTH) {
        keys.push(key.to_owned());
        match item {
            Item::Table(inner) => table = inner,
            Item::Value(value) => return (keys, Kind::Pair(Box::new(value.clone()))),
            _ => break,
        }
    }
    (keys, Kind::Header)
}
