//! The runtime's systemd unit, and the one drop-in that we may give it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::edit::Draft;

/// The first wins.
const DIRS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

/// Where our drop-in for a unit lies, if it has one. systemd must be reloaded once that comes, changes or goes.
pub fn unit_drop_in(unit: &str) -> PathBuf {
    Path::new(DIRS[0]).join(format!("{unit}.d/90-sandbar.conf"))
}

pub(super) fn drop_in_text(purpose: &str, settings: &str) -> Vec<u8> {
    format!("# Managed by sandbar: {purpose}.\n[Service]\n{settings}\n").into()
}

/// The unit's command as others wrote it, with its variables and quotes.
pub(super) fn exec_start(files: &Draft, unit: &str) -> Option<String> {
    let dirs = DIRS.map(Path::new);
    let drop_ins = dirs.iter().rev().flat_map(|dir| files.walk(&dir.join(format!("{unit}.d"))).unwrap_or_default());
    let drop_ins: BTreeMap<_, _> = drop_ins
        .filter(|path| path.extension().is_some_and(|end| end == "conf") && *path != unit_drop_in(unit))
        .map(|path| (path.file_name().map(ToOwned::to_owned), path))
        .collect();
    let main = dirs.iter().find_map(|dir| files.peek(&dir.join(unit)));
    drop_ins.values().rev().filter_map(|path| files.peek(path)).chain(main).find_map(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])).collect();
        let joined = lines.join("\n").replace("\\\n", " ");
        let mut settings = joined.lines().rev().filter_map(|line| line.split_once('='));
        settings.find(|(key, _)| key.trim() == "ExecStart").map(|(_, command)| command.trim().to_owned())
    })
}

/// The path, if none of its characters means anything to systemd or to a shell.
pub(super) fn plain(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)))
}
