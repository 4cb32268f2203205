//! Gets ready for a target without changing what runs, and works out what applying it will cost.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use sandbar_api::reasons::node as reason;
use sandbar_api::{BLOCKED_BY_LIMIT, Disruption, NextState, NextStatus, RebootPolicy, RunningSandboxes, text};

use super::{Action, Decision, Situation, Step, others};
use crate::observe::Survey;
use crate::problem::Problem;

pub(super) struct Preparation {
    /// With the request for a grant, or with why there is none.
    pub decision: Decision,
    /// Nothing is wrong with the target, though it may have to wait.
    pub staged: bool,
}

impl Preparation {
    pub fn fits(&self, allowed: Disruption) -> bool {
        self.decision.request.as_ref().is_some_and(|it| it.state == NextState::Prepared && it.disruption <= allowed)
    }
}

pub(super) fn decide(situation: &Situation, survey: &Rc<Survey>) -> Preparation {
    if situation.has_nothing_to_remove(survey) {
        return Preparation { decision: prepared(survey, Disruption::None, true), staged: true };
    }
    if let Some(decision) = staging(situation, survey) {
        return Preparation { decision, staged: false };
    }
    let cost = situation.cost(survey);
    let decision = waiting(situation, survey, cost).unwrap_or_else(|| {
        let applied = situation.record.change.is_none() && survey.is_applied() && cost == Disruption::None;
        prepared(survey, cost, applied)
    });
    Preparation { decision, staged: true }
}

/// `None` once the target is eligible and its files are at hand.
fn staging(situation: &Situation, survey: &Rc<Survey>) -> Option<Decision> {
    let seen = situation.seen;
    let restart = seen.restart_harms_pods.as_ref().err().filter(|_| survey.needs_restart());
    if let Some(problem) = seen.runtime.cri.as_ref().err().or(survey.blocker.as_ref()).or(restart) {
        let pause = if problem.is_passing() { Duration::from_secs(2) } else { Duration::from_mins(1) };
        return Some(obstacle(survey, problem).or(situation.wait(pause)));
    }
    let (payload, flaw) = survey.unstaged.as_ref()?;
    let attempt = situation.attempt(Action::new(Step::Stage, survey, flaw));
    let message = format!("downloading and unpacking extension {}", payload.extension);
    let answer = match &attempt.trouble {
        Some(problem) => obstacle(survey, problem),
        None => request(survey, NextState::Preparing, reason::PREPARING, &message),
    };
    Some(answer.or(attempt))
}

/// `None` once nobody else is in the way.
pub(super) fn waiting(situation: &Situation, survey: &Survey, cost: Disruption) -> Option<Decision> {
    let pods = situation.pods_to_vacate(survey);
    if !pods.is_empty() && !situation.evicts() {
        let message = format!("waiting for these pods to end: {}", text::some_of(&pods, 5));
        let mut decision = request(survey, NextState::Blocked, reason::SANDBOXES_RUNNING, &message);
        if let Some(request) = &mut decision.request {
            request.blocked_by = pods.into_iter().take(BLOCKED_BY_LIMIT).map(Into::into).collect();
            request.disruption = cost;
        }
        // No event tells when a sandbox ends, and each look at an rpm-ostree host runs a program.
        let pause = Duration::from_secs(if survey.os.cost == Disruption::Reboot { 5 } else { 1 });
        return Some(decision.or(situation.wait(pause)));
    }
    // Once the node is ours to drain, stopping halfway would help nobody.
    let cordoned = situation.record.change.as_ref().is_some_and(|change| change.progress.cordoned);
    let disturbs = cost > Disruption::None || !survey.os.arranged;
    let busy = survey.os.busy.clone().or_else(|| others::at_work(situation.node).filter(|_| disturbs && !cordoned))?;
    Some(obstacle(survey, &busy).or(situation.wait(Duration::from_secs(5))))
}

pub(super) fn prepared(survey: &Survey, cost: Disruption, already_applied: bool) -> Decision {
    let (reason, message) = match cost {
        _ if already_applied => (reason::ALREADY_APPLIED, "the host matches already"),
        Disruption::None => (reason::WAITING_FOR_GRANT, "prepared; applying it disturbs no pod"),
        Disruption::RuntimeRestart => (reason::WAITING_FOR_GRANT, "prepared; it needs a container runtime restart"),
        Disruption::Drain => (reason::WAITING_FOR_GRANT, "prepared; it needs pods to be evicted"),
        Disruption::Reboot => (reason::WAITING_FOR_GRANT, "prepared; it needs a drain and a reboot"),
    };
    let decision = request(survey, NextState::Prepared, reason, message);
    Decision { request: decision.request.map(|it| NextStatus { disruption: cost, already_applied, ..it }), ..decision }
}

fn obstacle(survey: &Survey, problem: &Problem) -> Decision {
    let state = match problem {
        _ if problem.is_passing() => NextState::Blocked,
        _ if problem.is_ineligible() => NextState::Ineligible,
        _ => NextState::Failed,
    };
    let trouble = (state == NextState::Failed).then(|| problem.clone());
    Decision { trouble, ..request(survey, state, &problem.reason, &problem.message) }
}

fn request(survey: &Survey, state: NextState, reason: &str, message: &str) -> Decision {
    let request = NextStatus {
        config_version: survey.version().to_owned(),
        state,
        disruption: Disruption::None,
        already_applied: false,
        reason: reason.into(),
        message: text::message(message),
        blocked_by: Vec::new(),
    };
    Decision { request: Some(request), ..Decision::default() }
}

impl Situation<'_> {
    /// Disabling such a host needs nothing of it, not even a container runtime that is known.
    pub(super) fn has_nothing_to_remove(&self, survey: &Survey) -> bool {
        !survey.target.is_enabled()
            && self.record.current.is_none()
            && self.record.change.is_none()
            && survey.linked
            && survey.modules_in_place
            && survey.os.is_settled()
            && survey.plan.registered.is_empty()
    }

    /// The costliest thing that is left to do.
    pub(super) fn cost(&self, survey: &Survey) -> Disruption {
        let evictions = self.evicts() && !self.pods_to_vacate(survey).is_empty();
        let least = if evictions { Disruption::Drain } else { Disruption::None };
        if survey.os.cost == Disruption::Reboot && self.leaves_reboot_to_others() {
            return least;
        }
        let restart = match &self.seen.restart_harms_pods {
            _ if !self.needs_restart(survey) => Disruption::None,
            Ok(false) => Disruption::RuntimeRestart,
            Ok(true) | Err(_) => Disruption::Drain,
        };
        least.max(restart).max(survey.os.cost)
    }

    pub(super) fn needs_restart(&self, survey: &Survey) -> bool {
        survey.needs_restart() || self.runtime_is_stale()
    }

    /// The container runtime has been running since before our last edit.
    pub(super) fn runtime_is_stale(&self) -> bool {
        let stale = self.record.change.as_ref().and_then(|change| change.progress.stale_runtime.as_ref());
        stale.is_some() && stale == self.seen.cri().map(|cri| &cri.run)
    }

    /// The pods on handlers of ours that the target drops.
    pub(super) fn pods_to_vacate(&self, survey: &Survey) -> Vec<String> {
        let mut ours: BTreeSet<String> = survey.plan.registered.iter().cloned().collect();
        ours.extend(self.seen.good.target.handler_names());
        self.seen.pods_on(&(&ours - &survey.target.handler_names()))
    }

    fn evicts(&self) -> bool {
        self.spec.is_some_and(|spec| spec.disruption.running_sandboxes == RunningSandboxes::Evict)
    }

    pub(super) fn leaves_reboot_to_others(&self) -> bool {
        self.spec.is_some_and(|spec| spec.disruption.reboot == RebootPolicy::Manual)
    }
}
