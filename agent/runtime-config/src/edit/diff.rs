//! Shows an edit in a log.
//!
//! No list of secret keys is ever complete, so text is shown only where it is known to be harmless.

use std::fmt::Write;
use std::path::Path;

use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops, udiff::UnifiedHunkHeader};

use super::marks::{BASE_TEMPLATE, is_marker};
use crate::toml::{Kind, Node, Statement, scan};

const CONTEXT_LINES: usize = 3;
const MASK: &str = "***";
/// The keys that we write, and so those whose values a reader needs.
const SHOWN: [&str; 14] = [
    "ConfigPath",
    "TypeUrl",
    "allowed_annotations",
    "container_annotations",
    "default_runtime_name",
    "imports",
    "pod_annotations",
    "runtime_config_path",
    "runtime_path",
    "runtime_root",
    "runtime_type",
    "sandbox_mode",
    "snapshotter",
    "version",
];

/// A unified diff with others' values and comments masked. Empty if nothing differs; `None` is a missing file.
pub fn masked_diff(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    if before == after {
        return String::new();
    }
    let name = |side: Option<&[u8]>| side.map_or("/dev/null".into(), |_| path.to_string_lossy());
    let mut diff = format!("--- {}\n+++ {}\n", name(before), name(after));
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let (old, new) = (lines(before), lines(after));
    let (old_masked, new_masked) = (masked_lines(before), masked_lines(after));
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        let _ = writeln!(diff, "{}", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            let line = match change.tag() {
                ChangeTag::Insert => change.new_index().and_then(|index| new_masked.get(index)),
                ChangeTag::Delete | ChangeTag::Equal => change.old_index().and_then(|index| old_masked.get(index)),
            };
            let _ = writeln!(diff, "{}{}", change.tag(), line.map_or("", String::as_str));
            if !change.value().ends_with(b"\n") {
                diff += "\\ No newline at end of file\n";
            }
        }
    }
    diff
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

fn masked_lines(bytes: &[u8]) -> Vec<String> {
    let mut masked = Vec::new();
    // What follows a broken line may be the inside of a string.
    let mut broken = false;
    for statement in scan(bytes) {
        let source = &bytes[statement.range.clone()];
        broken |= matches!(statement.kind, Kind::Unreadable | Kind::Action)
            && source.windows(3).any(|at| at == b"\"\"\"" || at == b"'''");
        masked.push(if broken { MASK.into() } else { first_line(&statement, source) });
        masked.extend(lines(source).iter().skip(1).map(|_| MASK.to_owned()));
    }
    masked
}

fn first_line(statement: &Statement, source: &[u8]) -> String {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    // A registry's name can hold a user and a password.
    let has_login = statement.path.iter().any(|key| key.contains('@'));
    match &statement.kind {
        Kind::Blank => String::new(),
        Kind::Comment(comment) if is_marker(comment) => comment.clone(),
        Kind::Comment(_) => format!("# {MASK}"),
        Kind::Header if !has_login => {
            text(source.split(|&byte| byte == b'#').next().unwrap_or_default().trim_ascii_end())
        }
        Kind::Pair(value) if !has_login => {
            let key = text(&source[..value.span().map_or(0, |span| span.start)]);
            let value = Node::from_toml(value);
            let is_known = statement.path.last().is_some_and(|key| SHOWN.contains(&key.as_str()));
            // Not even a known key may bring a table or a login along.
            let is_harmless =
                value.is_zero() || value == Node::Bool(true) || (is_known && !value.to_string().contains(['{', '@']));
            if is_harmless { format!("{key}{value}") } else { format!("{key}{MASK}") }
        }
        Kind::Action if source.trim_ascii() == BASE_TEMPLATE.as_bytes() => BASE_TEMPLATE.into(),
        _ => MASK.into(),
    }
}
