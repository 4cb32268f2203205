//! With no change under way: begin one, keep the last good state, and clear up.

use std::rc::Rc;
use std::time::Duration;

use sandbar_api::reasons::node as reason;
use sandbar_api::{Grant, conditions};

use super::{Action, Decision, Situation, Stage, Step, prepare, recent, repair};
use crate::observe::Survey;
use crate::record::{Change, Progress};

pub(super) fn decide(situation: &Situation) -> Decision {
    let Situation { seen, record, .. } = situation;
    let tidying = tidy(situation);
    let announced = conditions::is_true(&situation.reported.conditions, conditions::UPDATE_COMPLETE);
    if situation.is_finishing() && (tidying.action.is_some() || !announced) {
        let decision = tidying.or(situation.wait(Duration::ZERO));
        return decision.during(Stage::Completing, reason::CLEANING_UP, "removing what is no longer used");
    }

    let upkeep = record.current.as_ref().map(|installed| repair::decide(situation, installed)).unwrap_or_default();
    let upkeep = upkeep.or(tidying);
    let Some(desired) = &seen.desired else { return upkeep };
    if let Some(grant) = situation.fresh_grant() {
        let preparation = prepare::decide(situation, desired);
        if preparation.fits(grant.allows) {
            return Decision { broken: upkeep.broken, ..begin(situation, desired, grant) };
        }
        return Decision { request: None, ..upkeep }.or(preparation.decision);
    }
    // The state file was lost, so the grant that installed this is used up and another is needed.
    if desired.version() != seen.good.version() && situation.failure().is_none() {
        return Decision { request: None, ..upkeep }.or(prepare::decide(situation, desired).decision);
    }
    upkeep
}

fn begin(situation: &Situation, desired: &Rc<Survey>, grant: &Grant) -> Decision {
    let (seen, cause) = (situation.seen, format!("grant {} allows {:?}", grant.id, grant.allows));
    let known = seen.runtime.runtime.clone().zip(seen.runtime.version.clone());
    situation.note("Begin", desired, &cause, |record| {
        let Some((runtime, runtime_version)) = known.filter(|_| !situation.has_nothing_to_remove(desired)) else {
            return record.finish(grant.clone());
        };
        let repaired = record.current.as_mut().filter(|_| desired.version() == seen.good.version());
        if let Some(installed) = repaired.filter(|_| !desired.is_applied()) {
            installed.repairs = [recent(&installed.repairs, situation.now), vec![situation.now]].concat();
        }
        record.install_dir = Some(seen.install_dir.clone());
        record.change = Some(Change {
            target: desired.target.clone(),
            grant: grant.clone(),
            runtime,
            runtime_version,
            progress: Progress::default(),
            failure: None,
        });
    })
}

fn tidy(situation: &Situation) -> Decision {
    let seen = situation.seen;
    if seen.guard_present {
        situation.attempt(Action::new(Step::DisarmGuard, &seen.good, "no change is under way"))
    } else if !seen.litter.is_empty() {
        situation.attempt(Action::new(Step::Tidy, &seen.good, seen.litter.to_string()))
    } else if seen.litter.lingers && !seen.good.target.is_enabled() {
        // No event tells when the last shim has gone.
        situation.wait(Duration::from_secs(2))
    } else {
        Decision::default()
    }
}
