//! Where sandbar keeps things on a host. Released hosts depend on these paths.

use std::path::{Path, PathBuf};

use super::{InstallMethod, Settings, State};

pub const STATE_DIR: &str = "/var/lib/sandbar";
pub const STATE_FILE: &str = "/var/lib/sandbar/state.json";
pub const LOCK_FILE: &str = "/run/sandbar.lock";
/// Disk space that is given up when a disable or a rollback finds none.
pub const RESERVE_FILE: &str = "/var/lib/sandbar/reserve";
pub const RUN_DIR: &str = "/run/sandbar";
/// A link to its version for each sandbox, by id, and for the probe pod, by namespace and name.
pub const PINS_DIR: &str = "/run/sandbar/sandboxes";
pub const PROBES_DIR: &str = "/run/sandbar/probes";
/// Likewise for each container of a plain OCI runtime, which is called with no more than its id.
pub const CONTAINERS_DIR: &str = "/run/sandbar/containers";
pub const MODULES_FILE: &str = "/etc/modules-load.d/sandbar.conf";
/// Ends the name of a payload that is not whole yet.
pub(super) const PARTIAL: &str = "partial";
/// Ends the name of the directory with what has arrived of such a payload.
pub(super) const DOWNLOADS: &str = "downloads";

/// The install directory, which must allow programs. It is [`STATE_DIR`] unless configured.
#[derive(Clone, Debug)]
pub struct Layout {
    pub dir: PathBuf,
}

/// An entry of [`Layout::payloads`] that is ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadEntry {
    Whole(InstallMethod),
    Partial,
}

impl Layout {
    pub fn of(state: &State, settings: &Settings) -> Self {
        Self { dir: state.install_dir.as_ref().unwrap_or(&settings.install_dir).clone() }
    }

    /// Unpacked downloads, by content, shared between versions.
    pub fn payloads(&self) -> PathBuf {
        self.dir.join("payloads")
    }

    pub fn payload(&self, method: InstallMethod, id: &str) -> PathBuf {
        let shape = match method {
            InstallMethod::Archive | InstallMethod::Preinstalled => "tree",
            InstallMethod::Sysext => "sysext",
            InstallMethod::RpmOstree => "rpms",
        };
        self.payloads().join(format!("{shape}-{id}"))
    }

    pub fn payload_entry(&self, path: &Path) -> Option<PayloadEntry> {
        let name = path.file_name()?.to_str()?;
        if name.rsplit_once('.').is_some_and(|(_, end)| end == PARTIAL || end == DOWNLOADS) {
            return Some(PayloadEntry::Partial);
        }
        let id = name.rsplit('-').next().filter(|id| is_hash(id, 16))?;
        InstallMethod::ALL.into_iter().find(|method| self.payload(*method, id) == path).map(PayloadEntry::Whole)
    }

    /// For each `configVersion`, a directory for each handler with its shim link and its config.
    pub fn versions(&self) -> PathBuf {
        self.dir.join("versions")
    }

    pub fn version(&self, config_version: &str) -> PathBuf {
        self.versions().join(config_version)
    }

    /// The `configVersion` whose directory this is.
    pub fn version_at<'a>(&self, path: &'a Path) -> Option<&'a str> {
        let is_version =
            |name: &str| name.split('-').zip([10, 6, 0]).all(|(part, digits)| digits > 0 && is_hash(part, digits));
        path.file_name()?.to_str().filter(|name| is_version(name) && self.version(name) == self.dir.join(path))
    }

    /// The target that a version's directory was made from.
    pub fn record(version_dir: &Path) -> PathBuf {
        version_dir.with_extension("json")
    }

    /// A directory for each snapshotter that has files.
    pub fn snapshotters(&self) -> PathBuf {
        self.dir.join("snapshotters")
    }

    /// A link to the version that new sandboxes get.
    pub fn active(&self) -> PathBuf {
        self.dir.join("active")
    }

    /// For each handler, the paths that are registered.
    pub fn launch(&self) -> PathBuf {
        self.dir.join("launch")
    }

    /// A link to a handler's directory in some version.
    pub fn pinned(&self, handler: &str) -> PathBuf {
        self.launch().join(handler).join("pinned")
    }

    /// The same path below a container's bundle, where it leads to that container's version.
    pub fn pinned_in(&self, bundle: &Path, handler: &str) -> PathBuf {
        bundle.iter().chain(self.pinned(handler).iter().skip(1)).collect()
    }

    pub fn launcher_program(&self) -> PathBuf {
        self.launch().join(".launcher")
    }

    pub fn launcher_stamp(&self) -> PathBuf {
        self.launch().join(".stamp")
    }

    /// A link to [`Self::launch`]. Every path that the container runtime knows goes through it.
    pub fn current(&self) -> PathBuf {
        self.dir.join("current")
    }

    pub fn guard_program(&self) -> PathBuf {
        self.dir.join("sandbar-guard")
    }
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
