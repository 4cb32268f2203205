//! What every runtime's module takes and gives.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::edit::Draft;
use crate::types::{Flavor, Process, Runtime};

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

/// What a runtime learns while it makes its changes to the draft.
pub(crate) struct Findings {
    pub registered: BTreeSet<String>,
    pub systemd_cgroup: bool,
}

/// Reads YAML or JSON as leniently as Kubernetes does, where the last of two equal keys wins.
pub(crate) fn yaml<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let text = String::from_utf8_lossy(bytes);
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options).ok()
}
