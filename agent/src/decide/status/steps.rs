//! `Updated`, and a condition for each step of a change.
//!
//! Which steps are done is read from the last status, since each was announced there before it ran.

use sandbar_api::Reason;
use sandbar_api::conditions::{
    self, APPLIED_FILES_AND_OS, CORDONED, DRAINED, Finding, REBOOTED_NODE, RESUMED, STEPS, UNCORDONED, UPDATE_COMPLETE,
    UPDATE_EXECUTED, UPDATE_POST_ACTION_COMPLETE, UPDATE_PREPARED, UPDATED,
};

use crate::decide::context::Context;
use crate::decide::decision::{Activity, Decision, Stage};
use crate::model::is_same_grant;

fn running(activity: &Activity) -> &'static [&'static str] {
    match (activity.stage, &activity.reason) {
        (Stage::Applying, _) => &[UPDATE_EXECUTED, APPLIED_FILES_AND_OS],
        (Stage::Draining, _) => &[UPDATE_EXECUTED, DRAINED],
        (Stage::Rebooting, _) | (_, Reason::WaitingForReboot) => &[REBOOTED_NODE],
        (Stage::Restarting, _) => &[UPDATE_POST_ACTION_COMPLETE],
        (Stage::Verifying, _) | (_, Reason::ProbePending | Reason::NodeFull) => &[RESUMED],
        _ => &[],
    }
}

pub(super) fn findings(context: &Context, decision: &Decision) -> Vec<(&'static str, Finding)> {
    let (reported, good) = (context.reported(), &context.observed.last_good.target);
    let desired = context.observed.desired.as_ref().map(|desired| &desired.target);
    let (stage, not_yet) = (decision.stage(), Finding::new(false, Reason::NotYetOccurred, ""));
    let completing = stage == Some(Stage::Completing);
    let failure = context.state.granted_change().map_or(context.failure(), |change| change.failure.as_ref());
    let attempt = match (context.state.granted_change(), failure) {
        (Some(change), _) => Some((&change.target, &change.grant)),
        (None, Some(_)) => desired.zip(context.grant()),
        (None, None) => context.grant().filter(|_| completing).map(|grant| (good, grant)),
    };
    let Some((version, grant)) = attempt.map(|(target, grant)| (target.describe(), grant)) else {
        let updated = match desired.filter(|desired| desired.config_version != good.config_version) {
            Some(desired) => Finding::new(false, Reason::Preparing, format!("not yet at {}", desired.describe())),
            None => Finding::new(true, Reason::Done, format!("at {}", good.describe())),
        };
        return [(UPDATED, updated)].into_iter().chain(STEPS.map(|step| (step, not_yet.clone()))).collect();
    };

    // An older agent's status names no grant.
    let same_attempt = reported.accepted_grant.as_ref().is_none_or(|accepted| is_same_grant(accepted, grant));
    let before = |step| conditions::find(&reported.conditions, step).filter(|_| same_attempt);
    let was = |step, status: &str| before(step).is_some_and(|condition| condition.status == status);
    let cordoned = context.state.change.as_ref().is_some_and(|change| change.progress.drain.is_cordoned());
    let done = Finding::new(true, Reason::Done, "");
    let finding = |step: &'static str| match (&decision.activity, failure, before(step)) {
        _ if step == UPDATE_PREPARED => Finding::new(true, Reason::Done, format!("began the change to {version}")),
        _ if step == CORDONED && cordoned => done.clone(),
        _ if step == UNCORDONED && !cordoned && was(CORDONED, "True") => done.clone(),
        _ if step == UPDATE_COMPLETE && completing => done.clone(),
        (Some(activity), None, _) if running(activity).contains(&step) => {
            Finding::new(None, &activity.reason, &activity.message)
        }
        (_, Some(failure), _) if was(step, "Unknown") => Finding::new(false, &failure.reason, &failure.message),
        (_, Some(_), Some(old)) if old.status == "False" => Finding::new(false, &old.reason, &old.message),
        // A drain that was broken off did not happen.
        _ if step == DRAINED && stage == Some(Stage::Waiting) && was(step, "Unknown") => not_yet.clone(),
        _ if was(step, "Unknown") || was(step, "True") => done.clone(),
        _ if completing => Finding::new(false, Reason::NotNeeded, ""),
        _ => not_yet.clone(),
    };
    let updated = match failure {
        Some(failure) => Finding::new(false, &failure.reason, format!("the change to {version} failed")),
        None => Finding::new(false, Reason::Applying, format!("moving to {version}")),
    };
    [(UPDATED, updated)].into_iter().chain(STEPS.map(|it| (it, finding(it)))).collect()
}
