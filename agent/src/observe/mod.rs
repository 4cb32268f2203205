//! One look at the host. It changes nothing.

mod diff;
mod eligibility;
mod garbage;
mod hardware;
mod loaded;
mod needs;
mod origins;
mod runtime;
mod watched;

use std::path::Path;
use std::sync::Arc;

pub use diff::Background;
pub use runtime::RuntimeFinder;
use sandbar_api::{KVM, SandboxNodeSpec, Target};
pub use watched::watched;

use crate::host::{Host, Store};
use crate::install::{guard, launcher, reboot_request};
use crate::model::{Garbage, HostDiff, Observed, Settings};

pub fn observe(
    host: Host,
    settings: &Settings,
    finder: &mut RuntimeFinder,
    store: &Store,
    spec: Option<&SandboxNodeSpec>,
    background: &Background,
) -> Observed {
    let state = store.state();
    let runtime = finder.look(host, settings, state.change.as_ref());
    let (planning, unaudited) = (finder.planner.over(host.root), Vec::new());
    let mut comparison =
        diff::Comparison { host, state, runtime: &runtime, background, planning, unaudited, others: None };
    let mut needs = needs::Needs::new(host, &runtime, &mut finder.answers);
    let next = spec.and_then(|spec| spec.next.as_ref()).map(|next| needs.narrow(next, state));
    let desired = spec.and_then(|spec| spec.desired.as_ref()).map(|desired| needs.narrow(&desired.target(), state));
    let omitted = next.as_ref().or(desired.as_ref()).map(|(_, lacks)| lacks.clone()).unwrap_or_default();
    // The spec's copy of a version comes first, since its download addresses are the newest.
    let mut diffs: Vec<Arc<HostDiff>> = Vec::new();
    let mut diff = |target: &Target| {
        let known = diffs.iter().find(|it| it.version() == target.config_version).cloned();
        known.unwrap_or_else(|| diffs.push_mut(Arc::new(comparison.with(target, needs.lacks(target)))).clone())
    };
    let [next, desired] = [next, desired].map(|it| it.map(|(target, _)| diff(&target)));
    let change = state.change.as_ref().map(|change| diff(&change.target));
    let last_good = diff(&state.last_good_target());
    let (recheck, diff::Comparison { unaudited, others, .. }) = (needs.recheck, comparison);

    let restart_harms_pods = if state.change.iter().any(|it| it.progress.restart.outdated().is_some())
        || diffs.iter().any(|diff| diff.needs_restart())
    {
        let with_shim = last_good.handlers().filter(|(_, it)| it.oci_runtime.is_none()).map(|(_, it)| it.name.clone());
        finder.restart_harms_pods(host, &runtime, &with_shim.collect())
    } else {
        Ok(false)
    };
    let stored = state.last_good.as_ref().and_then(|installed| installed.loaded_config.as_ref());
    let pending_edit = (runtime.cri.as_ref().ok().zip(others))
        .and_then(|(cri, others)| finder.configs.pending_edit(host.root, cri, others, stored));
    let sandboxes = runtime.cri.as_ref().map_or(&[][..], |cri| &cri.sandboxes);
    let mut observed = Observed {
        origins: origins::find(host, state, &last_good, sandboxes),
        orphan: (state.last_good.is_none() && state.change.is_none()).then(|| served_target(host, spec)).flatten(),
        facts: host.facts.clone(),
        install_dir: host.layout.dir.clone(),
        kvm: host.system.open_device(Path::new(KVM)).is_ok(),
        unaudited,
        runtime,
        restart_harms_pods,
        loaded_config: finder.configs.loaded.clone(),
        pending_edit,
        last_good,
        change,
        desired,
        next,
        omitted,
        recheck,
        pods: None,
        is_only_node: false,
        guard_present: guard::is_present(host),
        reboot_requested: reboot_request::requester(host.root),
        garbage: Garbage::default(),
    };
    // Without a spec, what is staged may be for a version that we have not heard of again yet.
    if spec.is_some() && state.change.is_none() {
        observed.garbage = garbage::find(host, store, &observed, background);
    }
    observed
}

/// What new sandboxes get, by the host alone. An older agent left no record of it, but its spec may still name it.
pub fn served_target(host: Host, spec: Option<&SandboxNodeSpec>) -> Option<Target> {
    let version = launcher::active_version(host)?;
    let desired = || Some(spec?.desired.as_ref()?.target());
    launcher::target_of(host.root, &host.layout.version(&version))
        .or_else(desired)
        .filter(|it| it.config_version == version)
}
