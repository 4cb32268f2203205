//! Compares and writes a small directory of ours.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::Root;
use crate::model::{Entry, Result, Tree};

/// The first path that is missing, changed or not ours.
pub fn first_difference(root: &Root, tree: &Tree) -> Option<PathBuf> {
    first_missing(root, tree).or_else(|| strays(root, tree, &tree.dir).into_iter().next())
}

/// The first path that is missing or changed.
pub fn first_missing(root: &Root, tree: &Tree) -> Option<PathBuf> {
    tree.entries.iter().find(|(path, entry)| !is_at(root, path, entry)).map(|(path, _)| path.clone())
}

pub fn read(root: &Root, dir: &Path) -> Result<Vec<(PathBuf, Entry)>> {
    let mut entries = Vec::new();
    for path in root.names(dir)?.into_iter().map(|name| dir.join(name)) {
        if let Some(target) = root.link_target(&path) {
            entries.push((path, Entry::Link(target)));
        } else if root.is_dir(&path) {
            entries.extend(read(root, &path)?);
        } else if let Some((content, metadata)) = root.read(&path)?.zip(root.metadata(&path)) {
            entries.push((path, Entry::File { content, mode: metadata.mode() & 0o7777 }));
        }
    }
    Ok(entries)
}

pub fn write(root: &Root, tree: &Tree) -> Result<()> {
    strays(root, tree, &tree.dir).iter().try_for_each(|stray| root.remove(stray))?;
    add(root, tree)
}

/// Leaves what else is there.
pub fn add(root: &Root, tree: &Tree) -> Result<()> {
    tree.entries.iter().filter(|(path, entry)| !is_at(root, path, entry)).try_for_each(|(path, entry)| match entry {
        Entry::File { content, mode } => root.write(path, content.as_slice(), *mode),
        Entry::Link(target) => root.link(path, target),
    })
}

/// A stray file matters, since Kata reads all that lies in `config.d`.
fn strays(root: &Root, tree: &Tree, dir: &Path) -> Vec<PathBuf> {
    let paths = root.names(dir).unwrap_or_default().into_iter().map(|name| dir.join(name));
    let within = |path: PathBuf| match (root.is_dir(&path), tree.entries.contains_key(&path)) {
        (false, true) => Vec::new(),
        (true, false) if tree.entries.keys().any(|ours| ours.starts_with(&path)) => strays(root, tree, &path),
        _ => vec![path],
    };
    paths.flat_map(within).collect()
}

fn is_at(root: &Root, path: &Path, entry: &Entry) -> bool {
    match (entry, root.link_target(path)) {
        (Entry::Link(wanted), Some(target)) => *wanted == target,
        (Entry::File { content, mode }, None) => {
            root.metadata(path).is_some_and(|metadata| metadata.mode() & 0o7777 == *mode)
                && root.read(path).is_ok_and(|read| read.as_ref() == Some(content))
        }
        _ => false,
    }
}
