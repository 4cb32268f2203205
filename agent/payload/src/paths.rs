//! Names in an archive, and where they lead inside a tree.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use sandbar_fetch::{Error, Result, quoted};

/// Well under the kernel's 4096, so that the tree still works after it is moved.
const LONGEST_PATH: usize = 2048;
const LONGEST_NAME: usize = 255;
const DEEPEST: usize = 100;
/// As in Linux.
const MOST_LINKS: usize = 40;

pub fn from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn decode(percent_encoded: &str) -> PathBuf {
    from_bytes(&Cow::from(percent_decode_str(percent_encoded))).to_owned()
}

/// A relative path of plain names. It is empty for the top of the tree.
pub fn clean(name: &Path) -> Result<PathBuf> {
    let mut cleaned = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) => cleaned.push(part),
            Component::CurDir => {}
            _ => {
                return Err(Error::invalid(format!(
                    "{} is absolute or contains \"..\"; use only paths inside the archive",
                    quoted(name)
                )));
            }
        }
    }
    storable(&cleaned)?;
    Ok(cleaned)
}

pub fn storable(path: &Path) -> Result<()> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.len() > LONGEST_PATH
        || bytes.contains(&0)
        || path.iter().count() > DEEPEST
        || path.iter().any(|name| name.len() > LONGEST_NAME)
    {
        return Err(Error::invalid(format!(
            "the path {} is too long or too deep, or contains a NUL byte; rename it",
            quoted(path)
        )));
    }
    Ok(())
}

/// The relative form of an absolute `target`, for a link in the real directory `parent`.
pub fn relative(parent: &Path, target: &Path) -> PathBuf {
    let target = target.strip_prefix("/").unwrap_or(target);
    let shared = parent.iter().zip(target).take_while(|(left, right)| left == right).count();
    let up = parent.iter().skip(shared).map(|_| OsStr::new(".."));
    let path: PathBuf = up.chain(target.iter().skip(shared)).collect();
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path }
}

/// What is at `path`, without following a link there.
pub fn lstat(path: &Path) -> std::io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

pub fn lookup(path: &Path) -> Result<Option<Metadata>> {
    lstat(path).map_err(Error::host)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Destination {
    /// A path in the tree with no link in it. It may not exist yet.
    Inside(PathBuf),
    /// Above the top of the tree.
    Outside,
    /// Through an absolute link, which is never followed.
    Absolute,
    Loop,
}

/// Follows `path` from `root` as the kernel would, one name at a time, so that no lookup ever leaves the tree.
pub fn resolve(root: &Path, path: &Path) -> Result<Destination> {
    let mut pending: Vec<_> = path.iter().rev().map(OsStr::to_owned).collect();
    let mut here = PathBuf::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == "/" {
            return Ok(Destination::Absolute);
        } else if name == ".." {
            if !here.pop() {
                return Ok(Destination::Outside);
            }
        } else if name != "." {
            here.push(name);
            storable(&here)?;
            let full = root.join(&here);
            if lookup(&full)?.is_some_and(|stat| stat.is_symlink()) {
                links += 1;
                if links > MOST_LINKS {
                    return Ok(Destination::Loop);
                }
                here.pop();
                pending.extend(fs::read_link(full).map_err(Error::host)?.iter().rev().map(OsStr::to_owned));
            }
        }
    }
    Ok(Destination::Inside(here))
}

/// Visits everything under `root`, each directory before its content. Memory grows with depth alone.
pub fn walk(root: &Path, visit: &mut dyn FnMut(&Path, &fs::DirEntry) -> Result<()>) -> Result<()> {
    let mut open = vec![(PathBuf::new(), fs::read_dir(root).map_err(Error::host)?)];
    while let Some((parent, entries)) = open.last_mut() {
        let Some(entry) = entries.next().transpose().map_err(Error::host)? else {
            open.pop();
            continue;
        };
        let path = parent.join(entry.file_name());
        let is_dir = entry.file_type().map_err(Error::host)?.is_dir();
        visit(&path, &entry)?;
        if is_dir {
            open.push((path, fs::read_dir(entry.path()).map_err(Error::host)?));
        }
    }
    Ok(())
}
