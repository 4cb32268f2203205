//! Every edit of the state.
//!
//! The guard shares the file, so an event is applied to what is stored by then, and dropped if that has moved on.

use std::path::PathBuf;

use jiff::Timestamp;
use sandbar_api::{Failure, Grant, HandlerStatus, Reason, Target, conditions, text};

use super::{
    Backup, Change, Drain, Error, Installed, LastProof, LoadedConfig, Outcome, Progress, Reboot, RebootRequest,
    Release, Repairs, Restart, State, pool_version,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A change that is under way hands over its backups, so a rollback still leads to the last good state.
    Began {
        change: Box<Change>,
        install_dir: PathBuf,
        at: Timestamp,
        is_repair: bool,
    },
    /// The grant asks for nothing.
    Skipped(Grant),
    /// The state file was lost, and this is what the host serves.
    Adopted(Target, PathBuf),
    Change(Grant, ChangeEvent),

    RetryRequested(Option<String>),
    RepairBegan(Timestamp),
    /// A step of the repair, by its key, and whether the handlers must be proven again after it.
    Repaired {
        step: String,
        needs_proof: bool,
    },
    RepairEnded,
    Halted(Error),
    /// Of the last good version.
    Proven(Proven),
    Checked(Option<String>),
    Booted(String),
    ConfigLoaded(LoadedConfig),
    Disproven,

    Created(Vec<PathBuf>),
    PackagesRequested(Vec<String>),
    SysextMerged(bool),
    Forgot {
        paths: Vec<PathBuf>,
        packages: Vec<String>,
    },
    /// Only the last outcome stays, as it may not have been reported yet.
    FileRemoved,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChangeEvent {
    Guarded,
    Drain(Drain),
    Released(Release),
    /// With the invocation of the container runtime that does not know them yet.
    ConfigEdited(Vec<Backup>, Option<String>),
    Verified(Proven),
    Failed {
        step: &'static str,
        error: Error,
        at: Timestamp,
    },

    Rebooting {
        boot_id: String,
        at: Timestamp,
    },
    Restarting,
    Restarted,

    /// With the container runtime's invocation, if it is up.
    ConfigRestored(Option<String>),
    ConfigStripped,
    RolledBack,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Proven {
    pub handlers: Vec<HandlerStatus>,
    /// The host's fingerprint.
    pub host: Option<String>,
    pub boot_id: String,
    pub at: Timestamp,
    pub request: Option<String>,
    pub checks: Option<String>,
}

impl Event {
    /// Of the step that commits it, in logs, metrics and `lastFailure`.
    pub fn step_name(&self) -> &'static str {
        match self {
            Self::Began { .. } | Self::Skipped(_) => "Begin",
            Self::Change(_, ChangeEvent::Drain(Drain::NotBegun)) => "Uncordon",
            Self::Change(_, ChangeEvent::Drain(Drain::Drained(_))) => "Drain",
            Self::Change(_, ChangeEvent::Drain(_)) => "BeginEvictions",
            Self::Change(_, ChangeEvent::Released(_)) => "Release",
            Self::Change(_, ChangeEvent::RolledBack) => "EndRollback",
            Self::Change(_, ChangeEvent::Verified(..)) | Self::Proven(..) | Self::Checked(_) | Self::Disproven => {
                "Verify"
            }
            Self::Adopted(..) => "Adopt",
            Self::RetryRequested(_) => "Retry",
            Self::RepairBegan(_) => "BeginRepair",
            Self::RepairEnded => "EndRepair",
            Self::Halted(_) => "Halt",
            _ => "Save",
        }
    }
}

impl State {
    /// False if the event is stale, and so changes nothing.
    #[must_use]
    pub fn apply(&mut self, event: Event) -> bool {
        match (event, &mut self.last_good) {
            (Event::Began { change, install_dir, at, is_repair }, installed) => {
                if self.change.as_ref().is_some_and(|old| old.failure.is_some()) {
                    return false;
                }
                if let Some(installed) = installed.as_mut().filter(|_| is_repair) {
                    installed.repairs = installed.repairs.and(at);
                }
                // One try for each boot.
                installed.iter_mut().filter(|_| change.is_restore).for_each(|installed| installed.boot_id = None);
                let progress = self.change.take().map(|old| old.progress.handed_over(at)).unwrap_or_default();
                (self.install_dir, self.change) = (Some(install_dir), Some(Change { progress, ..*change }));
            }
            (Event::Skipped(grant), _) => self.outcome = Some(Outcome { grant, failure: None }),
            (Event::Adopted(target, install_dir), None) => {
                let verified_on = Some("an earlier state file".to_owned());
                self.last_good = Some(Installed { verified_on, ..Installed::new(target, None) });
                self.install_dir = Some(install_dir);
            }
            (Event::Change(grant, event), _) => return self.change_under(&grant).is_some() && self.advance(event),

            (Event::Created(paths), _) => self.created.extend(paths),
            (Event::PackagesRequested(names), _) => self.packages.extend(names),
            (Event::SysextMerged(merged), _) => self.sysext_unmerged = !merged,
            (Event::Forgot { paths, packages }, _) => {
                self.created.retain(|path| !paths.contains(path));
                self.packages.retain(|name| !packages.contains(name));
            }
            (Event::FileRemoved, _) => *self = Self { outcome: self.outcome.take(), ..Self::default() },

            (Event::Adopted(..), Some(_)) | (_, None) => return false,
            (Event::RetryRequested(retry), Some(it)) => {
                (it.retry, it.halted, it.repairs) = (retry, None, Repairs::default());
            }
            (Event::RepairBegan(at), Some(it)) => (it.repairs, it.repaired) = (it.repairs.and(at), Some([].into())),
            (Event::Repaired { step, needs_proof }, Some(it)) => {
                it.repaired.get_or_insert_default().insert(step);
                it.verified_on.take_if(|_| needs_proof);
            }
            (Event::RepairEnded, Some(it)) => (it.repaired, it.halted) = (None, None),
            (Event::Halted(error), Some(it)) => it.halted = Some(error),
            (Event::Proven(proven), Some(it)) => it.prove(proven),
            (Event::Checked(hash), Some(it)) => it.proof.checks = hash,
            (Event::Booted(boot_id), Some(it)) => it.boot_id = Some(boot_id),
            (Event::ConfigLoaded(loaded), Some(it)) => it.loaded_config = Some(loaded),
            (Event::Disproven, Some(it)) => it.verified_on = None,
        }
        true
    }

    fn advance(&mut self, event: ChangeEvent) -> bool {
        let Some(Change { progress, failure, grant, target, .. }) = &mut self.change else { return false };
        match (event, failure.is_some()) {
            (ChangeEvent::Guarded, false) => progress.guarded = true,
            (ChangeEvent::Drain(drain), false) => progress.drain = drain,
            (ChangeEvent::Released(release), false) => {
                (progress.release, progress.drain) = (Some(release), Drain::NotBegun);
            }
            (ChangeEvent::ConfigEdited(edits, invocation), false) => {
                progress.backups.extend(edits);
                progress.restart = invocation.map_or(Restart::NotDue, Restart::Due);
            }
            (ChangeEvent::Verified(proven), false) => self.finish(proven),
            (ChangeEvent::Failed { step, error, at }, false) => {
                *failure = Some(Failure {
                    grant: grant.id,
                    config_version: pool_version(&target.config_version).to_owned(),
                    step: step.to_owned(),
                    at: conditions::time(at),
                    reason: error.reason,
                    message: text::message(&error.message),
                    log_tail: error.log_tail.as_deref().map(text::log_tail),
                });
            }
            (ChangeEvent::Rebooting { boot_id, at }, backwards) => progress.request_reboot(boot_id, at, backwards),
            (ChangeEvent::Restarting, _) => progress.disturbed = true,
            (ChangeEvent::Restarted, _) => progress.restart = Restart::Done(progress.restart.outdated().cloned()),
            (ChangeEvent::ConfigRestored(invocation), true) => {
                progress.disturbed |= invocation.is_none() || invocation.as_ref() != progress.restart.outdated();
                (progress.backups, progress.restart) = (Vec::new(), invocation.map_or(Restart::NotDue, Restart::Due));
            }
            (ChangeEvent::ConfigStripped, true) => progress.stripped = true,
            (ChangeEvent::RolledBack, true) => self.give_up(),
            _ => return false,
        }
        true
    }

    /// The change's target becomes the last good state.
    fn finish(&mut self, proven: Proven) {
        let Some(Change { target, grant, is_restore, .. }) = self.change.take() else { return };
        let mut same = self.last_good.take();
        let older = same.take_if(|old| old.target.config_version != target.config_version).map(|old| old.target);
        self.previous = older.or(self.previous.take()).filter(|_| target.is_enabled());
        let (repairs, retry) = same.map_or((Repairs::default(), grant.retry.clone()), |it| (it.repairs, it.retry));
        let mut installed = Installed { repairs, ..Installed::new(target, retry) };
        installed.prove(proven);
        self.last_good = Some(installed).filter(|installed| installed.target.is_enabled());
        if !is_restore {
            self.outcome = Some(Outcome { grant, failure: None });
        }
    }

    fn give_up(&mut self) {
        let Some(Change { grant, failure, progress, is_restore, .. }) = self.change.take() else { return };
        if let Some(installed) = &mut self.last_good {
            // A change that touched neither the container runtime nor the OS leaves no doubt.
            installed.verified_on.take_if(|_| progress.guarded);
            installed.proof.is_suspect |= failure.as_ref().is_some_and(|it| it.reason == Reason::ProbeFailed);
            if is_restore {
                installed.halted = failure.as_ref().map(|failure| Error::new(failure.reason.clone(), &failure.message));
            }
        }
        if !is_restore {
            self.outcome = Some(Outcome { grant, failure });
        }
    }
}

impl Installed {
    fn prove(&mut self, Proven { handlers, host, boot_id, at, request, checks }: Proven) {
        (self.handlers, self.verified_on, self.boot_id) = (handlers, host, Some(boot_id));
        self.proof = LastProof { at: Some(at).filter(|_| !self.is_unproven()), request, checks, is_suspect: false };
    }
}

impl Progress {
    fn handed_over(self, now: Timestamp) -> Self {
        let drain = match self.drain {
            Drain::NotBegun | Drain::Evicting(_) => Drain::NotBegun,
            Drain::Cordoned(_) => Drain::Cordoned(now),
            Drain::Drained(_) => Drain::Drained(now),
            Drain::Skipped(_) => Drain::Skipped(None),
        };
        let restart = self.restart.outdated().cloned().map_or(Restart::NotDue, Restart::Due);
        Self { drain, restart, reboot: Reboot::NotRequested, release: None, ..self }
    }

    fn request_reboot(&mut self, from_boot_id: String, at: Timestamp, backwards: bool) {
        let last = self.reboot.request().filter(|_| matches!(self.reboot, Reboot::Rollback(_)) == backwards);
        if last.is_none_or(|last| last.from_boot_id != from_boot_id) {
            let request = RebootRequest { from_boot_id, at, earlier: last.map_or(0, |last| last.earlier + 1) };
            self.reboot = if backwards { Reboot::Rollback(request) } else { Reboot::Forward(request) };
        }
    }
}
