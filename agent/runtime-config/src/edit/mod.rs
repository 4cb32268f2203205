//! Puts handlers into files and takes them out again, leaving every other byte alone.
//!
//! A plan first takes out all that is ours (`strip`) and then adds what is wanted (`add`), so it needs no memory but
//! the comments below. Hosts keep those across upgrades: never change one.

mod add;
mod lists;
mod strip;

use std::path::{Path, PathBuf};

pub(crate) use add::{Registration, add_import};
pub(crate) use strip::{is_marker, strip_all, strip_imports};

use crate::draft::Draft;
use crate::files::file_name;
use crate::plan::Wanted;
use crate::refusal::Refusal;
use crate::toml::{Node, Table, scan};

const BEGIN: &str = "# BEGIN sandbar: edits up to END are undone";
const END: &str = "# END sandbar";
/// After `BEGIN`: there was no such file.
const NEW_FILE: &str = " [new file]";
/// After `BEGIN`: the line before had no line ending.
const NEW_LINE: &str = " [new line]";
/// Before a handler's name, so that it stays ours when its `runtime_path` is damaged.
const HANDLER: &str = "# sandbar: handler ";
const BUILT_IN_RUNC: &str = "# sandbar: the built-in runc, which naming any other handler would drop";
const NEW_IMPORTS: &str = " # sandbar: added this line";

/// In the name of every drop-in of ours.
pub(crate) const DROP_IN_STEM: &str = "sandbar-handlers";
/// What a k3s template must say to keep k3s's own configuration.
pub(crate) const BASE_TEMPLATE: &str = "{{ template \"base\" . }}";
/// Where containerd 2 wants a handler's snapshotter once more, for pulling images.
pub(crate) const PLATFORMS: [&str; 3] = ["plugins", "io.containerd.cri.v1.images", "runtime_platforms"];

/// The paths of the tables under which a runtime's files may define handlers.
pub(crate) type HandlerTables = &'static [&'static [&'static str]];

pub(crate) fn is_own_drop_in(path: &Path) -> bool {
    file_name(path).contains(DROP_IN_STEM)
}

/// containerd 1's own default, whole, so that `containerd config dump` shows no difference.
pub(crate) fn built_in_runc() -> Table {
    let mut runc = Table::default();
    runc.set(&["runtime_type"], "io.containerd.runc.v2");
    runc.set(&["sandbox_mode"], "podsandbox");
    for key in ["BinaryName", "CriuImagePath", "CriuPath", "CriuWorkPath", "Root", "ShimCgroup"] {
        runc.set(&["options", key], "");
    }
    for key in ["IoGid", "IoUid"] {
        runc.set(&["options", key], Node::Integer(0));
    }
    for key in ["NoNewKeyring", "NoPivotRoot", "SystemdCgroup"] {
        runc.set(&["options", key], false);
    }
    runc
}

/// Refuses if files that hold nothing of ours any more still define a wanted handler.
pub(crate) fn check_conflicts(
    stripped: &Draft,
    paths: &[PathBuf],
    tables: HandlerTables,
    wanted: &Wanted,
) -> Result<(), Refusal> {
    for path in paths.iter().filter(|path| !wanted.shipped_files.contains(path)) {
        for statement in scan(&stripped.peek(path).unwrap_or_default()) {
            let tree = statement.tree();
            let mut defined = tables.iter().flat_map(|table| tree.keys(table));
            if let Some(name) = defined.find(|name| wanted.has(name)) {
                return Err(Refusal::conflict(path, Some(statement.line), name));
            }
        }
    }
    Ok(())
}

/// The line on which the file first defines the key.
pub(crate) fn line_of(files: &Draft, path: &Path, key: &[&str]) -> Option<usize> {
    scan(&files.peek(path)?).iter().find(|statement| statement.tree().get(key).is_some()).map(|found| found.line)
}
