//! The handlers to register.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::files::clean;
use super::snapshotter::Snapshotter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShimKind {
    Kata,
    GVisor,
    Custom,
    /// No shim, but a program that takes the commands of runc.
    Oci,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Handler {
    pub name: String,
    pub kind: ShimKind,
    /// containerd's `runtime_type`.
    pub runtime_type: String,
    /// Below [`Wanted::own_dir`], and the same for every version of the payload.
    pub shim: PathBuf,
    pub config: Option<PathBuf>,
    pub pod_annotations: Vec<String>,
    /// For a shim that reads no file: TOML texts to lay over each other, and under `options`.
    pub inline_config: Vec<String>,
    pub options: BTreeMap<String, serde_json::Value>,
    /// As containerd calls it.
    pub snapshotter: Option<String>,
    /// If it is ours to set up.
    pub own_snapshotter: Option<Snapshotter>,
    pub guest_pull: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Wanted<'a> {
    /// With none, everything of ours is removed.
    pub handlers: &'a [Handler],
    /// The link to the version in use. A handler is ours if its shim goes through it.
    pub own_dir: &'a Path,
    /// Files of our own package: a handler that one of them defines is no conflict.
    pub shipped_files: &'a [PathBuf],
    /// The runtime's version, as the CRI reports it.
    pub version: &'a str,
}

impl Wanted<'_> {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.handlers.iter().any(|handler| handler.name == name)
    }

    pub(crate) fn has_kind(&self, kind: ShimKind) -> bool {
        self.handlers.iter().any(|handler| handler.kind == kind)
    }

    pub(crate) fn check(&self) -> Result<()> {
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
            return Err(Error::InvalidConfig(format!("handler {name}: {cause}")));
        }
        Ok(())
    }
}
