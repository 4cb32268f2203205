//! How the host stands to one target.

use std::path::{Path, PathBuf};

use sandbar_api::Target;
use sandbar_api::reasons::node as reason;
use sandbar_runtime_config::{self as runtime_config, Plan, Runtime, Wanted};

use super::{RuntimeSeen, eligibility};
use crate::handlers::{self, NodeTraits, Tree};
use crate::host::Host;
use crate::install::{self, OsState, Part, Payload, modules};
use crate::layout::Layout;
use crate::problem::{Problem, Result};
use crate::record::Record;

/// A blocker ends no more of the survey than it must, since a rollback has to work in spite of one.
pub struct Survey {
    pub target: Target,
    pub parts: Vec<Part>,
    /// Why the target cannot be applied here.
    pub blocker: Option<Problem>,
    /// The first payload that is missing or damaged, and how.
    pub unstaged: Option<(Payload, String)>,
    pub os: OsState,
    pub modules_in_place: bool,
    /// The version's directory and its first difference, if it has one.
    pub unwritten: Option<(Tree, PathBuf)>,
    pub linked: bool,
    /// Stands in for `unwritten` where a config that cannot be read hides what the files should hold.
    lacks_a_shim: bool,
    pub plan: Plan,
    /// Handlers that the live container runtime does not list.
    pub unserved: Vec<String>,
}

impl Survey {
    pub fn take(host: Host, record: &Record, runtime: &RuntimeSeen, target: &Target) -> Self {
        let served = runtime.cri.as_ref().ok().and_then(|cri| cri.handlers.as_ref());
        let mut survey = Self {
            target: target.clone(),
            parts: Vec::new(),
            blocker: None,
            unstaged: None,
            os: OsState::default(),
            modules_in_place: modules::are_in_place(host, target),
            unwritten: None,
            linked: match link_to(host.layout, target) {
                Some(wanted) => host.root.link_target(&host.layout.current()) == Some(wanted),
                None => !host.root.exists(&host.layout.current()),
            },
            lacks_a_shim: false,
            plan: Plan::default(),
            unserved: served.map(|served| &target.handler_names() - served).into_iter().flatten().collect(),
        };
        let Some(parts) = survey.unless_blocked(Part::all(host, target)) else { return survey };
        survey.unless_blocked(eligibility::check(host, &parts, survey.modules_in_place));
        let node = survey.look_at_config(host, runtime, &parts);
        survey.lacks_a_shim =
            node.is_none() && handlers::registrations(host, &parts).iter().any(|it| !host.root.is_file(&it.shim));

        let mut payloads = parts.iter().filter_map(|part| part.payload.as_ref());
        survey.unstaged =
            payloads.find_map(|payload| Some((payload.flaw(host)?, payload))).map(|(a, b)| (b.clone(), a));
        if survey.unstaged.is_some() {
            survey.unless_blocked(eligibility::check_space(host));
        } else if let Some(os) = survey.unless_blocked(install::os_state(host, record, &parts)) {
            if let Some(node) = node.filter(|_| os.usable && os.busy.is_none() && target.is_enabled()) {
                let tree = handlers::render(host, &host.layout.version(&target.config_version), &parts, node);
                survey.unwritten =
                    survey.unless_blocked(tree).and_then(|tree| tree.first_difference(host.root).map(|at| (tree, at)));
            }
            survey.os = os;
        }
        Self { parts, ..survey }
    }

    fn look_at_config(&mut self, host: Host, seen: &RuntimeSeen, parts: &[Part]) -> Option<NodeTraits> {
        let (runtime, version) = seen.runtime.as_ref().zip(seen.version.as_ref())?;
        self.plan = self.unless_blocked(plan(host, runtime, version, parts))?;
        // The backup for a rollback is text.
        if let Some(problem) = self.plan.edits.iter().find_map(|edit| host.root.read_text(&edit.path).err()) {
            let message = format!("{}; save it as UTF-8", problem.message);
            self.blocker.get_or_insert(Problem::new(reason::RUNTIME_CONFIG_UNSAFE, message));
        }
        if !self.plan.edits.is_empty() && seen.cri.is_ok() {
            self.unless_blocked(eligibility::check_snapshotters(host, runtime, &self.target));
        }
        Some(NodeTraits { systemd_cgroup: self.plan.systemd_cgroup, crio: runtime.is_crio() })
    }

    fn unless_blocked<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.blocker.get_or_insert(problem)).ok()
    }

    pub fn version(&self) -> &str {
        &self.target.config_version
    }

    pub fn needs_restart(&self) -> bool {
        !self.plan.edits.is_empty() || !self.unserved.is_empty()
    }

    /// A pod could start on its handlers right now, whatever the config on disk says.
    pub fn works(&self) -> bool {
        let about_config = |it: &Problem| it.is(reason::RUNTIME_CONFIG_UNSAFE) || it.is(reason::HANDLER_CONFLICT);
        self.blocker.as_ref().is_none_or(about_config)
            && self.unstaged.is_none()
            && self.os.usable
            && self.unwritten.is_none()
            && !self.lacks_a_shim
            && self.linked
            && self.unserved.is_empty()
    }

    /// The host matches in every way.
    pub fn is_applied(&self) -> bool {
        self.blocker.is_none()
            && self.unstaged.is_none()
            && self.os.is_settled()
            && self.modules_in_place
            && self.unwritten.is_none()
            && self.linked
            && !self.needs_restart()
    }
}

/// What the `current` link says for a target. It is relative, so that it also resolves from inside the agent's pod.
pub fn link_to(layout: &Layout, target: &Target) -> Option<PathBuf> {
    let version = layout.version(&target.config_version);
    version.strip_prefix(&layout.dir).ok().filter(|_| target.is_enabled()).map(Path::to_owned)
}

/// The edits that make the container runtime's config register these extensions.
pub fn plan(host: Host, runtime: &Runtime, version: &str, parts: &[Part]) -> Result<Plan> {
    let handlers = handlers::registrations(host, parts);
    let plan = |shipped_files: &[PathBuf]| {
        let wanted = Wanted { handlers: &handlers, own_dir: &host.layout.current(), shipped_files, version };
        runtime_config::plan(runtime, host.root, &wanted).map_err(Problem::from)
    };
    match plan(&[]) {
        // Listing a package's files is slow, and only a conflict needs them.
        Err(problem) if problem.is(reason::HANDLER_CONFLICT) => {
            plan(&parts.iter().flat_map(|part| part.method.shipped_files(host, part)).collect::<Vec<_>>())
        }
        result => result,
    }
}
