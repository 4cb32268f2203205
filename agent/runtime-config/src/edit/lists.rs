//! Adds an item to an array or an inline table, and removes it again so that the same bytes come back.

use std::ops::Range;

use toml_edit::Value;

/// Where the items' values end, from the start of the statement.
fn item_ends(list: &Value) -> Vec<usize> {
    let values: Vec<&Value> = match list {
        Value::Array(array) => array.iter().collect(),
        Value::InlineTable(table) => table.get_values().into_iter().map(|(_, value)| value).collect(),
        _ => Vec::new(),
    };
    values.iter().filter_map(|value| Some(value.span()?.end)).collect()
}

/// `offset` is where the list's statement starts.
pub(super) fn push(bytes: &mut Vec<u8>, offset: usize, list: &Value, item: &str) -> Option<()> {
    let (at, text) = match item_ends(list).into_iter().max() {
        Some(end) => (end, format!(", {item}")),
        None => (list.span()?.start + 1, item.into()),
    };
    bytes.splice(offset + at..offset + at, text.bytes());
    Some(())
}

/// The bytes to remove for the item that has this value: its key, if any, the value and one comma.
pub(super) fn with_comma(bytes: &[u8], offset: usize, list: &Value, value: &Value) -> Option<Range<usize>> {
    let span = value.span()?;
    let previous = item_ends(list).into_iter().filter(|&end| end <= span.start).max().map(|end| offset + end);
    let (mut start, end) = (offset + span.start, offset + span.end);
    if list.is_inline_table() {
        // The parser knows only the first place of a key that several dotted keys begin with.
        let from = previous.unwrap_or(offset + list.span()?.start + 1);
        start = from + bytes[from..start].iter().position(|&byte| byte != b',' && !byte.is_ascii_whitespace())?;
    }
    if let Some(previous) = previous.filter(|&previous| bytes[previous..start].trim_ascii() == b",") {
        return Some(previous..end);
    }
    Some(match bytes[end..].trim_ascii_start() {
        [b',', b' ', rest @ ..] | [b',', rest @ ..] => start..bytes.len() - rest.len(),
        _ => start..end,
    })
}
