//! `Updated`, and a condition for each step of a change.
//!
//! Which steps are done is read from the last status, since each was announced there before it ran.

use sandbar_api::conditions::{
    self, APPLIED_FILES_AND_OS, CORDONED, DRAINED, Finding, REBOOTED_NODE, RESUMED, STEPS, UNCORDONED, UPDATE_COMPLETE,
    UPDATE_EXECUTED, UPDATE_POST_ACTION_COMPLETE, UPDATE_PREPARED, UPDATED,
};
use sandbar_api::reasons::node as reason;

use crate::decide::{Decision, Situation, Stage};

fn running(stage: Option<Stage>) -> &'static [&'static str] {
    match stage {
        Some(Stage::Applying) => &[UPDATE_EXECUTED, APPLIED_FILES_AND_OS],
        Some(Stage::Draining) => &[UPDATE_EXECUTED, DRAINED],
        Some(Stage::Rebooting) => &[REBOOTED_NODE],
        Some(Stage::Restarting) => &[UPDATE_POST_ACTION_COMPLETE],
        Some(Stage::Verifying) => &[RESUMED],
        _ => &[],
    }
}

pub(super) fn findings(situation: &Situation, decision: &Decision) -> Vec<(&'static str, Finding)> {
    let Situation { record, reported, seen, .. } = situation;
    let (stage, not_yet) = (decision.stage(), Finding::new(false, reason::NOT_YET_OCCURRED, ""));
    let completing = stage == Some(Stage::Completing);
    let failure = record.change.as_ref().map_or(situation.failure(), |change| change.failure.as_ref());
    let attempt = match (&record.change, failure) {
        (Some(change), _) => Some((change.target.config_version.as_str(), change.grant.id)),
        (None, Some(failure)) => Some((failure.config_version.as_str(), failure.grant)),
        (None, None) => situation.grant().filter(|_| completing).map(|grant| (seen.good.version(), grant.id)),
    };
    let Some((version, grant)) = attempt else {
        let updated = match seen.desired.as_ref().filter(|desired| desired.version() != seen.good.version()) {
            Some(desired) => Finding::new(false, reason::PREPARING, format!("not at version {}", desired.version())),
            None => Finding::new(true, reason::DONE, format!("at version {}", seen.good.version())),
        };
        let steps = STEPS.map(|step| (step, not_yet.clone()));
        return [(UPDATED, updated)].into_iter().chain(steps).collect();
    };

    let prepared = Finding::new(true, reason::DONE, format!("accepted version {version} under grant {grant}"));
    // The message is the only place where a status names the grant that its steps belong to.
    let same_attempt =
        conditions::find(&reported.conditions, UPDATE_PREPARED).is_some_and(|it| it.message == prepared.message);
    let before = |step| conditions::find(&reported.conditions, step).filter(|_| same_attempt);
    let was = |step, status: &str| before(step).is_some_and(|condition| condition.status == status);
    let cordoned = record.change.as_ref().is_some_and(|change| change.progress.cordoned);
    let done = Finding::new(true, reason::DONE, "");
    let finding = |step: &'static str| match (&decision.activity, failure, before(step)) {
        _ if step == UPDATE_PREPARED => prepared.clone(),
        _ if step == CORDONED && cordoned => done.clone(),
        _ if step == UNCORDONED && !cordoned && was(CORDONED, "True") => done.clone(),
        _ if step == UPDATE_COMPLETE && completing => done.clone(),
        (Some(activity), None, _) if running(stage).contains(&step) => {
            Finding::new(None, &activity.reason, &activity.message)
        }
        (Some(activity), None, _) if activity.reason == reason::WAITING_FOR_REBOOT && step == REBOOTED_NODE => {
            Finding::new(None, &activity.reason, &activity.message)
        }
        (_, Some(failure), _) if was(step, "Unknown") => Finding::new(false, &failure.reason, &failure.message),
        (_, Some(_), Some(old)) if old.status == "False" => Finding::new(false, &old.reason, &old.message),
        // A drain that was broken off did not happen.
        _ if step == DRAINED && stage == Some(Stage::Parked) && was(step, "Unknown") => not_yet.clone(),
        _ if was(step, "Unknown") || was(step, "True") => done.clone(),
        _ if completing => Finding::new(false, reason::NOT_NEEDED, ""),
        _ => not_yet.clone(),
    };
    let updated = match failure {
        Some(failure) => Finding::new(false, &failure.reason, format!("version {version} failed")),
        None => Finding::new(false, reason::APPLYING, format!("moving to version {version}")),
    };
    [(UPDATED, updated)].into_iter().chain(STEPS.map(|it| (it, finding(it)))).collect()
}
