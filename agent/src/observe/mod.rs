//! One look at the host. It changes nothing.

mod eligibility;
mod litter;
mod runtime;
mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use litter::Litter;
pub use runtime::{RuntimeFinder, RuntimeSeen};
use sandbar_api::{HostFacts, SandboxNodeSpec, Target};
pub use survey::{Survey, link_to, plan};

use crate::host::{Cri, Facts, Host};
use crate::install::modules;
use crate::layout::STATE_FILE;
use crate::problem::Result;
use crate::settings::Settings;
use crate::store::Store;
use crate::{guard, sentinel};

pub struct Seen {
    pub facts: Facts,
    pub install_dir: PathBuf,
    pub kvm: bool,
    pub runtime: RuntimeSeen,
    /// Only worked out when some target needs a restart.
    pub restart_harms_pods: Result<bool>,
    /// The last good state, the change under way, `spec.desired` and `spec.next`.
    pub good: Rc<Survey>,
    pub change: Option<Rc<Survey>>,
    pub desired: Option<Rc<Survey>>,
    pub next: Option<Rc<Survey>>,
    pub guard_present: bool,
    pub reboot_requested: Option<sentinel::Requester>,
    pub litter: Litter,
}

pub fn observe(
    host: Host,
    settings: &Settings,
    finder: &mut RuntimeFinder,
    store: &Store,
    spec: Option<&SandboxNodeSpec>,
) -> Seen {
    let record = store.record();
    let runtime = finder.look(host, settings, record.change.as_ref());
    // The spec's copy of a version comes first, since its download addresses are the newest.
    let mut surveys: Vec<Rc<Survey>> = Vec::new();
    let mut survey = |target: &Target| {
        surveys.iter().find(|it| it.version() == target.config_version).cloned().unwrap_or_else(|| {
            let survey = Rc::new(Survey::take(host, record, &runtime, target));
            surveys.push(survey.clone());
            survey
        })
    };
    let next = spec.and_then(|spec| spec.next.as_ref()).map(&mut survey);
    let desired = spec.and_then(|spec| spec.desired.as_ref()).map(|desired| survey(&desired.target()));
    let change = record.change.as_ref().map(|change| survey(&change.target));
    let good = survey(&record.good_target());

    let restart_harms_pods = if change.is_some() || surveys.iter().any(|survey| survey.needs_restart()) {
        finder.restart_harms_pods(host, &runtime, &good.target.handler_names())
    } else {
        Ok(false)
    };
    let mut seen = Seen {
        facts: host.facts.clone(),
        install_dir: host.layout.dir.clone(),
        kvm: host.system.open_device(Path::new(eligibility::KVM)).is_ok(),
        runtime,
        restart_harms_pods,
        good,
        change,
        desired,
        next,
        guard_present: guard::unit::is_present(host),
        reboot_requested: sentinel::requester(host.root),
        litter: Litter::default(),
    };
    // Without a spec, what is staged may be for a version that we have not heard of again yet.
    if spec.is_some() && record.change.is_none() {
        seen.litter = Litter::find(host, store, &seen);
    }
    seen
}

impl Seen {
    pub fn surveys(&self) -> impl Iterator<Item = &Rc<Survey>> {
        [&self.change, &self.desired, &self.next].into_iter().flatten().chain([&self.good])
    }

    pub fn cri(&self) -> Option<&Cri> {
        self.runtime.cri.as_ref().ok()
    }

    /// The pods whose sandboxes run on any of `handlers`, sorted.
    pub fn pods_on(&self, handlers: &BTreeSet<String>) -> Vec<String> {
        let sandboxes = self.cri().into_iter().flat_map(|cri| &cri.sandboxes);
        let pods = sandboxes.filter(|it| handlers.contains(&it.handler)).map(|it| it.pod.clone());
        Vec::from_iter(pods.collect::<BTreeSet<_>>())
    }

    /// What a verification holds for.
    pub fn fingerprint(&self) -> Option<String> {
        let (Facts { os_version, kernel, .. }, Cri { name, version, .. }) = (&self.facts, self.cri()?);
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

    /// The files and directories whose change calls for another look.
    pub fn watched(&self, host: Host) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::from([PathBuf::from(STATE_FILE)]);
        paths.extend(self.runtime.runtime.iter().flat_map(|runtime| [runtime.socket.clone(), runtime.config.clone()]));
        paths.extend(self.surveys().flat_map(|survey| survey.plan.watch.clone()));
        if self.good.target.is_enabled() {
            paths.extend([host.layout.current(), modules::FILE.into()]);
            let payloads = self.good.parts.iter().filter_map(|part| Some(part.payload.as_ref()?.dir.clone()));
            add_trees(host, payloads.chain([host.layout.version(self.good.version())]).collect(), &mut paths);
        }
        paths
    }
}

/// Adds each directory of these trees, and what their links point to. inotify watches are a shared resource,
/// so the depths of a huge tree are left to the periodic look.
fn add_trees(host: Host, mut dirs: Vec<PathBuf>, paths: &mut BTreeSet<PathBuf>) {
    const MOST_DIRS: usize = 256;
    let mut index = 0;
    while let Some(dir) = dirs.get(index).filter(|_| index < MOST_DIRS).cloned() {
        for path in host.root.names(&dir).unwrap_or_default().into_iter().map(|name| dir.join(name)) {
            if host.root.is_dir(&path) {
                dirs.push(path);
            } else if dir.starts_with(host.layout.versions()) {
                paths.extend(host.root.link_target(&path));
            }
        }
        paths.insert(dir);
        index += 1;
    }
}
