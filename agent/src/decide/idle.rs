//! With no change under way: begin one, keep the last good state, and clear up.

use std::time::Duration;

use sandbar_api::{Disruption, Grant, Reason, conditions};

use super::context::Context;
use super::decision::{Decision, Stage};
use super::{outdated, prepare, repair};
use crate::model::{Action, Event, Job, Step, later};

const AUDIT_INTERVAL: Duration = Duration::from_hours(6);

pub(super) fn decide(context: &Context) -> Decision {
    let Context { observed, state, .. } = context;
    if let Some(target) = observed.orphan.clone().filter(|_| context.spec().is_some()) {
        let adopted = Event::Adopted(target, observed.install_dir.clone());
        return context.commit(adopted, &observed.last_good, "the host serves a version that the state file lacks");
    }
    let tidying = tidy(context);
    let announced = conditions::is_true(&context.reported().conditions, conditions::UPDATE_COMPLETE);
    if context.is_finishing() && (tidying.action.is_some() || !announced) {
        let decision = tidying.or(context.wait(Duration::ZERO));
        return decision.during(Stage::Completing, Reason::CleaningUp, "removing what is no longer used");
    }

    let upkeep = state.last_good.as_ref().map(|installed| repair::decide(context, installed)).unwrap_or_default();
    let upkeep = upkeep.or(tidying).or(outdated::decide(context)).or(audit(context));
    let Some(desired) = &observed.desired else { return upkeep };
    // With the state file lost, the grant that installed this is used up and another is needed.
    let is_behind = desired.version() != observed.last_good.version() && context.failure().is_none();
    if context.fresh_grant().is_none() && !is_behind {
        return upkeep;
    }
    let preparation = prepare::decide(context, desired);
    let allowed = |grant: &Grant| {
        if context.reported().released_grant == Some(grant.id) { Disruption::None } else { grant.allows }
    };
    match context.fresh_grant().filter(|grant| preparation.fits(allowed(grant))) {
        Some(grant) => Decision { broken: upkeep.broken, ..prepare::begin(context, desired, grant) },
        None => Decision { request: None, ..upkeep }.or(preparation.decision),
    }
}

fn tidy(context: &Context) -> Decision {
    let observed = context.observed;
    if observed.guard_present {
        context.attempt(Action::new(Step::DisarmGuard, &observed.last_good, "no change is under way"))
    } else if !observed.garbage.is_empty() {
        context.attempt(Action::new(Step::Tidy, &observed.last_good, &observed.garbage))
    } else if observed.garbage.lingers && !observed.last_good.is_enabled() {
        // No event tells when the last shim has gone.
        context.wait(Duration::from_secs(2))
    } else {
        Decision::default()
    }
}

fn audit(context: &Context) -> Decision {
    let Context { observed, memory, now, .. } = context;
    let is_due = |dir: &&_| memory.audits.get(*dir).is_none_or(|(at, _)| later(*at, AUDIT_INTERVAL) <= *now);
    let audit = |dir| Action::new(Step::Run(Job::Audit(dir)), &observed.last_good, "a pass compares only some files");
    observed.unaudited.iter().find(is_due).map(|dir| context.attempt(audit(dir.clone()))).unwrap_or_default()
}
