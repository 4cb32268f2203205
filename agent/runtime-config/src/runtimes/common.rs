//! What every runtime's module needs.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::edit::Draft;
use crate::types::{Flavor, Process, Result, Runtime, ShimKind, Wanted};

pub(crate) const ENDPOINT_FLAG: &str = "container-runtime-endpoint";

/// A process that may be a runtime, with what a flavour needs to recognise it.
pub(crate) struct Sighting<'a> {
    pub process: &'a Process,
    pub parent: Option<&'a Process>,
    pub files: &'a Draft<'a>,
}

impl Sighting<'_> {
    /// The unit is empty if there is none.
    pub fn runtime(&self, flavor: Flavor, socket: PathBuf, config: PathBuf) -> Runtime {
        let unit = self.parent.and_then(Process::service).or(self.process.service()).unwrap_or_default();
        Runtime { flavor, unit: unit.into(), socket, config, binary: self.process.exe.clone(), drop_in_dir: None }
    }
}

/// runsc refuses any container with a label, even in permissive mode. `key` is the setting that turns labels on.
pub(super) fn check_unlabelled(draft: &Draft, wanted: &Wanted, paths: &[PathBuf], key: &[&str]) -> Result<()> {
    let has_selinux = || draft.host().read(Path::new("/sys/fs/selinux/enforce")).is_ok_and(|mode| mode.is_some());
    if !wanted.has_kind(ShimKind::GVisor) || !has_selinux() {
        return Ok(());
    }
    let name = key.last().unwrap_or(&"");
    let cause =
        format!("gVisor cannot run while containers get SELinux labels; set {name} to false, and restart the runtime");
    Err(draft.refuse(paths, key, cause))
}

/// Reads YAML or JSON as leniently as Kubernetes does, where the last of two equal keys wins.
pub(crate) fn yaml<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let text = String::from_utf8_lossy(bytes);
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options).ok()
}
