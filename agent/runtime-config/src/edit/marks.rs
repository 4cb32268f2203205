//! What tells ours from others' in a file. Hosts keep these across upgrades: never change one.

use std::path::Path;

use crate::toml::{Node, Table};
use crate::types::file_name;

pub(super) const BEGIN: &str = "# BEGIN sandbar: edits up to END are undone";
pub(super) const END: &str = "# END sandbar";
/// After `BEGIN`: there was no such file.
pub(super) const NEW_FILE: &str = " [new file]";
/// After `BEGIN`: the line before had no line ending.
pub(super) const NEW_LINE: &str = " [new line]";
/// Before a handler's name, so that it stays ours when its `runtime_path` is damaged.
pub(super) const HANDLER: &str = "# sandbar: handler ";
pub(super) const BUILT_IN_RUNC: &str = "# sandbar: the built-in runc, which naming any other handler would drop";
pub(super) const NEW_IMPORTS: &str = " # sandbar: added this line";
/// Ends a line that sets one key, or begins its table.
pub(super) const SETTING: &str = " # sandbar: for a snapshotter";
/// The same, before the quoted statement that stood there.
pub(super) const SETTING_REPLACED: &str = " # sandbar: for a snapshotter, in place of ";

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

pub(crate) fn is_marker(comment: &str) -> bool {
    comment.starts_with(BEGIN) || comment.starts_with(HANDLER) || comment == END || comment == BUILT_IN_RUNC
}
