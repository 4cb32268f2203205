//! What a payload holds in place of the shim that was looked for.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use sandbar_api::{Handler, text};

use crate::host::Root;

/// A node that lacks its shim looks again at each pass, so the search does not grow with the payload.
const MOST_ENTRIES: usize = 1000;

/// The one folder at the top, beside which there may be loose files.
pub fn only_folder(root: &Root, files: &Path) -> Option<PathBuf> {
    let mut folders = root.names(files).ok()?.into_iter().map(|name| files.join(name)).filter(|it| root.is_dir(it));
    folders.next().filter(|_| folders.next().is_none())
}

/// `missing` with what there is instead.
pub fn explain(root: &Root, files: &Path, handler: &Handler, missing: &str) -> String {
    let wanted = handler.shim_name();
    let (mut pending, mut seen) = (VecDeque::from([PathBuf::new()]), Vec::new());
    while let Some(dir) = pending.pop_front().filter(|_| seen.len() < MOST_ENTRIES) {
        for name in root.names(&files.join(&dir)).unwrap_or_default().into_iter().take(MOST_ENTRIES) {
            pending.extend(Some(dir.join(&name)).filter(|path| root.is_dir(&files.join(path))));
            seen.push((dir.join(&name), name));
        }
    }
    let is_file = |(path, _): &&(PathBuf, String)| root.is_file(&files.join(path));
    let exact = seen.iter().filter(|(_, name)| name == wanted).find(is_file);
    let similar =
        || seen.iter().filter(|(_, name)| name.contains(wanted) || name.contains("containerd-shim")).find(is_file);
    match exact.or_else(similar) {
        Some((path, _)) if root.is_program(&files.join(path)) => format!("{missing}. It has {}", path.display()),
        Some((path, _)) => format!("{missing}. It has {}, which is not executable", path.display()),
        None => format!("{missing}. It holds {}", text::some_of(&root.names(files).unwrap_or_default(), 5)),
    }
}
