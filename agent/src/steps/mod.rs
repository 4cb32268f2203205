//! Carries out one step. Each may be cut short anywhere and taken again.

mod config;
mod evict;
mod restart;
mod verify;

use sandbar_api::SandboxNodeSpec;
use sandbar_api::reasons::node as reason;
use sandbar_runtime_config::Runtime;

use crate::cluster::Cluster;
use crate::decide::{Action, Step};
use crate::host::{Host, journal};
use crate::install::{self, modules};
use crate::observe::{Seen, Survey, link_to};
use crate::problem::{Problem, Result};
use crate::record::Reboot;
use crate::settings::Settings;
use crate::store::Store;
use crate::{guard, sentinel};

/// All that a step may use.
pub struct Workbench<'a> {
    pub host: Host<'a>,
    pub settings: &'a Settings,
    pub cluster: &'a dyn Cluster,
    pub store: &'a mut Store,
    pub seen: &'a Seen,
    pub spec: Option<&'a SandboxNodeSpec>,
    pub generation: i64,
}

impl Workbench<'_> {
    pub fn take(&mut self, action: &Action) -> Result<()> {
        let (host, subject) = (self.host, &*action.subject);
        match &action.step {
            Step::Note(_, record) => self.store.update(host.root, |old| old.clone_from(record)),
            Step::Fail(_, problem) => Err(self.with_journal(problem.clone())),
            Step::Stage => self.stage(subject),
            Step::ArmGuard => {
                guard::unit::arm(host, self.store, self.settings.guard_timeout)?;
                self.store.update(host.root, |record| record.progress(|progress| progress.guarded = true))
            }
            Step::ChangeOs => match &subject.os.busy {
                Some(busy) => Err(busy.clone()),
                None => install::change_os(host, self.store, &subject.parts),
            },
            Step::EvictSandboxes(pods) => self.evict_sandboxes(pods),
            Step::Cordon => self.cordon(),
            Step::Drain => self.drain(),
            Step::Reboot => self.reboot(),
            Step::RequestReboot => sentinel::leave(host.root),
            Step::LoadModules => modules::load(host, self.store, &subject.target),
            Step::WriteFiles => subject.unwritten.as_ref().map_or(Ok(()), |(tree, _)| tree.write(host.root)),
            Step::Link => self.link(subject),
            Step::EditConfig => self.edit_config(subject),
            Step::RestoreConfig => self.restore_config(subject),
            Step::StripConfig => self.strip_config(),
            Step::RestartRuntime => self.restart_runtime(),
            Step::Verify => self.verify(subject),
            Step::DisarmGuard => guard::unit::disarm(host),
            Step::Tidy => self.seen.litter.clear(host, self.store),
        }
    }

    fn stage(&self, subject: &Survey) -> Result<()> {
        let Some((payload, _)) = &subject.unstaged else { return Ok(()) };
        // A download goes on through a change of the spec that still wants it.
        let generation = std::cell::Cell::new(self.generation);
        let cancelled = || {
            if !self.cluster.interrupts(generation.get()) {
                return false;
            }
            let Some(orders) = self.cluster.view().map(|view| view.orders) else { return true };
            let targets = |spec: &SandboxNodeSpec| (spec.next.clone(), spec.desired.clone());
            generation.replace(orders.generation) == orders.generation
                || orders.spec.as_ref().ok().map(targets) != self.spec.map(targets)
        };
        payload.stage(self.host, &self.settings.network(), &cancelled)
    }

    fn link(&self, subject: &Survey) -> Result<()> {
        let (root, link) = (self.host.root, self.host.layout.current());
        if root.is_dir(&link) {
            root.remove(&link)?;
        }
        link_to(self.host.layout, &subject.target).map_or_else(|| root.remove(&link), |to| root.link(&link, &to))
    }

    fn reboot(&mut self) -> Result<()> {
        let Host { root, system, facts, .. } = self.host;
        let for_rollback = self.store.record().is_rolling_back();
        let after = |last: Option<Reboot>| match last.filter(|last| last.for_rollback == for_rollback) {
            Some(last) if last.from_boot_id == facts.boot_id => last,
            last => {
                let earlier = last.map_or(0, |last| last.earlier + 1);
                Reboot { from_boot_id: facts.boot_id.clone(), at: system.now(), for_rollback, earlier }
            }
        };
        self.store.update(root, |record| record.progress(|it| it.reboot = Some(after(it.reboot.take()))))?;
        // A reboot that is not on record could be the first of many.
        self.store.flush(root)?;
        system.reboot().map_err(|error| Problem::new(reason::REBOOT_FAILED, format!("cannot reboot the node: {error}")))
    }

    fn runtime(&self) -> Result<(&Runtime, &str)> {
        let seen = &self.seen.runtime;
        let unknown = || Problem::new(reason::RUNTIME_UNAVAILABLE, "the container runtime does not answer");
        seen.runtime.as_ref().zip(seen.version.as_deref()).ok_or_else(unknown)
    }

    /// Adds the container runtime's own words to a problem that is about it.
    fn with_journal(&self, problem: Problem) -> Problem {
        let about_runtime = problem.is(reason::RUNTIME_RESTART_FAILED) || problem.is(reason::HANDLER_NOT_SERVED);
        match &self.store.record().change {
            Some(change) if about_runtime => {
                problem.with_log_tail(journal::tail(self.host.system, &change.runtime.unit, change.grant.at.0))
            }
            _ => problem,
        }
    }
}
