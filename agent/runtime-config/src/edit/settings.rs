//! Sets single keys, in tables that others may have begun. Each line that is written says how to undo it.

use super::marks::{SETTING, SETTING_REPLACED};
use crate::toml::{Kind, Node, Statement, Table, dotted, quote, scan};

/// The headers that the settings need and the file lacks.
pub(super) fn missing_headers(bytes: &[u8], settings: &Table) -> String {
    let statements = scan(bytes);
    let homeless = settings.leaves().into_iter().filter(|(path, _)| place(&statements, path).is_none());
    let mut headers: Vec<_> = homeless.map(|(path, _)| format!("[{}]{SETTING}\n", dotted(parent(&path)))).collect();
    headers.sort();
    headers.dedup();
    headers.concat()
}

/// Whether the file has the key, or the header of its table.
pub(crate) fn has_place(bytes: &[u8], path: &[&str]) -> bool {
    place(&scan(bytes), path).is_some()
}

fn place<'a>(statements: &'a [Statement], path: &[&str]) -> Option<&'a Statement> {
    let header = || statements.iter().find(|it| matches!(it.kind, Kind::Header) && it.path == parent(path));
    statements.iter().find(|it| it.value().is_some() && it.path == path).or_else(header)
}

fn parent<'a>(path: &'a [&'a str]) -> &'a [&'a str] {
    path.split_last().map_or(path, |(_, parent)| parent)
}

/// Every line of the file must have its ending.
pub(super) fn set(bytes: &mut Vec<u8>, settings: &Table, ending: &str) {
    for (path, value) in settings.leaves().into_iter().rev() {
        let statements = scan(bytes);
        let Some(statement) = place(&statements, &path) else { continue };
        let (range, source) = (statement.range.clone(), String::from_utf8_lossy(&bytes[statement.range.clone()]));
        let (range, line) = match statement.value().and_then(|old| source.get(..old.span()?.start)) {
            Some(key) => (range, format!("{key}{value}{SETTING_REPLACED}{}{ending}", quote(&source))),
            None => (range.end..range.end, format!("  {} = {value}{SETTING}{ending}", dotted(&path[path.len() - 1..]))),
        };
        bytes.splice(range, line.bytes());
    }
}

/// Takes ours out, and puts back what they replaced.
pub(super) fn unset(bytes: &[u8]) -> Vec<u8> {
    if !bytes.windows(SETTING.len()).any(|part| part == SETTING.as_bytes()) {
        return bytes.to_vec();
    }
    let (mut bytes, mut has_others_keys) = (bytes.to_vec(), false);
    for statement in scan(&bytes).iter().rev() {
        let source = String::from_utf8_lossy(&bytes[statement.range.clone()]).into_owned();
        let comment = statement.value().and_then(|value| source.get(value.span()?.end..)).unwrap_or_default();
        let undone = match &statement.kind {
            Kind::Pair(_) if comment.starts_with(SETTING) => Some(replaced(comment).unwrap_or_default()),
            Kind::Header if source.trim_end().ends_with(SETTING) => {
                Some(if has_others_keys { source.replace(SETTING, "") } else { String::new() })
            }
            _ => None,
        };
        match statement.kind {
            Kind::Pair(_) => has_others_keys |= undone.as_ref().is_none_or(|line| !line.is_empty()),
            Kind::Header => has_others_keys = false,
            _ => {}
        }
        if let Some(undone) = undone {
            bytes.splice(statement.range.clone(), undone.bytes());
        }
    }
    bytes
}

fn replaced(comment: &str) -> Option<String> {
    let quoted = comment.strip_prefix(SETTING_REPLACED)?.trim_end().parse().ok()?;
    if let Node::Text(line) = Node::from_toml(&quoted) { Some(line) } else { None }
}
