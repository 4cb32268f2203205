//! Lays out a host as an earlier release left it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::Machine;

/// All of a [`Machine`] but its files.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedMachine {
    boots: u32,
    starts: u32,
    served: Option<BTreeSet<String>>,
    sandboxes: Vec<String>,
    guard_runs: bool,
    rebooting: bool,
    booted: BTreeSet<String>,
    staged: Option<BTreeSet<String>>,
    overlay: Vec<PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum RecordedFile {
    Link { link: PathBuf },
    File { mode: u32, content: String, modified: Option<u64> },
    Directory { mode: u32 },
}

impl Machine {
    pub fn restore(&self, recorded: RecordedMachine, files: &BTreeMap<String, RecordedFile>) -> io::Result<()> {
        fs::remove_dir_all(self.dir.path())?;
        fs::create_dir(self.dir.path())?;
        for (path, file) in files {
            file.create(&self.dir.path().join(path.trim_start_matches('/')))?;
        }
        let mut state = self.state();
        (state.boots, state.starts, state.served) = (recorded.boots, recorded.starts, recorded.served);
        (state.guard_runs, state.rebooting) = (recorded.guard_runs, recorded.rebooting);
        (state.os.booted, state.os.staged, state.os.overlay) = (recorded.booted, recorded.staged, recorded.overlay);
        drop(state);
        self.list_sandboxes(&recorded.sandboxes.iter().map(String::as_str).collect::<Vec<_>>());
        // That release gave a version to new sandboxes before it probed it.
        let active = self.active("runsc");
        let versions = self.root.names(Path::new("/var/lib/sandbar/versions")).unwrap_or_default();
        let known = versions.iter().map(|version| Path::new("/var/lib/sandbar/versions").join(version).join("runsc"));
        self.state().proven.extend(known.chain(active));
        Ok(())
    }

    pub fn boots(&self) -> u32 {
        self.state().boots
    }

    pub fn sandbox_count(&self) -> usize {
        self.state().sandboxes.len()
    }
}

impl RecordedFile {
    fn create(&self, path: &Path) -> io::Result<()> {
        let mode = match self {
            Self::Link { link } => return symlink(link, path),
            Self::Directory { mode } => fs::create_dir(path).map(|()| mode)?,
            Self::File { mode, content, modified } => {
                fs::write(path, content)?;
                if let Some(seconds) = modified {
                    File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(*seconds))?;
                }
                mode
            }
        };
        fs::set_permissions(path, Permissions::from_mode(*mode))
    }
}
