//! What to change in a runtime's files, and what was learned from them.

use std::path::PathBuf;

use super::error::Error;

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
    /// A directory that the running runtime has made a private mount, and that the handlers need shared.
    pub shared_mount: Option<PathBuf>,
    /// What the wanted snapshotters change for every pod, each as a line of TOML.
    pub node_wide: Vec<String>,
    pub others: OthersConfig,
}

/// The configuration without ours, which a restart loads as well.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OthersConfig {
    /// Equal for configurations that differ only in comments, spelling and order. It holds secrets.
    pub meaning: String,
    pub files: Vec<PathBuf>,
    /// A mistake with which the runtime would start, but serve no CRI.
    pub fatal: Option<Error>,
}
