//! Gets ready for a target without changing what runs, and works out what applying it will cost.

use std::sync::Arc;
use std::time::Duration;

use sandbar_api::conditions::{self, PROGRESSING};
use sandbar_api::reasons::Class;
use sandbar_api::{BLOCKED_BY_LIMIT, Disruption, Grant, NextState, Reason, RebootPolicy, RunningSandboxes, text};

use super::context::Context;
use super::decision::Decision;
use super::{evict, others, proof};
use crate::model::{Action, Change, Difference, Error, Event, FIRST_REPORT, HostDiff, Progress, Step};

/// The id of a grant that the agent gives itself. The controller counts from 1.
pub(super) const OWN_GRANT: i64 = 0;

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

pub(super) fn decide(context: &Context, diff: &Arc<HostDiff>) -> Preparation {
    if has_nothing_to_remove(context, diff) {
        return Preparation { decision: prepared(diff, Disruption::None, true), staged: true };
    }
    if let Some(decision) = staging(context, diff) {
        return Preparation { decision, staged: false };
    }
    let cost = cost(context, diff);
    let decision = waiting(context, diff, cost).unwrap_or_else(|| {
        prepared(diff, cost, context.state.change.is_none() && diff.is_applied() && cost == Disruption::None)
    });
    Preparation { decision, staged: true }
}

/// Begins a change under `grant`, or hands the one under way over to it.
pub(super) fn begin(context: &Context, desired: &Arc<HostDiff>, grant: &Grant) -> Decision {
    let observed = context.observed;
    let runtime = observed.runtime.runtime.clone().zip(observed.runtime.version.clone());
    let event = match runtime.filter(|_| !has_nothing_to_remove(context, desired)) {
        None => Event::Skipped(grant.clone()),
        Some((runtime, runtime_version)) => Event::Began {
            change: Box::new(Change {
                target: desired.target.clone(),
                grant: grant.clone(),
                runtime,
                runtime_version,
                progress: Progress::default(),
                failure: None,
                is_restore: grant.id == OWN_GRANT,
            }),
            install_dir: observed.install_dir.clone(),
            at: context.now,
            is_repair: grant.id != OWN_GRANT
                && context.state.change.is_none()
                && desired.version() == observed.last_good.version()
                && !desired.is_applied(),
        },
    };
    context.commit(event, desired, format_args!("it is the node's turn, which allows {:?}", grant.allows))
}

/// `None` once the target is eligible, its files are at hand, and it could be registered and probed.
fn staging(context: &Context, diff: &Arc<HostDiff>) -> Option<Decision> {
    let observed = context.observed;
    let restart = observed.restart_harms_pods.as_ref().err().filter(|_| diff.needs_restart());
    if let Some(error) = observed.runtime.cri.as_ref().err().or(diff.blocker.as_ref()).or(restart) {
        let pause = if error.is_transient() { Duration::from_secs(2) } else { Duration::from_mins(1) };
        return Some(obstacle(diff, error).or(context.wait(pause)));
    }
    let (attempt, error, message) = if let Some(unstaged @ Difference::Payload(payload, _)) = diff.unstaged() {
        let attempt = context.attempt(Action::new(unstaged.step(), diff, unstaged));
        let error = attempt.error.clone();
        let progress = context.memory.transfers.get(&payload.dir).map(|it| format!(": {it}")).unwrap_or_default();
        // A download wakes nobody until it ends.
        let attempt = if attempt.jobs.is_empty() { attempt } else { attempt.or(context.wait(FIRST_REPORT)) };
        (attempt, error, format!("downloading and unpacking extension {}{progress}", payload.extension))
    } else if let Some(check) = check_config(context, diff) {
        let attempt = context.attempt(check);
        let error = attempt.error.clone();
        (attempt, error, "checking the container runtime's config".to_owned())
    } else {
        let (attempt, refusal) = proof::check_admission(context, diff)?;
        (attempt, refusal, "asking whether a probe pod would be admitted".to_owned())
    };
    let preparing = || Decision::request(diff, NextState::Preparing, Disruption::None, Reason::Preparing, &message);
    Some(error.map_or_else(preparing, |error| obstacle(diff, &error)).or(attempt))
}

/// The program on disk may be newer than the one that runs, and refuse its config. A pending edit is checked only
/// when it is about to be loaded.
fn check_config(context: &Context, diff: &Arc<HostDiff>) -> Option<Action> {
    let is_due = diff.is_enabled() && diff.config_edit().is_some() && context.state.change.is_none();
    let config = context
        .observed
        .config_in_effect()
        .filter(|it| is_due && Some(*it) != context.memory.checked_config.as_ref())?;
    Some(Action::new(Step::CheckConfig(config.clone()), diff, "the config will be edited"))
}

/// `None` once nobody else is in the way.
pub(super) fn waiting(context: &Context, diff: &HostDiff, cost: Disruption) -> Option<Decision> {
    if let Some(Err(error)) = context.observed.pods.as_ref().filter(|_| !evict::dropped(context, diff).is_empty()) {
        return Some(obstacle(diff, error).or(context.wait(Duration::from_secs(5))));
    }
    if let Some(decision) = await_sandboxes(context, diff, cost) {
        return Some(decision);
    }
    let restarts = cost == Disruption::Reboot || (cost > Disruption::None && diff.needs_restart());
    if let Some(error) = others::pending_edit(context).filter(|_| restarts) {
        return Some(obstacle(diff, &error).or(context.wait(Duration::from_mins(1))));
    }
    // Once the node is ours to drain, stopping halfway would help nobody.
    let is_cordoned = context.state.change.as_ref().is_some_and(|change| change.progress.drain.is_cordoned());
    let disturbs = cost > Disruption::None || !diff.os().arranged;
    let only_removes = !diff.is_enabled() || (diff.os().usable && !diff.os().live);
    let others = || others::at_work(context.node(), only_removes).filter(|_| disturbs && !is_cordoned);
    let busy = diff.os().busy.clone().or_else(others).or_else(|| evict::bare_pods_in_the_way(context, diff))?;
    Some(obstacle(diff, &busy).or(context.wait(Duration::from_secs(5))))
}

/// Whether a drain lies ahead, and has not begun.
pub(super) fn will_drain(context: &Context, diff: &HostDiff) -> bool {
    let drain = context.state.change.as_ref().map(|change| change.progress.drain).unwrap_or_default();
    let needs_one = if diff.os().cost == Disruption::Reboot {
        context.disruption().reboot != RebootPolicy::Manual
    } else {
        needs_restart(context, diff) && context.observed.restart_harms_pods != Ok(false)
    };
    needs_one && !drain.is_cordoned() && !drain.is_done()
}

fn await_sandboxes(context: &Context, diff: &HostDiff, cost: Disruption) -> Option<Decision> {
    let pods = Vec::from_iter(evict::pods_on_dropped_handlers(context, diff));
    if pods.is_empty() || context.disruption().running_sandboxes == RunningSandboxes::Evict {
        return None;
    }
    let names = text::some_of(&pods.iter().map(ToString::to_string).collect::<Vec<_>>(), 5);
    let message = format!("waiting for these pods to end: {names}");
    let mut decision = Decision::request(diff, NextState::Blocked, cost, Reason::SandboxesRunning, &message);
    decision.request.as_mut()?.blocked_by = pods.into_iter().take(BLOCKED_BY_LIMIT).collect();
    // The longer it has lasted, the less a second matters.
    let since = conditions::find(&context.reported().conditions, PROGRESSING).map(|it| it.last_transition_time.0);
    let waited = since.map(|since| context.now.duration_since(since).unsigned_abs()).unwrap_or_default();
    let pause = (waited / 16).clamp(Duration::from_millis(500), Duration::from_secs(15));
    let has_sandboxes = !context.observed.sandboxes_on(&evict::dropped(context, diff)).is_empty();
    Some(if has_sandboxes { Decision { poll: Some(pause), ..decision } } else { decision.or(context.wait(pause)) })
}

pub(super) fn prepared(diff: &HostDiff, cost: Disruption, already_applied: bool) -> Decision {
    let (reason, message) = match cost {
        _ if already_applied => (Reason::AlreadyApplied, "the host matches already"),
        Disruption::None => (Reason::WaitingForGrant, "prepared; applying it disturbs no pod"),
        Disruption::RuntimeRestart => (Reason::WaitingForGrant, "prepared; it needs a container runtime restart"),
        Disruption::Drain => (Reason::WaitingForGrant, "prepared; it needs pods to be evicted"),
        Disruption::Reboot => (Reason::WaitingForGrant, "prepared; it needs a drain and a reboot"),
    };
    Decision::request(diff, NextState::Prepared, cost, reason, message)
}

fn obstacle(diff: &HostDiff, error: &Error) -> Decision {
    let state = match error.reason.class() {
        Class::Transient => NextState::Blocked,
        Class::Ineligible => NextState::Ineligible,
        Class::Failed => NextState::Failed,
    };
    let request = Decision::request(diff, state, Disruption::None, error.reason.clone(), &error.message);
    Decision { error: (state == NextState::Failed).then(|| error.clone()), ..request }
}

/// Disabling such a host needs nothing of it, not even a container runtime that is known.
fn has_nothing_to_remove(context: &Context, diff: &HostDiff) -> bool {
    !diff.is_enabled()
        && context.state.last_good.is_none()
        && context.state.change.is_none()
        && diff.differences.iter().all(|it| matches!(it, Difference::RuntimeConfig(_)))
        && diff.registered.is_empty()
}

/// The costliest thing that is left to do.
pub(super) fn cost(context: &Context, diff: &HostDiff) -> Disruption {
    let policy = context.disruption();
    let evicts = policy.running_sandboxes == RunningSandboxes::Evict
        && !evict::pods_on_dropped_handlers(context, diff).is_empty();
    let least = if evicts { Disruption::Drain } else { Disruption::None };
    if diff.os().cost == Disruption::Reboot && policy.reboot == RebootPolicy::Manual {
        return least;
    }
    let restart = match &context.observed.restart_harms_pods {
        _ if !needs_restart(context, diff) => Disruption::None,
        Ok(false) => Disruption::RuntimeRestart,
        Ok(true) | Err(_) => Disruption::Drain,
    };
    diff.differences.iter().map(Difference::cost).fold(least.max(restart), Disruption::max)
}

pub(super) fn needs_restart(context: &Context, diff: &HostDiff) -> bool {
    diff.needs_restart() || runtime_is_outdated(context)
}

/// The container runtime has been running since before our last edit.
pub(super) fn runtime_is_outdated(context: &Context) -> bool {
    let outdated = context.state.change.as_ref().and_then(|change| change.progress.restart.outdated());
    outdated.is_some() && outdated == context.observed.cri().map(|cri| &cri.invocation)
}
