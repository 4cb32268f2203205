//! Carries a granted change forward. Each function gives `None` once its part is done.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use sandbar_api::{Disruption, Reason, RebootPolicy, Verification};

use super::context::Context;
use super::decision::{Decision, Stage};
use super::proof::{Pending, Prover, listed};
use super::{evict, prepare};
use crate::model::{
    Action, Change, ChangeEvent, Difference, Drain, Error, Event, Evictions, HostDiff, Progress, Proven, Purpose,
    Release, Step, is_same_grant, later,
};

/// How long a node may go on running after it was told to reboot.
pub(super) const REBOOT_TIMEOUT: Duration = Duration::from_mins(10);
const EVICTING: &str = "evicting pods";

struct Forward<'a> {
    context: &'a Context<'a>,
    change: &'a Change,
    progress: &'a Progress,
    diff: &'a Arc<HostDiff>,
}

pub(super) fn decide(context: &Context, change: &Change) -> Decision {
    let Some(diff) = &context.observed.change else { return Decision::default() };
    let forward = Forward { context, change, progress: &change.progress, diff };
    let parts = [
        Forward::await_reboot,
        Forward::await_runtime,
        Forward::retarget,
        Forward::check,
        Forward::await_grant,
        Forward::evict_sandboxes,
        Forward::change_os,
        Forward::change_files,
        Forward::restart,
    ];
    let decision = parts.into_iter().find_map(|part| part(&forward)).unwrap_or_else(|| forward.finish());
    // A new grant that cannot take over yet must say why.
    let granted = context.fresh_grant().and(context.observed.desired.as_ref());
    decision.or(granted.map(|desired| prepare::decide(context, desired).decision).unwrap_or_default())
}

impl Forward<'_> {
    fn await_reboot(&self) -> Option<Decision> {
        let request = self.progress.reboot.request();
        let boot_id =
            request.map(|it| &it.from_boot_id).or(self.progress.release.as_ref().and_then(|it| it.boot_id.as_ref()))?;
        if *boot_id != self.context.observed.facts.boot_id {
            let lost = !self.diff.os().live && self.diff.os().busy.is_none();
            // The Machine Config Operator drops whatever is staged before it stages its own.
            let before = self.progress.release.as_ref().and_then(|it| it.deployment.as_ref());
            if lost && request.is_none() && before.is_some() && before != self.diff.os().deployment.as_ref() {
                return Some(
                    self.commit(ChangeEvent::Released(Release::default()), "another deployment replaced ours"),
                );
            }
            let message = "the node rebooted, but not into the staged deployment";
            return lost.then(|| self.fail(&Step::Reboot, Error::new(Reason::DeploymentLost, message)));
        }
        if later(request?.at, REBOOT_TIMEOUT) <= self.context.now {
            let minutes = REBOOT_TIMEOUT.as_secs() / 60;
            let message = format!("the node still runs {minutes} minutes after it was told to reboot");
            return Some(self.fail(&Step::Reboot, Error::new(Reason::RebootFailed, message)));
        }
        Some(self.reboot())
    }

    fn await_runtime(&self) -> Option<Decision> {
        let Context { observed, memory, now, guard_timeout, .. } = self.context;
        let error = observed.runtime.cri.as_ref().err()?;
        if self.progress.guarded && memory.outage.is_overdue(*now, *guard_timeout, self.progress.release.is_some()) {
            return Some(self.fail(&Step::RestartRuntime, Error::new(Reason::RuntimeRestartFailed, &error.message)));
        }
        Some(self.context.wait(Duration::from_millis(500)).held_by(Stage::Waiting, error))
    }

    fn retarget(&self) -> Option<Decision> {
        let (grant, desired) = self.context.fresh_grant().zip(self.context.observed.desired.as_ref())?;
        prepare::decide(self.context, desired).staged.then(|| prepare::begin(self.context, desired, grant))
    }

    fn check(&self) -> Option<Decision> {
        Some(match &self.diff.blocker {
            Some(error) if error.is_transient() => {
                self.context.wait(Duration::from_secs(2)).held_by(Stage::Waiting, error)
            }
            Some(error) => self.fail(&Step::WriteFiles(None), error.clone()),
            None => self.resolve(self.diff.unstaged()?),
        })
    }

    /// Asks for another grant, or waits for others, before anything that is not allowed now.
    fn await_grant(&self) -> Option<Decision> {
        let cost = prepare::cost(self.context, self.diff);
        let is_granted = self.change.is_restore
            || self.context.grant().is_some_and(|it| self.context.state.change_under(it).is_some());
        let asks = cost
            > if is_granted && self.progress.release.is_none() { self.change.grant.allows } else { Disruption::None };
        let decision = prepare::waiting(self.context, self.diff, cost)
            .or_else(|| asks.then(|| prepare::prepared(self.diff, cost, false)))?;
        let (reason, message) = decision.request.as_ref().map(|it| (it.reason.clone(), it.message.clone()))?;
        // An agent that has just started has no spec yet, which does not mean that its grant is gone.
        let is_informed = self.context.spec().is_some() && !matches!(self.context.observed.pods, Some(Err(_)));
        if is_informed && self.progress.drain.since().is_some() && (asks || self.progress.reboot.request().is_none()) {
            return Some(self.commit(ChangeEvent::Drain(Drain::NotBegun), message));
        }
        // A pod that slipped in before the label went may run for days.
        if matches!(reason, Reason::SandboxesRunning | Reason::BarePodsRunning)
            && !self.progress.guarded
            && self.progress.release.is_none()
        {
            return Some(self.commit(ChangeEvent::Released(Release::default()), message));
        }
        Some(decision.during(Stage::Waiting, reason, message))
    }

    fn evict_sandboxes(&self) -> Option<Decision> {
        let (evictions, now) = (evict::of_dropped_handlers(self.context, self.diff)?, self.context.now);
        let cause = "pods run on a handler that is to go";
        Some(match self.progress.drain {
            Drain::NotBegun => self.commit(ChangeEvent::Drain(Drain::Evicting(now)), cause),
            Drain::Skipped(None) => self.commit(ChangeEvent::Drain(Drain::Skipped(Some(now))), cause),
            _ => self.evict(Step::EvictSandboxes(evictions), cause),
        })
    }

    fn change_os(&self) -> Option<Decision> {
        let os = self.diff.os();
        let touches_a_snapshotter = self.diff.find(|it| matches!(it, Difference::Snapshotter(..))).is_some();
        if (!os.is_settled() || touches_a_snapshotter || prepare::needs_restart(self.context, self.diff))
            && !(self.progress.guarded && self.context.observed.guard_present)
        {
            return Some(self.apply(Step::ArmGuard, "the container runtime may not survive what follows"));
        }
        // What only takes files away waits until the container runtime has forgotten them.
        if !os.arranged && (!os.usable || os.cost == Disruption::Reboot) {
            return Some(self.resolve(&Difference::Os(os.clone())));
        }
        if !os.awaits_reboot() {
            return None;
        }
        if !self.diff.is_enabled() && self.diff.config_edit().is_some() && !self.change.runtime.restarts_itself() {
            return Some(self.apply(Step::EditConfig, "the next boot lacks our handlers' files"));
        }
        if self.context.disruption().reboot == RebootPolicy::Manual {
            return Some(self.release());
        }
        Some(self.drain("the node is to reboot").unwrap_or_else(|| self.reboot()))
    }

    fn release(&self) -> Decision {
        let (boot_id, deployment) = (self.context.observed.facts.boot_id.clone(), self.diff.os().deployment.clone());
        let release = Release { boot_id: Some(boot_id), deployment };
        let decision = if self.progress.release.as_ref().is_none_or(|it| it.boot_id.is_none()) {
            self.commit(ChangeEvent::Released(release), "reboots are manual")
        } else if self.context.observed.reboot_requested.is_none() {
            self.attempt(Step::RequestReboot, "reboots are manual")
        } else {
            Decision::default()
        };
        decision.during(Stage::Waiting, Reason::WaitingForReboot, "the change is staged; drain and reboot the node")
    }

    fn change_files(&self) -> Option<Decision> {
        if prepare::needs_restart(self.context, self.diff)
            && self.context.observed.restart_harms_pods != Ok(false)
            && let Some(decision) = self.drain("a restart of the container runtime would end pods")
        {
            return Some(decision);
        }
        let is_due = |difference: &Difference| match difference {
            Difference::Os(_) | Difference::NotServed(_) | Difference::NotLoaded(..) | Difference::Inactive(_) => false,
            Difference::Link(_) => self.diff.is_enabled(),
            _ => true,
        };
        self.diff.find(is_due).map(|difference| self.resolve(difference))
    }

    fn restart(&self) -> Option<Decision> {
        let unit = &self.change.runtime.unit;
        let cause = match self.diff.unserved() {
            _ if prepare::runtime_is_outdated(self.context) => "its config has changed".to_owned(),
            Some(unserved) if self.progress.restart.is_done() => {
                let reason = if matches!(unserved, Difference::NotLoaded(..)) {
                    Reason::SnapshotterFailed
                } else {
                    Reason::HandlerNotServed
                };
                let error = Error::new(reason, format!("{unit} restarted, but {unserved}"));
                return Some(self.fail(&Step::RestartRuntime, error));
            }
            unserved => unserved?.to_string(),
        };
        let restart = self.attempt(Step::RestartRuntime, cause);
        Some(restart.during(Stage::Restarting, Reason::RestartingRuntime, format!("restarting {unit}")))
    }

    fn finish(&self) -> Decision {
        let message = if self.diff.is_enabled() { "trying each handler" } else { "checking that nothing is left" };
        let prover = Prover { context: self.context, diff: self.diff, purpose: Purpose::Change, cause: message };
        let decision = match self.diff.differences.first() {
            Some(left) if !matches!(left, Difference::Inactive(_)) => self.attempt(left.step(), left),
            inactive => {
                match (self.prove(&prover), prover.after_restart().filter(|_| self.progress.disturbed), inactive) {
                    (Err(decision), ordinary, _) => return decision.or(ordinary.unwrap_or_default()),
                    (Ok(_), Some(ordinary), _) => ordinary,
                    (Ok(_), None, Some(inactive)) => self.attempt(inactive.step(), "the version is proven"),
                    (Ok(proof), None, None) => self.commit(ChangeEvent::Verified(proof), "the host matches"),
                }
            }
        };
        decision.during(Stage::Verifying, Reason::Verifying, message)
    }

    fn prove(&self, prover: &Prover) -> Result<Proven, Box<Decision>> {
        // The pool's checks gate a version that is new to the node, and no more.
        let (good, context) = (&self.context.observed.last_good, self.context);
        let check = || if self.diff.version() == good.version() { Ok(None) } else { prover.check() };
        let Pending { decision, error } = match prover.probe(&[]).and_then(|handlers| Ok((handlers, check()?))) {
            Ok((handlers, checks)) => return Ok(context.proven(handlers, checks)),
            Err(pending) => *pending,
        };
        let Some(full) = error.filter(|error| error.reason == Reason::NodeFull) else { return Err(decision.into()) };
        if self.change.is_restore
            || context.grant().is_some_and(|it| it.proven && is_same_grant(it, &self.change.grant))
        {
            let why = |verify| Some(&full).filter(|_| verify != Verification::Handler);
            return Ok(context
                .proven(prover.handlers().map(|(_, it)| listed(&it.name, why(it.verification()))).collect(), None));
        }
        // Another node can be the canary, unless waiting keeps this one closed.
        let may_wait = good.works() && !self.progress.drain.is_cordoned() && self.progress.release.is_none();
        let release = ChangeEvent::Released(Release::default());
        Err(if may_wait { self.commit(release, full.message) } else { decision }.into())
    }

    fn drain(&self, cause: &str) -> Option<Decision> {
        Some(match self.progress.drain {
            Drain::Drained(_) | Drain::Skipped(_) => return None,
            // Pods that were listed before the cordon may not be all.
            Drain::Cordoned(_) if !self.context.node().unschedulable => {
                self.context.wait(Duration::ZERO).during(Stage::Draining, Reason::Draining, EVICTING)
            }
            Drain::Cordoned(_) => self.evict(Step::Drain(evict::for_drain(self.context)), cause),
            Drain::NotBegun | Drain::Evicting(_) => self.apply(Step::Cordon, cause),
        })
    }

    fn evict(&self, step: Step, cause: &str) -> Decision {
        let is_done = matches!(&step, Step::Drain(evictions) if *evictions == Evictions::default());
        let (action, timeout) = (self.action(step, cause), self.context.disruption().drain_timeout);
        let held = self.context.last_error(&action);
        let deadline = later(self.progress.drain.since().unwrap_or(self.context.now), timeout.into());
        // A restarted agent tries once, so that it can name what holds the drain.
        if let Some(held) = held.filter(|_| deadline <= self.context.now && !is_done) {
            let message = format!("evictions took more than {timeout}; {}", held.message);
            return self.fail(&action.step, Error::new(Reason::DrainTimeout, message));
        }
        let (message, budgets) = held.map_or((EVICTING, Vec::new()), |it| (&it.message, it.budgets.clone()));
        Decision { budgets, ..self.context.attempt(action) }.during(Stage::Draining, Reason::Draining, message)
    }

    fn reboot(&self) -> Decision {
        let decision = if self.context.memory.reboot_requested {
            self.context.wait(Duration::from_secs(10))
        } else {
            self.attempt(Step::Reboot, "a deployment is staged")
        };
        decision.during(Stage::Rebooting, Reason::Rebooting, "rebooting into the new deployment")
    }

    fn resolve(&self, difference: &Difference) -> Decision {
        self.apply(difference.step(), difference)
    }

    /// All of these read the same, so that they cost one status write between them.
    fn apply(&self, step: Step, cause: impl Display) -> Decision {
        let action = self.action(step, cause);
        match self.context.last_error(&action) {
            // What follows the guard's arming may get in a pod's way, so the node stays closed for it.
            Some(error) if error.reason == Reason::DiskFull && !self.progress.guarded => {
                self.context.attempt(action).held_by(Stage::Waiting, error)
            }
            Some(error) => self.context.attempt(action).held_by(Stage::Applying, error),
            None => self.context.attempt(action).during(Stage::Applying, Reason::Applying, "changing the host"),
        }
    }

    fn action(&self, step: Step, cause: impl Display) -> Action {
        Action::new(step, self.diff, cause).to(Purpose::Change)
    }

    fn attempt(&self, step: Step, cause: impl Display) -> Decision {
        self.context.attempt(self.action(step, cause))
    }

    fn commit(&self, event: ChangeEvent, cause: impl Display) -> Decision {
        self.context.commit(Event::Change(self.change.grant.clone(), event), self.diff, cause)
    }

    fn fail(&self, step: &Step, error: Error) -> Decision {
        let action = self.action(Step::Fail(step.name(), error), "the change cannot go on");
        match self.context.last_error(&action) {
            Some(excuse) => self.context.attempt(action).held_by(Stage::Waiting, excuse),
            None => self.context.attempt(action),
        }
    }
}
