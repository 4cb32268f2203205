//! The host's files with changes laid over them, so that a change can be tried before it is proposed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::toml::{Table, outline, scan};
use crate::types::{DirEntry, Error, Files, Result, file_name};

const MAX_FILE_BYTES: usize = 1 << 20;
/// Also ends a walk that links lead in circles.
pub(crate) const MAX_FILES: usize = 1000;

type Content = Option<Vec<u8>>;

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    files: &'a dyn Files,
    seen: Rc<RefCell<Seen>>,
    changes: BTreeMap<PathBuf, Content>,
}

/// Each file is read once, so that one plan rests on one state of it.
#[derive(Default)]
struct Seen {
    files: BTreeMap<PathBuf, Result<Content>>,
    dirs: BTreeSet<PathBuf>,
}

impl<'a> Draft<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, seen: Rc::default(), changes: BTreeMap::new() }
    }

    /// For facts that need no watching.
    pub fn host(&self) -> &dyn Files {
        self.files
    }

    pub fn read(&self, path: &Path) -> Result<Content> {
        self.changes.get(path).map_or_else(|| self.original(path), |content| Ok(content.clone()))
    }

    /// The content of a file that is there and can be read.
    pub fn peek(&self, path: &Path) -> Content {
        self.read(path).ok().flatten()
    }

    /// What the files define, as far as that can be told even from broken ones.
    pub fn outline(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Table {
        outline(
            &paths.into_iter().flat_map(|path| scan(&self.peek(path.as_ref()).unwrap_or_default())).collect::<Vec<_>>(),
        )
    }

    /// Blames the last of the files to define the key, or else the first.
    pub fn refuse(&self, paths: &[PathBuf], key: &[&str], cause: impl Display) -> Error {
        let line_in = |path| Some(scan(&self.peek(path)?).iter().find(|it| it.tree().get(key).is_some())?.line);
        let path = paths.iter().rfind(|path| line_in(path).is_some()).or(paths.first());
        Error::unsafe_config(&path.cloned().unwrap_or_default(), path.and_then(|path| line_in(path)), cause)
    }

    pub fn original(&self, path: &Path) -> Result<Content> {
        let read = || match self.files.read(path) {
            Ok(Some(bytes)) if bytes.len() > MAX_FILE_BYTES => {
                Err(Error::unsafe_config(path, None, "the file is larger than the limit of 1 MiB; split it"))
            }
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(None),
            other => other.map_err(|error| unreadable(path, &error)),
        };
        self.seen.borrow_mut().files.entry(path.into()).or_insert_with(read).clone()
    }

    pub fn list(&self, dir: &Path) -> Result<Vec<DirEntry>> {
        self.seen.borrow_mut().dirs.insert(dir.into());
        let mut entries = match self.files.list(dir) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Vec::new(),
            other => other.map_err(|error| unreadable(dir, &error))?,
        };
        for (path, content) in self.changes.iter().filter(|(path, _)| path.parent() == Some(dir)) {
            entries.retain(|entry| entry.name != file_name(path));
            entries.extend(content.as_ref().map(|_| DirEntry { name: file_name(path).into(), is_dir: false }));
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Every file below the directory, in the order of Go's `filepath.Walk`.
    pub fn walk(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let mut pending = vec![(dir.to_owned(), true)];
        for _ in 0..=MAX_FILES {
            match pending.pop() {
                None => return Ok(found),
                Some((path, false)) => found.push(path),
                Some((path, true)) => {
                    pending.extend(self.list(&path)?.iter().rev().map(|entry| (path.join(&entry.name), entry.is_dir)));
                }
            }
        }
        Err(too_many_files(dir))
    }

    pub fn set(&mut self, path: &Path, content: Content) {
        self.changes.insert(path.into(), content);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&PathBuf, &Content)> {
        self.changes.iter()
    }

    pub fn discard_changes(&mut self) {
        self.changes.clear();
    }

    /// Every path that this draft or a clone of it looked at.
    pub fn paths_seen(&self) -> Vec<PathBuf> {
        let seen = self.seen.borrow();
        let paths: BTreeSet<_> = seen.files.keys().chain(&seen.dirs).cloned().collect();
        paths.into_iter().collect()
    }
}

pub(crate) fn too_many_files(path: &Path) -> Error {
    Error::unsafe_config(path, None, format_args!("it leads to more than {MAX_FILES} files; remove some"))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::unsafe_config(path, None, format_args!("cannot be read ({error}); mend or remove it"))
}
