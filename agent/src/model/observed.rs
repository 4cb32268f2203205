//! What one look at the host shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{HostFacts, PodName, Target};
use sandbar_runtime_config::Runtime;

use super::{Error, HostDiff, LoadedConfig, PodView, Resolved, Result};

#[derive(Clone, Debug)]
pub struct Observed {
    pub facts: Facts,
    pub install_dir: PathBuf,
    pub kvm: bool,
    pub runtime: ObservedRuntime,
    /// Only worked out when some target needs a restart.
    pub restart_harms_pods: Result<bool>,
    /// If it is known what the running container runtime has loaded.
    pub loaded_config: Option<LoadedConfig>,
    pub pending_edit: Option<PendingEdit>,
    pub last_good: Arc<HostDiff>,
    /// Of the change under way, `spec.desired` and `spec.next`.
    pub change: Option<Arc<HostDiff>>,
    pub desired: Option<Arc<HostDiff>>,
    pub next: Option<Arc<HostDiff>>,
    /// The handlers of `spec.next`, or else of `spec.desired`, that the host cannot run.
    pub omitted: BTreeMap<String, Error>,
    /// When to look at the handlers' needs again, since no event tells of hardware or of a service's death.
    pub recheck: Option<Duration>,
    /// What new sandboxes get, if the state file knows of nothing.
    pub orphan: Option<Target>,
    /// Of each running sandbox on a handler of ours, by its id.
    pub origins: BTreeMap<String, Origin>,
    /// The payloads that were too large to compare in full.
    pub unaudited: Vec<PathBuf>,
    /// The pods that are bound to the node, listed only while a decision depends on them.
    pub pods: Option<Result<Vec<PodView>>>,
    /// Asked only where one of those has no controller. Such a node is never drained.
    pub is_only_node: bool,
    pub guard_present: bool,
    pub reboot_requested: Option<Requester>,
    pub garbage: Garbage,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub os: String,
    pub os_version: String,
    pub kernel: String,
    /// As Kubernetes names it.
    pub architecture: String,
    pub boot_id: String,
    pub cpu_flags: BTreeSet<String>,
    /// On OpenShift, the image with the packages that fit the node's OS.
    pub extensions_image: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ObservedRuntime {
    pub runtime: Option<Runtime>,
    pub version: Option<String>,
    /// Without our own probe pods.
    pub cri: Result<CriStatus>,
}

/// What the live container runtime says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CriStatus {
    pub name: String,
    pub version: String,
    /// Differs after each start of the runtime.
    pub invocation: String,
    pub started: Option<Timestamp>,
    /// `None` from a runtime that cannot tell, such as CRI-O before 1.30.
    pub handlers: Option<BTreeSet<String>>,
    pub sandboxes: Vec<Sandbox>,
}

/// What someone else has saved since the container runtime started, and a restart would load.
#[derive(Clone, Debug, Default)]
pub struct PendingEdit {
    /// None if one was deleted.
    pub files: Vec<PathBuf>,
    /// Why the runtime would serve no CRI with it.
    pub fatal: Option<Error>,
}

/// A running pod sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sandbox {
    /// The container runtime's name for it.
    pub id: String,
    pub pod: PodName,
    pub uid: String,
    pub created: Timestamp,
    /// Empty for the default one.
    pub handler: String,
}

/// The version that a sandbox began on.
#[derive(Clone, Debug)]
pub struct Origin {
    pub version: String,
    /// `None` for one that an older agent made, and left no record of.
    pub resolved: Option<Arc<Resolved>>,
    /// It started before that version's programs were in place, and so runs older ones.
    pub is_older: bool,
}

/// Who has left the file that asks kured, or a person, for a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requester {
    Us,
    Other,
}

/// What is ours on the host and no longer needed. Removing it may show more, such as a directory that is then empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Garbage {
    /// Their directories. What they have stored stays, since containerd's database refers to it.
    pub snapshotters: Vec<PathBuf>,
    pub paths: Vec<PathBuf>,
    /// Paths beside which a write was cut short.
    pub temporaries: Vec<PathBuf>,
    pub empty_dirs: Vec<PathBuf>,
    /// Entries of the state's `created` that are gone, or that others have come to use.
    pub forgotten: Vec<PathBuf>,
    pub forgotten_packages: Vec<String>,
    pub state_file: bool,
    /// A payload is no longer wanted, but a program still runs from it.
    pub lingers: bool,
}

impl Observed {
    pub fn diffs(&self) -> impl Iterator<Item = &Arc<HostDiff>> {
        [&self.change, &self.desired, &self.next].into_iter().flatten().chain([&self.last_good])
    }

    pub fn cri(&self) -> Option<&CriStatus> {
        self.runtime.cri.as_ref().ok()
    }

    /// The loaded config, if the files still say the same.
    pub fn config_in_effect(&self) -> Option<&LoadedConfig> {
        self.loaded_config.as_ref().filter(|_| self.pending_edit.is_none())
    }

    pub fn invocation(&self) -> Option<String> {
        self.cri().map(|cri| cri.invocation.clone())
    }

    pub fn sandboxes(&self) -> &[Sandbox] {
        self.cri().map_or(&[], |cri| &cri.sandboxes)
    }

    pub fn sandboxes_on<'a>(&'a self, handlers: &BTreeSet<String>) -> Vec<&'a Sandbox> {
        self.sandboxes().iter().filter(|it| handlers.contains(&it.handler)).collect()
    }

    /// What a proof holds for. Hosts store it, so other words would probe every node again.
    pub fn fingerprint(&self) -> Option<String> {
        let (Facts { os_version, kernel, .. }, CriStatus { name, version, .. }) = (&self.facts, self.cri()?);
        Some(format!("OS {os_version}, kernel {kernel}, {name} {version}"))
    }

    /// A container runtime that is down keeps the version that it was last seen with.
    pub fn host_facts(&self, last: Option<&HostFacts>) -> HostFacts {
        let answering = self.cri().map(|cri| format!("{} {}", cri.name, cri.version));
        HostFacts {
            os: self.facts.os.clone(),
            os_version: self.facts.os_version.clone(),
            kernel: self.facts.kernel.clone(),
            architecture: self.facts.architecture.clone(),
            container_runtime: answering.or_else(|| last?.container_runtime.clone()),
            runtime_config: self.runtime.runtime.as_ref().map(|runtime| runtime.config.display().to_string()),
            kvm: self.kvm,
        }
    }
}

impl Origin {
    /// Stands for a version or a release that cannot be told.
    pub const UNKNOWN: &str = "unknown";

    /// What the sandbox runs, if that is known.
    pub fn target(&self) -> Option<&Target> {
        self.resolved.as_ref().filter(|_| !self.is_older).map(|resolved| &resolved.target)
    }
}

impl Garbage {
    pub fn is_empty(&self) -> bool {
        *self == Self { lingers: self.lingers, ..Self::default() }
    }
}

impl fmt::Display for Garbage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.snapshotters.iter().chain(&self.paths).chain(&self.temporaries).chain(&self.empty_dirs).next() {
            Some(path) => write!(f, "{} is no longer used", path.display()),
            None => f.write_str("the state file is out of date"),
        }
    }
}
