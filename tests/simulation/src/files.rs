//! Copies and lists trees.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Keeps links, modes and times. Gives the paths that it made, parents first.
pub fn copy(from: &Path, to: &Path) -> io::Result<Vec<PathBuf>> {
    let mut made = Vec::new();
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if !target.is_dir() {
            made.push(target.clone());
        }
        if metadata.is_symlink() {
            symlink(fs::read_link(source)?, target)?;
        } else if metadata.is_dir() {
            fs::create_dir_all(&target)?;
            fs::set_permissions(&target, metadata.permissions())?;
            made.extend(copy(&source, &target)?);
        } else {
            fs::copy(source, &target)?;
            File::open(target)?.set_modified(metadata.modified()?)?;
        }
    }
    Ok(made)
}

/// Adds each entry below `dir`, by its path below `root`, with its mode and its content or target.
pub fn list(root: &Path, dir: &Path, entries: &mut BTreeMap<String, String>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        let content = if metadata.is_symlink() {
            fs::read_link(&path)?.display().to_string()
        } else if metadata.is_dir() {
            list(root, &path, entries).map(|()| String::new())?
        } else {
            String::from_utf8_lossy(&fs::read(&path)?).into_owned()
        };
        let name = format!("/{}", path.strip_prefix(root).unwrap_or(&path).display());
        entries.insert(name, format!("{:o} {content}", metadata.permissions().mode()));
    }
    Ok(())
}
