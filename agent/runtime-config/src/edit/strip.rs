//! Takes out of files all that is ours.
//!
//! It goes by what statements define, not by where they stand, since other tools put their tables inside our block.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::Value;

use super::draft::Draft;
use super::marks::{
    BASE_TEMPLATE, BEGIN, BUILT_IN_RUNC, END, HANDLER, HandlerTables, NEW_FILE, NEW_IMPORTS, NEW_LINE, PLATFORMS,
    built_in_runc, is_marker, is_own_drop_in,
};
use super::{lists, settings};
use crate::toml::{self, Kind, Statement, Table, outline, scan};
use crate::types::{Error, Result, clean, snapshotter_socket};

const PROXIES: &str = "proxy_plugins";

/// Returns the names of the handlers that were there, sorted. A file that cannot be read is passed over.
pub(crate) fn strip_all(
    draft: &mut Draft,
    paths: &[PathBuf],
    tables: HandlerTables,
    own_dir: &Path,
) -> Result<Vec<String>> {
    let mut names = BTreeSet::new();
    for path in paths {
        let Some(whole) = draft.peek(path) else { continue };
        let before = settings::unset(&whole);
        let statements = scan(&before);
        let tree = outline(&statements);
        let ours = Ours::find(&tree, &statements, tables, own_dir);
        let mut after = ours.remove_statements(&before, &statements);
        while let Some(item) = ours.next_inline_item(&after) {
            after.drain(item);
        }
        if !ours.is_the_difference(&before, &after) {
            let cause = "sandbar's handlers are written in a way that it cannot remove; remove them by hand";
            return Err(Error::unsafe_config(path, None, cause));
        }
        let created = statements.iter().any(|statement| has_note(statement, NEW_FILE));
        let damaged = is_own_drop_in(path) && toml::parse_leniently(&after).is_err();
        if damaged || ((created || is_own_drop_in(path)) && is_only_preamble(&after)) {
            draft.set(path, None);
        } else if after != whole {
            draft.set(path, Some(after));
        }
        names.extend(ours.names.iter().map(ToString::to_string));
    }
    Ok(names.into_iter().collect())
}

/// Removes the file's imports that `is_spent` picks.
pub(crate) fn strip_imports(draft: &mut Draft, path: &Path, is_spent: &dyn Fn(&Draft, &str) -> bool) {
    while let Some(mut bytes) = draft.peek(path) {
        let statements = scan(&bytes);
        let spent = statements.iter().filter(|statement| statement.path == ["imports"]).find_map(|imports| {
            let list = imports.value()?;
            let entries = list.as_array()?;
            let entry = entries.iter().find(|entry| entry.as_str().is_some_and(|entry| is_spent(draft, entry)))?;
            if entries.len() == 1 && bytes[imports.range.clone()].trim_ascii_end().ends_with(NEW_IMPORTS.as_bytes()) {
                return Some(imports.range.clone());
            }
            lists::with_comma(&bytes, imports.range.start, list, entry)
        });
        let Some(range) = spent else { return };
        bytes.drain(range);
        draft.set(path, Some(bytes));
    }
}

/// What is ours in one file.
struct Ours<'a> {
    tables: HandlerTables,
    names: Vec<&'a str>,
    /// The tables that go, with all below them.
    paths: Vec<Vec<&'a str>>,
}

impl<'a> Ours<'a> {
    fn find(tree: &'a Table, statements: &[Statement], tables: HandlerTables, own_dir: &Path) -> Self {
        let marked: BTreeSet<_> = statements.iter().filter_map(|line| line.comment()?.strip_prefix(HANDLER)).collect();
        let mut ours = Self { tables, names: Vec::new(), paths: Vec::new() };
        for table in tables {
            for name in tree.keys(table) {
                let setting = |key| tree.text(&[table, &[name, key][..]].concat());
                let program =
                    setting("runtime_path").or(tree.text(&[table, &[name, "options", "BinaryName"][..]].concat()));
                let runs_ours = program.is_some_and(|program| clean(Path::new(program)).starts_with(own_dir));
                if !runs_ours && !marked.contains(name) {
                    continue;
                }
                ours.names.push(name);
                ours.paths.push([table, &[name][..]].concat());
                let platform = [&PLATFORMS[..], &[name]].concat();
                if tree.table(&platform).is_some_and(|entry| entry.text(&["snapshotter"]) == setting("snapshotter"))
                    && setting("snapshotter").is_some()
                {
                    ours.paths.push(platform);
                }
            }
        }
        // A tool that rewrites the file drops our marks.
        let is_ours = |name: &&str| tree.text(&[PROXIES, name, "address"]) == snapshotter_socket(name).to_str();
        ours.paths.extend(tree.keys(&[PROXIES]).filter(is_ours).map(|name| vec![PROXIES, name]));
        ours
    }

    fn remove_statements(&self, bytes: &[u8], statements: &[Statement]) -> Vec<u8> {
        let block = block(statements);
        let runc = self.spent_runc(statements, &block);
        let mut kept = bytes[..statements.first().map_or(bytes.len(), |first| first.range.start)].to_vec();
        let mut added_line_ending = None;
        for (index, statement) in statements.iter().enumerate() {
            let source = &bytes[statement.range.clone()];
            if has_note(statement, NEW_LINE) {
                added_line_ending = Some((kept.len(), source.ends_with(b"\r\n")));
            }
            let is_damage = match statement.kind {
                Kind::Unreadable => true,
                Kind::Pair(_) => statement.path.is_empty(),
                _ => false,
            };
            let is_runc = runc.as_ref().is_some_and(|runc| statement.is_under(runc));
            let goes = statement.comment().is_some_and(is_marker)
                || self.paths.iter().any(|path| statement.is_under(path))
                || (block.contains(&index) && (is_damage || is_runc));
            if !goes {
                kept.extend(source);
            }
        }
        // The line ending is needed for as long as anything follows it.
        if let Some((length, crlf)) = added_line_ending.filter(|(length, _)| *length == kept.len()) {
            let ending = if crlf && kept.ends_with(b"\r\n") { 2 } else { usize::from(kept.ends_with(b"\n")) };
            kept.truncate(length - ending);
        }
        kept
    }

    /// The path of the runc that we declared, unless someone has changed it or has come to need it.
    fn spent_runc(&self, statements: &[Statement], block: &Range<usize>) -> Option<Vec<&'static str>> {
        statements[block.clone()].iter().find(|statement| statement.comment() == Some(BUILT_IN_RUNC))?;
        let inside = outline(&statements[block.clone()]);
        let outside = outline(statements[..block.start].iter().chain(&statements[block.end..]));
        self.tables.iter().find_map(|table| {
            let runc = [table, &["runc"][..]].concat();
            let mut others = inside.keys(table).filter(|name| *name != "runc").chain(outside.keys(table));
            let needed = others.any(|name| !self.names.contains(&name));
            let replaced = outside.table(&runc).is_some_and(|own| own.text(&["runtime_type"]).is_some());
            (inside.table(&runc) == Some(&built_in_runc()) && (replaced || !needed)).then_some(runc)
        })
    }

    fn next_inline_item(&self, bytes: &[u8]) -> Option<Range<usize>> {
        if self.paths.is_empty() {
            return None;
        }
        let statements = scan(bytes);
        let tree = outline(&statements);
        statements.iter().find_map(|statement| {
            let path: Vec<&str> = statement.path.iter().map(String::as_str).collect();
            let (list, item) = self.inline_item(&tree, statement.value()?, &path)?;
            lists::with_comma(bytes, statement.range.start, list, item)
        })
    }

    /// An inline table, and a value of ours in it.
    fn inline_item<'v>(&self, tree: &Table, list: &'v Value, path: &[&str]) -> Option<(&'v Value, &'v Value)> {
        list.as_inline_table()?.get_values().into_iter().find_map(|(keys, value)| {
            let path: Vec<&str> = path.iter().copied().chain(keys.iter().map(|key| key.get())).collect();
            // No comment marks our runc here, but it has a dotted key, and is spent when it is the last handler.
            let is_spent_runc = |table: &&[&str]| {
                keys.len() > 1
                    && path == [table, &["runc"][..]].concat()
                    && tree.keys(table).eq(["runc"])
                    && tree.table(&path) == Some(&built_in_runc())
            };
            if self.paths.iter().any(|own| path.starts_with(own)) || self.tables.iter().any(is_spent_runc) {
                return Some((list, value));
            }
            self.inline_item(tree, value, &path)
        })
    }

    fn others_part(&self, mut tree: Table) -> Table {
        for path in &self.paths {
            tree.remove(path);
        }
        for runc in self.tables.iter().map(|table| [table, &["runc"][..]].concat()) {
            if tree.table(&runc) == Some(&built_in_runc()) {
                tree.remove(&runc);
            }
        }
        tree.without_empty_tables()
    }

    /// Whether, to a parser of whole files, ours is gone and the rest is the same.
    fn is_the_difference(&self, before: &[u8], after: &[u8]) -> bool {
        let Ok(before) = toml::parse_leniently(before) else { return true };
        toml::parse_leniently(after).is_ok_and(|after| {
            self.paths.iter().all(|path| after.get(path).is_none())
                && self.others_part(after) == self.others_part(before)
        })
    }
}

/// The indexes of the statements between the markers.
fn block(statements: &[Statement]) -> Range<usize> {
    let begin = statements.iter().position(|statement| has_note(statement, ""));
    let length = |begin| statements.iter().skip(begin).position(|statement| statement.comment() == Some(END));
    begin.and_then(|begin| Some(begin..begin + length(begin)?)).unwrap_or_default()
}

fn has_note(statement: &Statement, note: &str) -> bool {
    statement.comment().and_then(|comment| comment.strip_prefix(BEGIN)).is_some_and(|notes| notes.contains(note))
}

/// Whether nothing is left but what we put at the top of a new file.
fn is_only_preamble(bytes: &[u8]) -> bool {
    scan(bytes).iter().all(|statement| match statement.kind {
        Kind::Blank | Kind::Header => true,
        Kind::Pair(_) => statement.path == ["version"],
        Kind::Action => bytes[statement.range.clone()].trim_ascii() == BASE_TEMPLATE.as_bytes(),
        Kind::Comment(_) | Kind::Unreadable => false,
    })
}
