//! Spells values in the TOML that every parser reads, and that no template engine acts on.

use std::fmt::{self, Write};

use super::tree::{Node, Table};

/// A basic string. `{{` would start an action in a k3s template, and `${` a variable in that of MicroK8s.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut previous = ' ';
    for next in text.chars() {
        if next.is_control() || (next == '{' && matches!(previous, '{' | '$')) {
            let _ = write!(quoted, "\\u{:04X}", u32::from(next));
        } else {
            quoted.extend(matches!(next, '"' | '\\').then_some('\\'));
            quoted.push(next);
        }
        previous = next;
    }
    quoted + "\""
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    if is_bare { name.into() } else { quote(name) }
}

pub(crate) fn dotted(path: &[&str]) -> String {
    path.iter().map(|name| key(name)).collect::<Vec<_>>().join(".")
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(table) => write!(f, "{{ {} }}", table.inline_pairs(&[])),
            Self::Array(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            Self::Text(text) => f.write_str(&quote(text)),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Other(spelling) => f.write_str(spelling),
        }
    }
}

impl Table {
    /// What stands between the braces of an inline table, with the path before each key.
    pub fn inline_pairs(&self, path: &[&str]) -> String {
        let pairs = self.0.iter().map(|(name, value)| format!("{} = {value}", dotted(&[path, &[name]].concat())));
        pairs.collect::<Vec<_>>().join(", ")
    }

    /// The table as lines, under headers that begin with the path.
    pub fn sections(&self, path: &[&str]) -> String {
        let mut text = String::new();
        let mut subsections = String::new();
        let indent = if path.is_empty() { "" } else { "  " };
        for (name, value) in &self.0 {
            if let Node::Table(inner) = value {
                subsections += &inner.sections(&[path, &[name]].concat());
            } else {
                let _ = writeln!(text, "{indent}{} = {value}", key(name));
            }
        }
        // A header that only leads to others is left out, since the file may have it already.
        if !path.is_empty() && (!text.is_empty() || subsections.is_empty()) {
            text = format!("[{}]\n{text}", dotted(path));
        }
        text + &subsections
    }
}
