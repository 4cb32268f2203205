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

/// The bytes to remove for the item at `item`: itself and one comma.
pub(super) fn with_comma(bytes: &[u8], offset: usize, list: &Value, item: &Range<usize>) -> Range<usize> {
    let (start, end) = (offset + item.start, offset + item.end);
    let previous = item_ends(list).into_iter().filter(|&end| end <= item.start).max().map(|end| offset + end);
    if let Some(previous) = previous.filter(|&previous| bytes[previous..start].trim_ascii() == b",") {
        return previous..end;
    }
    match bytes[end..].trim_ascii_start() {
        [b',', b' ', rest @ ..] | [b',', rest @ ..] => start..bytes.len() - rest.len(),
        _ => start..end,
    }
}
