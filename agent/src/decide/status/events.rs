//! Events, from the difference between two statuses. A state that lasts gives none.

use sandbar_api::Reason;
use sandbar_api::conditions::{self, DEGRADED, PROGRESSING, UPDATE_PREPARED, UPDATED};
use sandbar_api::{NextState, SandboxNodeStatus};

use crate::model::KubeEvent;

pub fn events(old: &SandboxNodeStatus, new: &SandboxNodeStatus) -> Vec<KubeEvent> {
    let holding = |status: &SandboxNodeStatus, type_| {
        let condition = conditions::find(&status.conditions, type_).filter(|it| it.status == "True");
        condition.map(|it| (it.reason.clone(), it.message.clone()))
    };
    let begun = |type_| holding(new, type_).filter(|now| Some(now) != holding(old, type_).as_ref());
    let ineligible = |status: &SandboxNodeStatus| {
        let next = status.next.as_ref().filter(|next| next.state == NextState::Ineligible);
        next.map(|next| (next.reason.to_string(), next.message.clone()))
    };
    let started = begun(UPDATE_PREPARED)
        .or_else(|| holding(new, UPDATE_PREPARED).filter(|_| new.accepted_grant != old.accepted_grant));
    let finished = holding(new, UPDATED).filter(|_| new.finished != old.finished);
    let normal = [
        started.map(|(_, message)| ("UpdateStarted".to_owned(), message)),
        finished.map(|(_, message)| ("UpdateFinished".to_owned(), message)),
        begun(PROGRESSING).filter(|(why, _)| *why == Reason::Drift),
    ];
    let warnings = [begun(DEGRADED), ineligible(new).filter(|now| Some(now) != ineligible(old).as_ref())];
    let event = |warning| move |(reason, note)| KubeEvent { warning, reason, note };
    normal.into_iter().flatten().map(event(false)).chain(warnings.into_iter().flatten().map(event(true))).collect()
}
