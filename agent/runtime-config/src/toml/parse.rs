//! Parses whole files, as strictly or as leniently as the runtimes do.

use std::path::Path;

use super::tree::Table;
use crate::types::Error;

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Why a text is not TOML, in words that quote none of it.
pub(crate) struct SyntaxError {
    pub line: Option<usize>,
    pub cause: &'static str,
}

impl SyntaxError {
    pub fn stops(self, path: &Path, runtime: &str) -> Error {
        Error::unsafe_config(path, self.line, format!("{}, so {runtime} would not start again; correct it", self.cause))
    }
}

/// Parses the text, past a byte order mark if it has one.
pub(crate) fn parse(text: &str) -> Result<Table, SyntaxError> {
    parse_as(text.as_bytes(), text)
}

/// Parses as the older Go libraries do, which let any byte stand in a comment.
pub(crate) fn parse_leniently(bytes: &[u8]) -> Result<Table, SyntaxError> {
    parse_as(bytes, &readable(bytes))
}

/// `text` stands for `bytes`, at the same offsets.
fn parse_as(bytes: &[u8], text: &str) -> Result<Table, SyntaxError> {
    let start = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let error = match toml_edit::Document::parse(&text[start..]) {
        Ok(document) => return Ok(Table::from_toml(document.as_table())),
        Err(error) => error,
    };
    let line = error.span().map(|span| line_at(bytes, start + span.start));
    let source = line.and_then(|line| bytes.split(|&byte| byte == b'\n').nth(line - 1)).unwrap_or_default();
    let cause = if error.message().contains("duplicate") {
        "a key or table is defined twice"
    } else if source.trim_ascii_end().contains(&b'\r') {
        "lines end in CR alone, which is not valid TOML"
    } else if String::from_utf8_lossy(source).contains('\u{a0}') {
        "this line, which has a no-break space, is not valid TOML"
    } else {
        "this is not valid TOML"
    };
    Err(SyntaxError { line, cause })
}

pub(crate) fn parse_strictly(bytes: &[u8]) -> Result<Table, SyntaxError> {
    if bytes.starts_with(BOM) {
        return Err(SyntaxError { line: Some(1), cause: "the file begins with a byte order mark" });
    }
    let not_utf8 = |offset| SyntaxError { line: Some(line_at(bytes, offset)), cause: "this is not UTF-8" };
    parse(str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?)
}

/// The text with a stand-in for each byte that TOML forbids, so that offsets stay the same.
pub(super) fn readable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let mut chars = chunk.valid().chars().peekable();
        while let Some(next) = chars.next() {
            text.push(match next {
                '\r' if chars.peek() != Some(&'\n') => ' ',
                '\t' | '\r' | '\n' => next,
                _ if next.is_ascii_control() => '?',
                _ => next,
            });
        }
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    text
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes[..offset.min(bytes.len())].split(|&byte| byte == b'\n').count()
}
