//! Carries a granted change forward. Each function gives `None` once its part is done.

use std::rc::Rc;
use std::time::Duration;

use sandbar_api::reasons::node as reason;
use sandbar_api::{Disruption, DisruptionPolicy};

use super::{Action, Decision, Purpose, Situation, Stage, Step, later, prepare};
use crate::observe::Survey;
use crate::problem::Problem;
use crate::record::{Change, Progress};

/// How long a node may go on running after it was told to reboot.
pub(super) const REBOOT_TIMEOUT: Duration = Duration::from_mins(10);

struct Forward<'a> {
    situation: &'a Situation<'a>,
    change: &'a Change,
    progress: &'a Progress,
    survey: &'a Rc<Survey>,
}

pub(super) fn decide(situation: &Situation, change: &Change) -> Decision {
    let Some(survey) = &situation.seen.change else { return Decision::default() };
    let forward = Forward { situation, change, progress: &change.progress, survey };
    let parts = [
        Forward::await_reboot,
        Forward::await_runtime,
        Forward::retarget,
        Forward::check,
        Forward::get_leave,
        Forward::vacate,
        Forward::change_os,
        Forward::change_files,
        Forward::restart,
    ];
    let decision = parts.into_iter().find_map(|part| part(&forward)).unwrap_or_else(|| forward.finish());
    // A new grant that cannot take over yet must say why.
    let granted = situation.fresh_grant().and(situation.seen.desired.as_ref());
    decision.or(granted.map(|desired| prepare::decide(situation, desired).decision).unwrap_or_default())
}

impl Forward<'_> {
    fn await_reboot(&self) -> Option<Decision> {
        let Progress { reboot, released_on, .. } = self.progress;
        if *reboot.as_ref().map(|it| &it.from_boot_id).or(released_on.as_ref())? != self.situation.seen.facts.boot_id {
            let lost = !self.survey.os.live && self.survey.os.busy.is_none();
            let message = "the node rebooted, but not into the staged deployment";
            return lost.then(|| self.fail(&Step::Reboot, Problem::new(reason::DEPLOYMENT_LOST, message)));
        }
        if later(reboot.as_ref()?.at, REBOOT_TIMEOUT) <= self.situation.now {
            let message =
                format!("the node still runs {} minutes after it was told to reboot", REBOOT_TIMEOUT.as_secs() / 60);
            return Some(self.fail(&Step::Reboot, Problem::new(reason::REBOOT_FAILED, message)));
        }
        let asked = self.situation.memory.reboot_requested;
        Some(if asked { rebooting(self.situation.wait(Duration::from_secs(10))) } else { self.reboot() })
    }

    fn await_runtime(&self) -> Option<Decision> {
        let Situation { seen, memory, now, guard_timeout, .. } = self.situation;
        let problem = seen.runtime.cri.as_ref().err()?;
        if self.progress.guarded && memory.outage.is_overdue(*now, *guard_timeout, self.progress.released) {
            let problem = Problem::new(reason::RUNTIME_RESTART_FAILED, &problem.message);
            return Some(self.fail(&Step::RestartRuntime, problem));
        }
        let waiting = self.situation.wait(Duration::from_millis(500));
        Some(waiting.during(Stage::Parked, &problem.reason, &problem.message))
    }

    /// A new grant takes over the change, with its backups, so a rollback still leads to the last good state.
    fn retarget(&self) -> Option<Decision> {
        let (grant, desired) = self.situation.fresh_grant().zip(self.situation.seen.desired.as_ref())?;
        if !prepare::decide(self.situation, desired).staged {
            return None;
        }
        let cause = format!("grant {} allows {:?}", grant.id, grant.allows);
        Some(self.situation.note("Begin", desired, &cause, |record| {
            let progress = Progress {
                evicting_since: self.progress.cordoned.then_some(self.situation.now),
                released: false,
                released_on: None,
                reboot: None,
                restarted: false,
                ..self.progress.clone()
            };
            let (target, grant) = (desired.target.clone(), grant.clone());
            record.change = Some(Change { target, grant, progress, ..self.change.clone() });
        }))
    }

    fn check(&self) -> Option<Decision> {
        match (&self.survey.blocker, &self.survey.unstaged) {
            (Some(problem), _) if problem.is_passing() => Some(self.situation.wait(Duration::from_secs(2)).during(
                Stage::Parked,
                &problem.reason,
                &problem.message,
            )),
            (Some(problem), _) => Some(self.fail(&Step::WriteFiles, problem.clone())),
            (None, Some((_, flaw))) => Some(self.apply(Step::Stage, flaw)),
            (None, None) => None,
        }
    }

    /// Asks for another grant, or waits for others, before anything that is not allowed now.
    fn get_leave(&self) -> Option<Decision> {
        let cost = self.situation.cost(self.survey);
        let holds_slot = self.situation.grant().is_some_and(|it| self.change.is_under(it)) && !self.progress.released;
        let asks = cost > if holds_slot { self.change.grant.allows } else { Disruption::None };
        let decision = prepare::waiting(self.situation, self.survey, cost)
            .or_else(|| asks.then(|| prepare::prepared(self.survey, cost, false)))?;
        let (reason, message) = decision.request.as_ref().map(|it| (it.reason.to_string(), it.message.clone()))?;
        // An agent that has just started has no spec yet, which does not mean that its grant is gone.
        let informed = self.situation.spec.is_some();
        if informed && self.progress.evicting_since.is_some() && (asks || self.progress.reboot.is_none()) {
            return Some(self.note("Uncordon", &message, |progress| {
                (progress.cordoned, progress.drained, progress.evicting_since) = (false, false, None);
            }));
        }
        Some(decision.during(Stage::Parked, &reason, message))
    }

    fn vacate(&self) -> Option<Decision> {
        let pods = Some(self.situation.pods_to_vacate(self.survey)).filter(|pods| !pods.is_empty())?;
        let cause = "pods run on a handler that is to go";
        Some(match self.progress.evicting_since {
            None => self.note("BeginEvictions", cause, |progress| progress.evicting_since = Some(self.situation.now)),
            Some(_) => self.evict(Step::EvictSandboxes(pods), cause),
        })
    }

    fn change_os(&self) -> Option<Decision> {
        let Survey { os, plan, target, .. } = &**self.survey;
        if (!os.is_settled() || self.situation.needs_restart(self.survey))
            && !(self.progress.guarded && self.situation.seen.guard_present)
        {
            return Some(self.apply(Step::ArmGuard, "the container runtime may not survive what follows"));
        }
        // What only takes files away waits until the container runtime has forgotten them.
        if !os.arranged && (!os.usable || os.cost == Disruption::Reboot) {
            return Some(self.apply(Step::ChangeOs, "the OS differs"));
        }
        if !os.awaits_reboot() {
            return None;
        }
        if !target.is_enabled() && !plan.edits.is_empty() && !self.change.runtime.restarts_itself() {
            return Some(self.apply(Step::EditConfig, "the next boot lacks our handlers' files"));
        }
        if self.situation.leaves_reboot_to_others() {
            return Some(self.release());
        }
        Some(self.drain("the node is to reboot").unwrap_or_else(|| self.reboot()))
    }

    fn release(&self) -> Decision {
        let message = "the change is staged; drain and reboot the node";
        let decision = if self.progress.released_on.is_none() {
            self.note("Release", "reboots are manual", |it| {
                (it.released, it.cordoned, it.drained, it.evicting_since) = (true, false, false, None);
                it.released_on = Some(self.situation.seen.facts.boot_id.clone());
            })
        } else if self.situation.seen.reboot_requested.is_none() {
            self.attempt(Step::RequestReboot, "reboots are manual")
        } else {
            Decision::default()
        };
        decision.during(Stage::Parked, reason::WAITING_FOR_REBOOT, message)
    }

    fn change_files(&self) -> Option<Decision> {
        let survey = self.survey;
        if self.situation.needs_restart(survey)
            && self.situation.seen.restart_harms_pods != Ok(false)
            && let Some(decision) = self.drain("a restart of the container runtime would end pods")
        {
            return Some(decision);
        }
        let (step, cause) = if !survey.modules_in_place {
            (Step::LoadModules, "the list of kernel modules differs".to_owned())
        } else if let Some((_, path)) = &survey.unwritten {
            (Step::WriteFiles, format!("{} differs", path.display()))
        } else if !survey.linked && survey.target.is_enabled() {
            (Step::Link, "another version is current".to_owned())
        } else {
            (Step::EditConfig, format!("{} differs", survey.plan.edits.first()?.path.display()))
        };
        Some(self.apply(step, &cause))
    }

    fn restart(&self) -> Option<Decision> {
        let unit = &self.change.runtime.unit;
        let cause = match self.survey.unserved.first() {
            _ if self.situation.runtime_is_stale() => "its config has changed".to_owned(),
            Some(handler) if self.progress.restarted => {
                let message = format!("{unit} restarted, but does not serve {handler}");
                return Some(self.fail(&Step::RestartRuntime, Problem::new(reason::HANDLER_NOT_SERVED, message)));
            }
            handler => format!("it does not serve {}", handler?),
        };
        let restart = self.attempt(Step::RestartRuntime, &cause);
        Some(restart.during(Stage::Restarting, reason::RESTARTING_RUNTIME, format!("restarting {unit}")))
    }

    fn finish(&self) -> Decision {
        let (step, cause) = if !self.survey.os.arranged {
            (Step::ChangeOs, "the OS holds what is no longer wanted")
        } else if !self.survey.linked {
            (Step::Link, "no handler is left")
        } else {
            (Step::Verify, "the host matches")
        };
        let message =
            if self.survey.target.is_enabled() { "trying each handler" } else { "checking that nothing is left" };
        self.attempt(step, cause).during(Stage::Verifying, reason::VERIFYING, message)
    }

    fn drain(&self, cause: &str) -> Option<Decision> {
        match self.progress {
            Progress { drained: true, .. } => None,
            Progress { cordoned: true, .. } => Some(self.evict(Step::Drain, cause)),
            _ => Some(self.apply(Step::Cordon, cause)),
        }
    }

    fn evict(&self, step: Step, cause: &str) -> Decision {
        let action = Action::new(step, self.survey, cause).to(Purpose::Change);
        let held = self.situation.memory.setback(&action).map_or("evicting pods", |it| &it.problem.message);
        let policy = self.situation.spec.map_or_else(DisruptionPolicy::default, |spec| spec.disruption.clone());
        let deadline = later(self.progress.evicting_since.unwrap_or(self.situation.now), policy.drain_timeout.into());
        // A restarted agent tries once, so that it can name what holds the drain.
        if deadline <= self.situation.now && self.situation.memory.setback(&action).is_some() {
            let message = format!("evictions took more than {}; {held}", policy.drain_timeout);
            return self.fail(&action.step, Problem::new(reason::DRAIN_TIMEOUT, message));
        }
        self.situation.attempt(action).during(Stage::Draining, reason::DRAINING, held)
    }

    fn reboot(&self) -> Decision {
        rebooting(self.attempt(Step::Reboot, "a deployment is staged"))
    }

    /// All of these read the same, so that they cost one status write between them.
    fn apply(&self, step: Step, cause: &str) -> Decision {
        let action = Action::new(step, self.survey, cause).to(Purpose::Change);
        let (reason, message) = match self.situation.memory.setback(&action) {
            Some(setback) => (setback.problem.reason.as_str(), setback.problem.message.as_str()),
            None => (reason::APPLYING, "changing the host"),
        };
        self.situation.attempt(action).during(Stage::Applying, reason, message)
    }

    fn attempt(&self, step: Step, cause: &str) -> Decision {
        self.situation.attempt(Action::new(step, self.survey, cause).to(Purpose::Change))
    }

    fn note(&self, name: &'static str, cause: &str, edit: impl FnOnce(&mut Progress)) -> Decision {
        self.situation.note(name, self.survey, cause, |record| record.progress(edit))
    }

    fn fail(&self, step: &Step, problem: Problem) -> Decision {
        self.attempt(Step::Fail(step.name(), problem), "the change cannot go on")
    }
}

fn rebooting(decision: Decision) -> Decision {
    decision.during(Stage::Rebooting, reason::REBOOTING, "rebooting into the new deployment")
}
