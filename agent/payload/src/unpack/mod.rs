//! What each entry of a tar or an image layer does to the tree.

mod reader;
mod sparse;

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sandbar_fetch::{Error, Result, quoted};
use tar::EntryType;

use crate::request::{Choice, Shape};
use crate::tree::{Attributes, Tree, escaping_link};
use crate::{decode, paths};
use reader::Entry;

const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..wh..opq";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Tar,
    /// A tar inside another, and the last: one inside this stays a file.
    Inner,
    /// A layer describes a container's root, so its absolute paths start at the top of the tree.
    Layer,
}

/// Adds the entries of one tar to the tree.
pub fn extract(tree: &mut Tree, tar: &mut dyn Read, origin: Origin) -> Result<()> {
    let (shape, choose) = (tree.rules.shape, tree.rules.choose);
    reader::for_each(tar, tree.rules, &mut |entry| {
        tree.count_entry()?;
        let sparse = sparse::describe(entry)?;
        let path = match &sparse {
            Some(sparse) => entry_path(&sparse.name, origin)?,
            None => entry_path(&entry.path_bytes(), origin)?,
        };
        if origin == Origin::Layer && path.iter().any(|name| name.as_bytes().starts_with(WHITEOUT)) {
            return Ok(());
        }
        if shape == Shape::Rpms && !is_rpm(&path) {
            return Ok(());
        }
        // The oldest format marks a directory by its last slash alone.
        let kind = match entry.header().entry_type() {
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => EntryType::Directory,
            kind => kind,
        };
        match kind {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => match choose(&path) {
                Choice::Skip => {
                    tree.skipped_bytes = tree.skipped_bytes.saturating_add(entry.size());
                    Ok(())
                }
                Choice::Unpack if origin != Origin::Inner => decode::zstd(entry, tree.rules.limits.window_bytes)
                    .and_then(|mut inner| extract(tree, &mut inner, Origin::Inner))
                    .map_err(|error| error.within(quoted(&path))),
                _ => add_file(tree, entry, &path, sparse.map(|sparse| sparse.size)),
            },
            EntryType::Link => match entry_path(&link_target(entry, &path)?, origin)? {
                target if [&path, &target].iter().any(|it| choose(it) == Choice::Skip) => Ok(()),
                target => add_hard_link(tree, &path, &target),
            },
            _ if shape == Shape::Rpms => Ok(()),
            EntryType::Directory if path.as_os_str().is_empty() => Ok(()),
            EntryType::Directory => tree.add_directory(&path),
            EntryType::Symlink => {
                add_symlink(tree, &path, paths::from_bytes(&link_target(entry, &path)?), shape, origin)
            }
            // Base images carry a /dev that their users neither chose nor need.
            EntryType::Char | EntryType::Block | EntryType::Fifo if origin == Origin::Layer => Ok(()),
            _ => Err(Error::invalid(format!(
                "{} is a device, a FIFO or another special entry; pack only files, directories and links",
                quoted(&path)
            ))),
        }
    })
}

/// Removes what a layer hides. Whiteouts may stand anywhere in a layer but touch only those below it, so they get a
/// pass of their own; the other way is to remember every path of the layer.
pub fn apply_whiteouts(tree: &mut Tree, layer: &mut dyn Read) -> Result<()> {
    reader::for_each(layer, tree.rules, &mut |entry| {
        let path = entry_path(&entry.path_bytes(), Origin::Layer)?;
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        match name.as_bytes().strip_prefix(WHITEOUT) {
            None => Ok(()),
            Some(_) if name.as_bytes() == OPAQUE => tree.white_out(directory, None),
            Some(b"" | b"." | b"..") => {
                Err(Error::invalid(format!("the whiteout {} names no file; build the image again", quoted(&path))))
            }
            Some(hidden) => tree.white_out(directory, Some(paths::from_bytes(hidden))),
        }
    })
}

pub fn is_rpm(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rpm")
}

fn entry_path(name: &[u8], origin: Origin) -> Result<PathBuf> {
    let name = paths::from_bytes(name);
    paths::clean(name.strip_prefix("/").ok().filter(|_| origin == Origin::Layer).unwrap_or(name))
}

fn link_target(entry: &Entry, path: &Path) -> Result<Vec<u8>> {
    let target = entry.link_name_bytes().filter(|target| !target.is_empty()).map(Vec::from);
    target.ok_or_else(|| Error::invalid(format!("the link {} has no target; remove it", quoted(path))))
}

fn add_file(tree: &mut Tree, entry: &mut Entry, path: &Path, sparse_size: Option<u64>) -> Result<()> {
    let size = sparse_size.unwrap_or(entry.size());
    tree.expect_bytes(size)?;
    let header = entry.header();
    let attributes = Attributes {
        executable: header.mode().is_ok_and(|mode| mode & 0o111 != 0),
        // The time 0 is for files that are named after a URL.
        mtime: header.mtime().unwrap_or(0).max(1),
    };
    let written = match sparse_size {
        Some(size) => tree.add_file(path, attributes, &mut sparse::expand(entry, size)?)?,
        None => tree.add_file(path, attributes, entry)?,
    };
    if written == size {
        return Ok(());
    }
    Err(Error::invalid(format!("the archive ends in the middle of {}; pack it again", quoted(path))))
}

fn add_symlink(tree: &mut Tree, path: &Path, target: &Path, shape: Shape, origin: Origin) -> Result<()> {
    if target.is_relative() || shape == Shape::Sysext {
        tree.add_symlink(path, target, false)
    } else if origin == Origin::Layer || target.starts_with("/opt/kata") {
        tree.add_symlink(path, target, true)
    } else {
        Err(escaping_link(path, target))
    }
}

fn add_hard_link(tree: &mut Tree, path: &Path, target: &Path) -> Result<()> {
    if tree.add_hard_link(path, target)? {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the hard link {} points to {}, which is not among the files unpacked before it; pack a copy instead",
        quoted(path),
        quoted(target)
    )))
}
