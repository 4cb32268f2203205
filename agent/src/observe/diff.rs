//! Compares the host with one target.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sandbar_api::{Reason, Target};
use sandbar_payload::Integrity;
use sandbar_runtime_config::{OthersConfig, Plan, Planning};

use super::eligibility;
use crate::host::Host;
use crate::install::handlers::{self, NodeTraits};
use crate::install::{self, labels, launcher, modules, payload, snapshotters, tree};
use crate::model::{Difference, Error, HostDiff, ObservedRuntime, Payload, Resolved, Result, State, resolve};

/// What jobs are doing, and what they have found.
#[derive(Default)]
pub struct Background<'a> {
    pub staging: Vec<&'a Payload>,
    pub damaged: BTreeMap<&'a PathBuf, &'a String>,
    pub is_probing: bool,
}

pub(super) struct Comparison<'a> {
    pub host: Host<'a>,
    pub state: &'a State,
    pub runtime: &'a ObservedRuntime,
    pub background: &'a Background<'a>,
    pub planning: Planning<'a>,
    pub unaudited: Vec<PathBuf>,
    /// The same for every target.
    pub others: Option<OthersConfig>,
}

/// The first error counts.
struct Blocker(Option<Error>);

impl Blocker {
    fn or<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.get_or_insert(error)).ok()
    }
}

impl Comparison<'_> {
    pub fn with(&mut self, target: &Target, unmet: BTreeMap<String, Error>) -> HostDiff {
        let (host, resolved) = (self.host, resolve(target, self.host.facts, self.host.layout));
        let (mut blocker, has_modules) = (Blocker(resolved.error.clone()), modules::are_in_place(host, &resolved));
        blocker.or(eligibility::check(host, self.state, &resolved, &unmet));
        let mut plan = self.config_edits(&resolved, &mut blocker);
        self.others = self.others.take().or(plan.as_mut().map(|plan| std::mem::take(&mut plan.others)));
        let (first, files) =
            match resolved.payloads().find_map(|it| Some(Difference::Payload(it.clone(), self.damage(it)?))) {
                Some(unstaged) => {
                    blocker.or(eligibility::check_space(host));
                    (Some(unstaged), None)
                }
                None if resolved.error.is_some() => (None, None),
                None => self.installed_files(&resolved, plan.as_ref(), &mut blocker),
            };
        let has_files = match &first {
            Some(Difference::Os(os)) => os.usable,
            unstaged => unstaged.is_none() && resolved.error.is_none(),
        };
        let runtime = self.runtime.runtime.as_ref().filter(|_| has_files);
        let down = runtime.and_then(|runtime| blocker.or(snapshotters::differences(host, runtime, &resolved)));
        // A snapshotter whose device has gone cannot be repaired.
        let is_needed = |it: &Difference| match it {
            Difference::Snapshotter(_, users) | Difference::NotLoaded(_, users) => {
                users.iter().any(|it| unmet.get(it).is_none_or(Error::is_transient))
            }
            _ => true,
        };

        let (plan, served) =
            (plan.unwrap_or_default(), self.runtime.cri.as_ref().ok().and_then(|it| it.handlers.as_ref()));
        let is_last_good =
            self.state.last_good.as_ref().is_some_and(|it| it.target.config_version == resolved.version());
        let successor = self.state.change.as_ref().filter(|it| it.failure.is_none() && is_last_good);
        let links = launcher::differences(host, &resolved, successor.map(|change| &*change.target.config_version));
        let (inactive, link): (Vec<_>, Vec<_>) =
            links.into_iter().partition(|it| matches!(it, Difference::Inactive(_)));
        let differences = (first.into_iter())
            .chain((!has_modules).then_some(Difference::Modules))
            .chain(files)
            .chain(down.into_iter().flatten())
            .chain(link)
            .chain(plan.edits.into_iter().map(|edit| Difference::RuntimeConfig(edit.path)))
            .chain(served.into_iter().flat_map(|served| &resolved.handler_names() - served).map(Difference::NotServed))
            .chain(self.unloaded_snapshotters(&resolved))
            .chain(inactive)
            .filter(is_needed)
            .collect();
        let registered = BTreeSet::from_iter(plan.registered);
        let skipped = resolved.payloads().filter_map(|it| Some((&it.dir, payload::skipped_bytes(host, it).ok()?)));
        let skipped_bytes = skipped.collect::<BTreeMap<_, _>>().into_values().fold(0, u64::saturating_add);
        let Plan { node_wide, watch: config_files, .. } = plan;
        HostDiff {
            resolved,
            differences,
            blocker: blocker.0,
            unmet,
            node_wide,
            skipped_bytes,
            registered,
            config_files,
        }
    }

    fn unloaded_snapshotters(&self, resolved: &Resolved) -> Vec<Difference> {
        let is_asked = self.runtime.cri.is_ok() && resolved.snapshotters().next().is_some();
        let containerd = self.runtime.runtime.as_ref().filter(|runtime| is_asked && !runtime.is_crio());
        let Some(loaded) = containerd.and_then(|it| self.host.system.snapshotters(&it.socket).ok()) else {
            return Vec::new();
        };
        let unloaded = resolved.snapshotters().filter(|(_, it, _)| !loaded.contains(it.plugin()));
        unloaded.map(|(_, it, users)| Difference::NotLoaded(it.plugin().to_owned(), users)).collect()
    }

    fn damage(&mut self, payload: &Payload) -> Option<String> {
        let known = self.background.damaged.get(&payload.dir).map(|damage| (*damage).clone());
        match known.map_or_else(|| payload::check(self.host, &payload.dir), Integrity::Damaged) {
            Integrity::Damaged(damage) => return Some(damage),
            Integrity::IntactSoFar => self.unaudited.push(payload.dir.clone()),
            Integrity::Intact => {}
        }
        // Its job may have only just put it in place, and the outcome of that is still to be counted.
        let is_staging =
            self.background.staging.iter().any(|it| (&it.dir, &it.parts) == (&payload.dir, &payload.parts));
        payload::skipped_bytes(self.host, payload).err().or(is_staging.then(|| "it is missing".to_owned()))
    }

    /// How the OS differs, and how the version's directory does.
    fn installed_files(
        &self,
        resolved: &Resolved,
        plan: Option<&Plan>,
        blocker: &mut Blocker,
    ) -> (Option<Difference>, Option<Difference>) {
        let host = self.host;
        let Some(os) = blocker.or(install::os_state(host, self.state, resolved)) else { return (None, None) };
        let files = match plan.zip(self.runtime.runtime.as_ref()) {
            _ if !os.usable || os.busy.is_some() || !resolved.is_enabled() => None,
            // What the files should hold depends on a config that cannot be read.
            None => handlers::missing_shim(host, resolved).map(|shim| Difference::Files(shim, None)),
            Some((plan, runtime)) => {
                let node = NodeTraits { systemd_cgroup: plan.systemd_cgroup, crio: runtime.is_crio() };
                let rendered = handlers::render(host, resolved, node);
                let lacks_a_file = rendered.as_ref().is_err_and(|error| error.reason == Reason::ShimNotFound);
                if let Some(stale) = resolved.payloads().find(|it| lacks_a_file && !payload::is_named_right(host, it)) {
                    let damage = "its program is named after an earlier URL".to_owned();
                    return (Some(Difference::Payload(stale.clone(), damage)), None);
                }
                blocker.or(rendered).and_then(|it| {
                    let path = tree::first_difference(host.root, &it).or_else(|| labels::first_missing(host, resolved));
                    Some(Difference::Files(path?, Some(it)))
                })
            }
        };
        ((!os.is_settled()).then_some(Difference::Os(os)), files)
    }

    fn config_edits(&mut self, resolved: &Resolved, blocker: &mut Blocker) -> Option<Plan> {
        let (runtime, version) = self.runtime.runtime.as_ref().zip(self.runtime.version.as_ref())?;
        let plan =
            blocker.or(handlers::plan_in(self.host, &mut self.planning, runtime, version, &resolved.extensions))?;
        // The backup for a rollback is text.
        if let Some(error) = plan.edits.iter().find_map(|edit| self.host.root.read_text(&edit.path).err()) {
            blocker.0.get_or_insert(Error::new(Reason::RuntimeConfigUnsafe, error.message + "; save it as UTF-8"));
        }
        if !plan.edits.is_empty() && self.runtime.cri.is_ok() {
            blocker.or(eligibility::check_snapshotters(self.host, runtime, resolved));
        }
        Some(plan)
    }
}
