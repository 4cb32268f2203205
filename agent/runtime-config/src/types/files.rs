//! The host's files, as the caller shows them to this crate.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Reads the host's files by absolute host path. Links are followed.
pub trait Files {
    /// The file's bytes, or `None` if it is missing.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;
    /// The directory's entries sorted by name, or none if it is missing.
    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>>;
    /// Fails, with the cause and the remedy, if another user than root could change what the path leads to, or make it.
    fn check_trusted(&self, path: &Path) -> io::Result<()>;
    /// Whether a file could be made or replaced there.
    fn is_writable(&self, path: &Path) -> bool;
    /// The path with every link followed.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DirEntry {
    pub name: String,
    pub is_dir: bool,
}

/// Resolves `.` and `..` without looking at the disk, as Go's `filepath.Clean` does.
pub(crate) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() || cleaned.has_root() => {
                cleaned.pop();
            }
            other => cleaned.push(other),
        }
    }
    cleaned
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(crate) fn socket_path(endpoint: &str) -> PathBuf {
    clean(Path::new(endpoint.strip_prefix("unix://").unwrap_or(endpoint)))
}
