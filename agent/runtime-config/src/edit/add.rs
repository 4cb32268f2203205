//! Adds handlers to a file that has nothing of ours.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::marks::{
    BEGIN, BUILT_IN_RUNC, END, HANDLER, HandlerTables, NEW_FILE, NEW_IMPORTS, NEW_LINE, PLATFORMS, built_in_runc,
};
use super::{lists, settings};
use crate::toml::{Node, Table, quote, scan};
use crate::types::{Error, Result, Wanted};

/// What is to be written, and under which table.
#[derive(Clone, Debug)]
pub(crate) struct Registration {
    pub table: &'static [&'static str],
    /// By name.
    pub handlers: Table,
    /// The entries for [`PLATFORMS`], by name.
    pub platforms: Table,
    /// Other keys, from the root of the file.
    pub settings: Table,
    pub with_runc: bool,
}

impl Registration {
    pub fn new(table: &'static [&'static str], handlers: Table) -> Self {
        Self { table, handlers, platforms: Table::default(), settings: Table::default(), with_runc: false }
    }

    /// Appends a marked block. A file that is missing is made, with the preamble first.
    pub fn append(&self, draft: &mut Draft, path: &Path, preamble: &str) -> Result<()> {
        let (mut bytes, note) = match draft.read(path)? {
            None => (preamble.as_bytes().to_vec(), NEW_FILE),
            Some(bytes) if bytes.last().is_some_and(|&last| last != b'\n') => (bytes, NEW_LINE),
            Some(bytes) => (bytes, ""),
        };
        let mut block = format!("{}{BEGIN}{note}\n", if note == NEW_LINE { "\n" } else { "" });
        if self.with_runc {
            let _ = write!(block, "{BUILT_IN_RUNC}\n{}", built_in_runc().sections(&[self.table, &["runc"]].concat()));
        }
        for name in self.handlers.keys(&[]) {
            let _ = writeln!(block, "{HANDLER}{name}");
            for (entries, table) in [(&self.handlers, self.table), (&self.platforms, &PLATFORMS[..])] {
                block.extend(entries.table(&[name]).map(|entry| entry.sections(&[table, &[name]].concat())));
            }
        }
        let _ = writeln!(block, "{}{END}", settings::missing_headers(&bytes, &self.settings));
        let ending = line_ending(&bytes);
        bytes.extend(block.replace('\n', ending).bytes());
        settings::set(&mut bytes, &self.settings, ending);
        draft.set(path, Some(bytes));
        Ok(())
    }

    /// Inserts into the inline table that holds the handlers' table, since no header can extend such a one.
    /// Says whether there is one.
    pub fn insert_inline(&self, draft: &mut Draft, path: &Path) -> bool {
        let Some(mut bytes) = draft.peek(path) else { return false };
        let inserted = scan(&bytes).iter().find_map(|statement| {
            let (outer, mut missing) = self.table.split_at_checked(statement.path.len())?;
            let mut list = statement.value().filter(|_| !outer.is_empty() && statement.is_under(outer))?;
            while let Some((keys, inner)) = list.as_inline_table()?.get_values().into_iter().find(|(keys, _)| {
                keys.len() <= missing.len() && keys.iter().zip(missing).all(|(key, name)| key.get() == *name)
            }) {
                (list, missing) = (inner, &missing[keys.len()..]);
            }
            let mut added = self.handlers.clone();
            if self.with_runc {
                added.set(&["runc"], built_in_runc());
            }
            // Dotted keys make no table that would have to be told from one that was there, and empty.
            lists::push(&mut bytes, statement.range.start, list, &added.inline_pairs(missing))
        });
        if inserted.is_some() {
            draft.set(path, Some(bytes));
        }
        inserted.is_some()
    }
}

/// Refuses if files that hold nothing of ours any more still define a wanted handler.
pub(crate) fn check_conflicts(
    stripped: &Draft,
    paths: &[PathBuf],
    tables: HandlerTables,
    wanted: &Wanted,
) -> Result<()> {
    for path in paths.iter().filter(|path| !wanted.shipped_files.contains(path)) {
        for statement in scan(&stripped.peek(path).unwrap_or_default()) {
            let tree = statement.tree();
            let mut defined = tables.iter().flat_map(|table| tree.keys(table));
            if let Some(name) = defined.find(|name| wanted.has(name)) {
                return Err(Error::conflict(path, Some(statement.line), name));
            }
        }
    }
    Ok(())
}

/// Extends the file's `imports`, or gives it that key.
pub(crate) fn add_import(draft: &mut Draft, path: &Path, pattern: &str) -> Result<()> {
    let mut bytes = draft.read(path)?.unwrap_or_default();
    let statements = scan(&bytes);
    let extended = statements
        .iter()
        .find(|statement| statement.path == ["imports"])
        .and_then(|imports| lists::push(&mut bytes, imports.range.start, imports.value()?, &quote(pattern)));
    if extended.is_none() {
        let at = statements.iter().find(|statement| !statement.path.is_empty()).map_or(0, |first| first.range.start);
        let line = format!("imports = {}{NEW_IMPORTS}{}", Node::texts([pattern]), line_ending(&bytes));
        bytes.splice(at..at, line.bytes());
    }
    draft.set(path, Some(bytes));
    Ok(())
}

fn line_ending(bytes: &[u8]) -> &'static str {
    let first = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    if first.ends_with(b"\r\n") { "\r\n" } else { "\n" }
}
