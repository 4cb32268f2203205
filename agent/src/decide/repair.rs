//! Keeps the last good state as it was verified.

use std::time::Duration;

use sandbar_api::{Disruption, Reason};
use sandbar_runtime_config::Runtime;

use super::context::Context;
use super::decision::{Decision, Stage};
use super::{others, prepare, proof};
use crate::model::{Action, Difference, Error, Event, Installed, Purpose, later};

/// Someone else's restart of the container runtime is no news.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn decide(context: &Context, installed: &Installed) -> Decision {
    let good = &context.observed.last_good;
    if let Err(error) = &context.observed.runtime.cri {
        let is_lasting = context.memory.outage.since.is_some_and(|since| later(since, GRACE) <= context.now);
        let error = is_lasting.then(|| error.clone());
        return Decision { error: error.clone(), broken: error, ..context.wait(Duration::from_secs(1)) };
    }
    if let Some(spec) = context.spec().filter(|spec| spec.retry != installed.retry) {
        return context.commit(Event::RetryRequested(spec.retry.clone()), good, "a retry was asked for");
    }
    if let Some(error) = &good.blocker {
        let broken = (!good.works()).then(|| error.clone());
        return Decision { error: Some(error.clone()), broken, ..context.wait(Duration::from_mins(1)) };
    }
    // What the OS holds beyond ours, or may not be asked about now, is no drift.
    let is_drift =
        |it: &Difference| !matches!(it, Difference::Os(os) if os.usable && (os.arranged || os.busy.is_some()));
    let Some(drift) = good.find(is_drift) else { return prove(context, installed) };
    let broken = (!good.works()).then(|| Error::new(Reason::Drift, drift.to_string()));
    // Only `spec.desired` gives leave to write.
    let decision = if context.grant().is_some() { repair(context, installed, drift) } else { Decision::default() };
    Decision { broken, ..decision }
}

fn needs_grant(context: &Context, drift: &Difference) -> bool {
    let observed = context.observed;
    match drift {
        Difference::Os(os) => {
            os.busy.is_some() || os.cost > Disruption::None || others::at_work(context.node()).is_some()
        }
        // The running container runtime has our handlers still, so only its next start needs the file.
        Difference::RuntimeConfig(_) => {
            observed.last_good.unserved().is_some()
                || observed.runtime.runtime.as_ref().is_some_and(Runtime::restarts_itself)
        }
        _ => drift.cost() > Disruption::None,
    }
}

fn repair(context: &Context, installed: &Installed, drift: &Difference) -> Decision {
    let good = &context.observed.last_good;
    if let Some(halted) = &installed.halted {
        return Decision { error: Some(halted.clone()), ..Decision::default() };
    }
    let action = (!needs_grant(context, drift)).then(|| Action::new(drift.step(), good, drift).to(Purpose::Repair));
    let continues = action
        .as_ref()
        .zip(installed.repaired.as_ref())
        .is_some_and(|(it, done)| !done.contains(&it.key().to_string()));
    if !continues && installed.repairs.are_used_up(context.now) {
        let fight = Error::fight(drift);
        return context.commit(Event::Halted(fight.clone()), good, fight.message);
    }
    let decision = match action {
        Some(action) if continues => context.attempt(action),
        Some(_) => context.commit(Event::RepairBegan(context.now), good, drift),
        // After a rollback, the only grant to be had is a retry or a changed spec.
        None if context.failure().is_some() => return Decision::default(),
        None => prepare::decide(context, good).decision,
    };
    decision.during(Stage::Repairing, Reason::Drift, drift.to_string())
}

/// The host matches. What is left is to know that it works.
fn prove(context: &Context, installed: &Installed) -> Decision {
    let (good, host) = (&context.observed.last_good, context.observed.fingerprint().unwrap_or_default());
    if installed.verified_on.as_ref() != Some(&host) || installed.handlers.iter().any(|it| it.message.is_some()) {
        let cause = format!("not yet verified on {host}");
        return match proof::prove(context, good, Purpose::Upkeep, &cause) {
            Ok(handlers) => context.commit(Event::Proven(handlers, host), good, cause),
            Err(failed) if failed.error.is_some() && installed.verified_on.is_some() => {
                context.commit(Event::Disproven, good, "a probe failed")
            }
            Err(pending) => Decision { broken: pending.error.clone(), ..*pending },
        };
    }
    if installed.repaired.is_some() || installed.halted.is_some() {
        return context.commit(Event::RepairEnded, good, "the host matches again");
    }
    Decision::default()
}
