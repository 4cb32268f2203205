//! Keeps the last good state as it was verified.

use std::time::Duration;

use sandbar_api::{Disruption, Grant, Reason, conditions};
use sandbar_runtime_config::Runtime;

use super::context::Context;
use super::decision::{Decision, Stage};
use super::{fresh, others, prepare};
use crate::model::{Action, Difference, Error, Event, Installed, Purpose, Step, later};

/// Someone else's restart of the container runtime is no news.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn decide(context: &Context, installed: &Installed) -> Decision {
    let good = &context.observed.last_good;
    if let Err(error) = &context.observed.runtime.cri {
        let is_lasting = context.memory.outage.since.is_some_and(|since| later(since, GRACE) <= context.now);
        let error = is_lasting.then(|| error.clone());
        return Decision {
            error: error.clone(),
            broken: error,
            is_proving: !is_lasting,
            ..context.wait(Duration::from_secs(1))
        };
    }
    if let Some(spec) = context.spec().filter(|spec| spec.retry != installed.retry) {
        return context.commit(Event::RetryRequested(spec.retry.clone()), good, "a retry was asked for");
    }
    if let Some(error) = &good.blocker {
        let broken = (!good.works()).then(|| error.clone());
        return Decision { error: Some(error.clone()), broken, ..context.wait(Duration::from_mins(1)) };
    }
    // What the OS holds beyond ours, or may not be asked about now, is no drift.
    let is_drift = |difference: &Difference| match difference {
        Difference::Os(os) => !os.usable || (!os.arranged && os.busy.is_none()),
        difference => !matches!(difference, Difference::OutdatedLauncher),
    };
    let Some(drift) = good.find(is_drift) else { return settle(context, installed) };
    let broken = (!good.works()).then(|| Error::new(Reason::Drift, drift.to_string()));
    // Only `spec.desired` gives leave to write.
    let decision = if context.grant().is_some() { repair(context, installed, drift) } else { Decision::default() };
    Decision { broken, ..decision }
}

fn needs_grant(context: &Context, drift: &Difference) -> bool {
    let observed = context.observed;
    match drift {
        Difference::Os(os) => {
            os.busy.is_some() || os.cost > Disruption::None || others::at_work(context.node(), false).is_some()
        }
        // The running container runtime has our handlers still, so only its next start needs the file.
        Difference::RuntimeConfig(_) => {
            observed.last_good.unserved().is_some() || observed.runtime.runtime.iter().any(Runtime::restarts_itself)
        }
        // It serves nobody as it is.
        Difference::Snapshotter(..) => false,
        _ => drift.cost() > Disruption::None,
    }
}

fn repair(context: &Context, installed: &Installed, drift: &Difference) -> Decision {
    let good = &context.observed.last_good;
    if let Some(halted) = &installed.halted {
        return Decision { error: Some(halted.clone()), ..Decision::default() };
    }
    if let Some(restore) = restore_after_boot(context, installed) {
        return restore;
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

/// Where `/etc` is made anew at each boot, the node's own sandboxes cannot start until the handlers are back. So that
/// waits for no slot, pause or window, and is no fight.
fn restore_after_boot(context: &Context, installed: &Installed) -> Option<Decision> {
    let (observed, allows) = (context.observed, Disruption::RuntimeRestart);
    let is_new_boot = installed.boot_id.as_ref().is_some_and(|boot_id| *boot_id != observed.facts.boot_id);
    let is_wanted = observed.desired.as_ref().is_some_and(|desired| desired.is_enabled());
    let good = &observed.last_good;
    let grant = Grant {
        id: prepare::OWN_GRANT,
        at: conditions::time(context.now),
        allows,
        exempt: true,
        proven: true,
        retry: installed.retry.clone(),
    };
    (is_new_boot && is_wanted && good.needs_restart() && prepare::decide(context, good).fits(allows))
        .then(|| prepare::begin(context, good, &grant))
}

/// The host matches.
fn settle(context: &Context, installed: &Installed) -> Decision {
    let (good, boot_id) = (&context.observed.last_good, &context.observed.facts.boot_id);
    let is_proven = installed.verified_on == context.observed.fingerprint();
    let upkeep = match good.find(|it| matches!(it, Difference::OutdatedLauncher)) {
        Some(outdated) if context.grant().is_some() => context.attempt(Action::new(Step::Link, good, outdated)),
        _ if is_proven && (installed.repaired.is_some() || installed.halted.is_some()) => {
            context.commit(Event::RepairEnded, good, "the host matches again")
        }
        _ if installed.boot_id.as_ref() != Some(boot_id) => {
            context.commit(Event::Booted(boot_id.clone()), good, "the host matches in this boot")
        }
        _ => match context.observed.loaded_config.clone().filter(|it| installed.loaded_config.as_ref() != Some(it)) {
            Some(loaded) => context.commit(Event::ConfigLoaded(loaded), good, "the container runtime has started"),
            None => Decision::default(),
        },
    };
    upkeep.or(fresh::decide(context, installed))
}
