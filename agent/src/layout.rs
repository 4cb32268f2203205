//! Where sandbar keeps things on a host. Released hosts depend on these paths.

use std::path::{Path, PathBuf};

pub const STATE_DIR: &str = "/var/lib/sandbar";
pub const STATE_FILE: &str = "/var/lib/sandbar/state.json";
pub const LOCK_FILE: &str = "/run/sandbar.lock";

/// The install directory, which must allow programs. It is [`STATE_DIR`] unless configured.
#[derive(Clone, Debug)]
pub struct Layout {
    pub dir: PathBuf,
}

impl Layout {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned() }
    }

    /// Unpacked downloads, by content, shared between versions.
    pub fn payloads(&self) -> PathBuf {
        self.dir.join("payloads")
    }

    pub fn payload(&self, id: &str) -> PathBuf {
        self.payloads().join(id)
    }

    /// For each `configVersion`, a directory for each handler with its shim link and its config.
    pub fn versions(&self) -> PathBuf {
        self.dir.join("versions")
    }

    pub fn version(&self, config_version: &str) -> PathBuf {
        self.versions().join(config_version)
    }

    /// The link to a version. Every path that the container runtime knows goes through it.
    pub fn current(&self) -> PathBuf {
        self.dir.join("current")
    }

    pub fn guard_program(&self) -> PathBuf {
        self.dir.join("sandbar-guard")
    }
}
