//! A small directory of ours, as it should be.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::Root;
use crate::problem::Result;

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub dir: PathBuf,
    /// By absolute path.
    pub entries: BTreeMap<PathBuf, Entry>,
}

#[derive(Clone, Debug)]
pub enum Entry {
    File { content: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

impl Tree {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), entries: BTreeMap::new() }
    }

    /// The first path that is missing, changed or not ours.
    pub fn first_difference(&self, root: &Root) -> Option<PathBuf> {
        let changed = self.entries.iter().find(|(path, entry)| !entry.is_at(root, path));
        changed.map(|(path, _)| path.clone()).or_else(|| self.strays(root, &self.dir).into_iter().next())
    }

    pub fn write(&self, root: &Root) -> Result<()> {
        self.strays(root, &self.dir).iter().try_for_each(|stray| root.remove(stray))?;
        for (path, entry) in self.entries.iter().filter(|(path, entry)| !entry.is_at(root, path)) {
            match entry {
                Entry::File { content, mode } => root.write(path, content.as_slice(), *mode)?,
                Entry::Link(target) => root.link(path, target)?,
            }
        }
        Ok(())
    }

    /// A stray file matters, since Kata reads all that lies in `config.d`.
    fn strays(&self, root: &Root, dir: &Path) -> Vec<PathBuf> {
        let paths = root.names(dir).unwrap_or_default().into_iter().map(|name| dir.join(name));
        let within = |path: PathBuf| match (root.is_dir(&path), self.entries.contains_key(&path)) {
            (false, true) => Vec::new(),
            (true, false) if self.entries.keys().any(|ours| ours.starts_with(&path)) => self.strays(root, &path),
            _ => vec![path],
        };
        paths.flat_map(within).collect()
    }
}

impl Entry {
    fn is_at(&self, root: &Root, path: &Path) -> bool {
        match (self, root.link_target(path)) {
            (Self::Link(wanted), Some(target)) => *wanted == target,
            (Self::File { content, mode }, None) => {
                root.metadata(path).is_some_and(|metadata| metadata.mode() & 0o7777 == *mode)
                    && root.read(path).is_ok_and(|read| read.as_ref() == Some(content))
            }
            _ => false,
        }
    }
}
