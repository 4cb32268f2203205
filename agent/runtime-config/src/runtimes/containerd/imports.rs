//! Which files containerd reads, and in what order.

use std::path::{Path, PathBuf};

use crate::edit::{Draft, MAX_FILES, glob, is_own_drop_in};
use crate::types::{Release, Result, clean, parent};

/// The absolute path or pattern that an entry of the file's `imports` stands for.
pub(super) fn absolute(file: &Path, entry: &str, release: Release) -> PathBuf {
    // Older releases match a relative pattern in their working directory, which systemd makes the root.
    let from_root = release < Release(1, 6, 29) || (Release(1, 7, 0)..Release(1, 7, 14)).contains(&release);
    clean(&if from_root && entry.contains('*') { Path::new("/") } else { parent(file) }.join(entry))
}

pub(super) fn resolve(files: &Draft, file: &Path, entry: &str, release: Release) -> Result<Vec<PathBuf>> {
    let path = absolute(file, entry, release);
    if entry.contains('*') { glob::expand(files, &path) } else { Ok(vec![path]) }
}

/// The main file and all that it leads to, as far as that can be told even from broken files.
pub(crate) fn survey(files: &Draft, main: &Path, release: Release) -> Vec<PathBuf> {
    let mut paths = vec![main.to_owned()];
    for index in 0..MAX_FILES {
        let Some(file) = paths.get(index).cloned() else { break };
        let tree = files.outline([&file]);
        for entry in tree.texts(&["imports"]).into_iter().take(MAX_FILES) {
            for path in resolve(files, &file, entry, release).unwrap_or_default() {
                if paths.len() < MAX_FILES && !paths.contains(&path) {
                    paths.push(path);
                }
            }
        }
    }
    paths
}

/// Whether the entry is about a file of ours that is not there.
pub(super) fn is_spent(files: &Draft, file: &Path, entry: &str, release: Release) -> bool {
    is_own_drop_in(&absolute(file, entry, release))
        && resolve(files, file, entry, release).is_ok_and(|found| found.iter().all(|path| files.read(path) == Ok(None)))
}
