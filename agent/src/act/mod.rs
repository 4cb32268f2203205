//! Carries out one step. Each may be cut short anywhere and taken again.

mod config;
mod evict;
mod jobs;
mod leftovers;
mod probe;
mod restart;

use std::path::Path;

pub use jobs::{Jobs, Spawn, World, spawn_thread};
use sandbar_api::{Grant, Reason};
use sandbar_runtime_config::Runtime;

use crate::cluster::Cluster;
use crate::host::{Host, Store, journal};
use crate::install::{self, guard, labels, launcher, modules, reboot_request, snapshotters, tree};
use crate::model::layout::RESERVE_FILE;
use crate::model::{
    Action, ApiError, ChangeEvent, Error, Event, Garbage, Observed, Purpose, Resolved, Result, Settings, Step,
};

/// All that a step may use.
pub struct Executor<'a> {
    pub host: Host<'a>,
    pub settings: &'a Settings,
    /// The guard has none.
    pub cluster: Option<&'a dyn Cluster>,
    pub store: &'a mut Store,
    pub observed: &'a Observed,
    /// Of the change that the step was decided for.
    pub grant: Option<Grant>,
}

impl Executor<'_> {
    pub fn take(&mut self, action: &Action) -> Result<()> {
        let is_way_out = !action.subject.is_enabled() || self.store.state().is_rolling_back();
        if !is_way_out && matches!(action.step, Step::Link | Step::Switch) && action.purpose != Purpose::Repair {
            launcher::reserve_space(self.host.root, self.settings.reserve_bytes)?;
        }
        match self.try_to_take(action) {
            Err(error)
                if error.reason == Reason::DiskFull && is_way_out && self.host.root.exists(Path::new(RESERVE_FILE)) =>
            {
                self.host.root.remove(Path::new(RESERVE_FILE)).and_then(|()| self.try_to_take(action))
            }
            result => result,
        }
    }

    fn try_to_take(&mut self, Action { step, subject, .. }: &Action) -> Result<()> {
        let host = self.host;
        match step {
            Step::Commit(event) => self.store.commit(event.clone()),
            Step::Fail(_, error) => Err(self.with_journal(error.clone())),
            Step::Run(_) => Ok(()),
            Step::CheckAdmission(classes) => {
                let admitted = self.cluster().and_then(|it| classes.iter().try_for_each(|class| it.admit(class)));
                admitted.map_err(|error| Error::no_probe(&error.to_string()))
            }
            Step::CheckConfig(_) => self.check_unedited_config(),
            Step::ArmGuard => {
                guard::arm(host, self.store, self.settings.start_timeout(self.observed.runtime.runtime.as_ref()))?;
                self.advance(ChangeEvent::Guarded)
            }
            Step::ChangeOs => {
                subject.os().busy.clone().map_or_else(|| install::change_os(host, self.store, subject), Err)
            }
            Step::EvictSandboxes(evictions) | Step::EvictOutdated(evictions) => self.evict(evictions),
            Step::Cordon => self.cordon(),
            Step::Drain(evictions) => self.drain(evictions),
            Step::Reboot => self.reboot(subject),
            Step::RequestReboot => reboot_request::leave(host.root),
            Step::LoadModules => modules::load(host, self.store, subject),
            Step::WriteFiles(files) => files
                .iter()
                .try_for_each(|files| tree::write(host.root, files).and_then(|()| labels::apply(host, subject))),
            Step::SetUpSnapshotters => {
                let runtime = self.runtime()?.0.clone();
                snapshotters::set_up(host, self.store, &runtime, subject)
            }
            Step::Link => launcher::link(host, subject, &self.observed.last_good, self.observed.sandboxes()),
            Step::Switch => launcher::activate(host, subject, self.observed.sandboxes()),
            Step::EditConfig => self.edit_config(subject),
            Step::RestoreConfig => self.restore_config(subject),
            Step::StripConfig => self.strip_config(),
            Step::RestartRuntime => self.restart_runtime(subject),
            Step::DisarmGuard => guard::disarm(host),
            Step::Tidy => self.remove(&self.observed.garbage),
        }
    }

    /// Records how far the change has come. A repair has nothing to record.
    fn advance(&mut self, event: ChangeEvent) -> Result<()> {
        self.grant.clone().map_or(Ok(()), |grant| self.store.commit(Event::Change(grant, event)))
    }

    fn reboot(&mut self, subject: &Resolved) -> Result<()> {
        self.remove_stopped_sandboxes(subject);
        let Host { system, facts, .. } = self.host;
        self.advance(ChangeEvent::Rebooting { boot_id: facts.boot_id.clone(), at: system.now() })?;
        // A reboot that is not on record could be the first of many.
        self.store.flush()?;
        system.reboot().map_err(|error| Error::new(Reason::RebootFailed, format!("cannot reboot the node: {error}")))
    }

    fn remove(&mut self, garbage: &Garbage) -> Result<()> {
        let root = self.host.root;
        garbage.snapshotters.iter().try_for_each(|dir| snapshotters::remove(self.host, dir))?;
        garbage.temporaries.iter().try_for_each(|path| root.discard_temporary(path))?;
        garbage.paths.iter().try_for_each(|path| root.remove(path))?;
        garbage.empty_dirs.iter().try_for_each(|dir| root.remove_if_empty(dir))?;
        let paths = [&garbage.forgotten[..], &garbage.empty_dirs].concat();
        self.store.commit(Event::Forgot { paths, packages: garbage.forgotten_packages.clone() })?;
        if garbage.state_file { self.store.remove_file() } else { Ok(()) }
    }

    fn cluster(&self) -> Result<&dyn Cluster, ApiError> {
        self.cluster.ok_or_else(|| ApiError::Unreachable("there is no cluster".to_owned()))
    }

    fn runtime(&self) -> Result<(&Runtime, &str)> {
        let observed = &self.observed.runtime;
        let unknown = || Error::new(Reason::RuntimeUnavailable, "the container runtime does not answer");
        observed.runtime.as_ref().zip(observed.version.as_deref()).ok_or_else(unknown)
    }

    /// Adds the container runtime's own words to an error that is about it.
    fn with_journal(&self, error: Error) -> Error {
        match &self.store.state().change {
            Some(change)
                if matches!(
                    error.reason,
                    Reason::RuntimeRestartFailed | Reason::HandlerNotServed | Reason::SnapshotterFailed
                ) =>
            {
                error.with_log_tail(journal::tail(self.host.system, &change.runtime.unit, change.grant.at.0))
            }
            _ => error,
        }
    }
}
