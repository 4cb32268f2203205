//! The edits that leave exactly the wanted handlers registered.

use std::path::PathBuf;

use crate::edit::{Draft, is_own_drop_in};
use crate::runtimes::{self, Findings};
use crate::toml::meaning;
use crate::types::{Error, Files, Result, Runtime, Wanted};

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

pub fn plan(runtime: &Runtime, files: &dyn Files, wanted: &Wanted) -> Result<Plan> {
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
        files.check_trusted(path).map_err(|cause| Error::unsafe_config(path, None, cause))?;
    }
    // A drop-in comes before the import that names it, and goes after it.
    edits.sort_by_key(|edit| (edit.content.is_none(), !is_own_drop_in(&edit.path)));
    Ok(Plan { edits, registered: registered.into_iter().collect(), watch: draft.paths_seen(), systemd_cgroup })
}
