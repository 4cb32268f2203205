//! The edits that leave exactly the wanted handlers registered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::draft::Draft;
use crate::edit::is_own_drop_in;
use crate::files::{Files, clean};
use crate::refusal::Refusal;
use crate::runtime::Runtime;
use crate::runtimes;
use crate::shim::ShimKind;
use crate::toml::meaning;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handler {
    pub name: String,
    pub kind: ShimKind,
    /// containerd's `runtime_type`.
    pub runtime_type: String,
    /// Below [`Wanted::own_dir`], and the same for every version of the payload.
    pub shim: PathBuf,
    pub config: Option<PathBuf>,
    pub pod_annotations: Vec<String>,
    pub snapshotter: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// With none, everything of ours is removed.
    pub handlers: &'a [Handler],
    /// A handler whose shim is below this directory is ours.
    pub own_dir: &'a Path,
    /// Files of our own package: a handler that one of them defines is no conflict.
    pub shipped_files: &'a [PathBuf],
    /// The runtime's version, as the CRI reports it.
    pub version: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Its directory may be missing.
    pub path: PathBuf,
    /// `None` deletes the file.
    pub content: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In an order that leaves a configuration that loads after each one.
    pub edits: Vec<Edit>,
    /// The names of our handlers that the files define before the edits, sorted.
    pub registered: Vec<String>,
    /// The files and directories whose change could alter the plan. Some may be missing.
    pub watch: Vec<PathBuf>,
    /// Whether the default runtime uses the systemd cgroup driver.
    pub systemd_cgroup: bool,
}

/// What a runtime learns while it makes its changes to the draft.
pub(crate) struct Findings {
    pub registered: BTreeSet<String>,
    pub systemd_cgroup: bool,
}

pub fn plan(runtime: &Runtime, files: &dyn Files, wanted: &Wanted) -> Result<Plan, Refusal> {
    wanted.check()?;
    let mut draft = Draft::new(files);
    let Findings { registered, systemd_cgroup } = runtimes::change(runtime, &mut draft, wanted)?;

    let mut edits = Vec::new();
    for (path, content) in draft.changes() {
        let same = match (&draft.original(path)?, content) {
            // A restart is too high a price for the place of a block or the spelling of a value.
            (Some(old), Some(new)) if !wanted.handlers.is_empty() => meaning(old) == meaning(new),
            (old, new) => old == new,
        };
        if !same {
            edits.push(Edit { path: path.clone(), content: content.clone() });
        }
    }
    // An edit is followed by a restart, which would run as root whatever these files name.
    for path in draft.paths_seen().iter().filter(|_| !edits.is_empty()) {
        files.check_trusted(path).map_err(|cause| Refusal::unsafe_config(path, None, cause))?;
    }
    // A drop-in comes before the import that names it, and goes after it.
    edits.sort_by_key(|edit| (edit.content.is_none(), !is_own_drop_in(&edit.path)));
    Ok(Plan { edits, registered: registered.into_iter().collect(), watch: draft.paths_seen(), systemd_cgroup })
}

impl Wanted<'_> {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.handlers.iter().any(|handler| handler.name == name)
    }

    fn check(&self) -> Result<(), Refusal> {
        let mut seen = BTreeSet::new();
        for Handler { name, shim, config, .. } in self.handlers {
            // containerd 1 reads no escapes in a table's name.
            let cause = if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                "no RuntimeClass can name it; use lowercase letters, digits and dashes"
            } else if !seen.insert(name) {
                "it is wanted twice; give one of the two another name"
            } else if !shim.is_absolute() || !clean(shim).starts_with(self.own_dir) {
                "its shim is outside the install directory, so it could not be told from others' handlers"
            } else if config.iter().chain([shim]).any(|path| path.to_str().is_none()) {
                "its paths are not UTF-8; choose another install directory"
            } else {
                continue;
            };
            return Err(Refusal::invalid(format_args!("handler {name}: {cause}")));
        }
        Ok(())
    }
}
