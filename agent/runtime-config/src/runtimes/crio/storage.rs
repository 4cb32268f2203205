//! Lets Kata's shims see containers' files.
//!
//! They unshare their mounts, and CRI-O makes its storage a private mount. So a container's root that is mounted after
//! the shim has started is empty in the shim's view.

use std::path::{Path, PathBuf};

use crate::edit::Draft;
use crate::toml::{Node, Table};

/// Among CRI-O's drop-ins.
pub(super) const FILE: &str = "99-sandbar-storage.conf";
const OPTIONS: &[&str] = &["crio", "storage_option"];
const OPTION: &str = "overlay.skip_mount_home=true";
/// The first that exists counts.
const STORAGE_CONF: [&str; 2] = ["/etc/containers/storage.conf", "/usr/share/containers/storage.conf"];

/// Sets the option in `file`, unless the node has it or has no overlay storage. Gives the storage's directory then.
pub(super) fn keep_shared(draft: &mut Draft, settings: &Table, file: &Path) -> Option<PathBuf> {
    let storage = draft.outline(STORAGE_CONF.iter().find(|path| draft.peek(Path::new(path)).is_some()));
    let root = settings.text(&["crio", "root"]).or(storage.text(&["storage", "graphroot"]));
    let root = Path::new(root.unwrap_or("/var/lib/containers/storage"));
    let mut options = settings.texts(OPTIONS);
    let is_set = options.contains(&OPTION)
        || [&["storage", "options"][..], &["storage", "options", "overlay"]]
            .iter()
            .any(|table| storage.text(&[table, &["skip_mount_home"][..]].concat()) == Some("true"));
    if is_set || !draft.host().list(root).ok()?.iter().any(|entry| entry.name == "overlay") {
        return None;
    }
    // Older releases replace the list, and newer ones drop what it repeats.
    options.push(OPTION);
    let text = format!("# Managed by sandbar, for Kata.\n[crio]\nstorage_option = {}\n", Node::texts(options));
    draft.set(file, Some(text.into()));
    Some(root.join("overlay"))
}
