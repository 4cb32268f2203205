//! Folds a decision into the node's status. The same context always gives the same status.

mod events;
mod steps;

pub use events::events;
use jiff::Timestamp;
use sandbar_api::conditions::{self, AVAILABLE, DEGRADED, Finding, METADATA_APPLIED, PROGRESSING};
use sandbar_api::{
    BLOCKED_BY_LIMIT, ConfigVersions, Finished, NextState, NextStatus, OmittedHandler, Phase, Reason,
    SandboxNodeStatus, keys, text,
};

use super::context::Context;
use super::decision::{Decision, Stage};
use super::node::{NodeEdit, Scheduling};
use super::outdated;
use crate::model::{Error, Installed, SandboxNodeView, pool_version};

struct Report<'a> {
    context: &'a Context<'a>,
    decision: &'a Decision,
    scheduling: &'a Scheduling,
    edit: &'a NodeEdit,
    /// Why the Node is not as it should be.
    node_error: Option<Error>,
}

pub(super) fn of(
    context: &Context,
    decision: &Decision,
    scheduling: &Scheduling,
    edit: &NodeEdit,
) -> SandboxNodeStatus {
    let (Context { state, observed, now, .. }, reported) = (context, context.reported());
    let generation = context.view.map_or(0, |view| view.sandbox_node.generation);
    let refusal = context.memory.node_refusal.as_ref().map(|why| Error::new(Reason::NodeUpdateFailed, why));
    let report = Report { context, decision, scheduling, edit, node_error: refusal.or(edit.fight.clone()) };
    let findings = [
        (AVAILABLE, report.available()),
        (PROGRESSING, report.progressing()),
        (DEGRADED, report.degraded()),
        (METADATA_APPLIED, report.metadata_applied()),
    ];
    let findings = findings.into_iter().chain(steps::findings(context, decision));

    let finished = context.grant().filter(|_| context.is_finishing() && !report.is_completing());
    // A SandboxNode that was made anew learns from the host how its last grant ended.
    let ended_well = state.outcome.as_ref().filter(|it| it.failure.is_none() && state.change.is_none());
    let finished = finished
        .or(ended_well.map(|it| &it.grant).filter(|_| context.grant().is_none() && reported.finished.is_none()));
    let handlers = state.last_good.iter().flat_map(|installed| &installed.handlers);
    let released = state.granted_change().filter(|change| change.progress.release.is_some());
    // Or a grant that has waited days for its reboot would be overdue until `finished` says otherwise.
    let still_released = reported.released_grant.filter(|_| report.is_completing());
    // A grant that cannot be used now is given back, and its window may be over by the time that it could.
    let is_held_up = |it: &&NextStatus| matches!(it.reason, Reason::SandboxesRunning | Reason::ProbePending);
    let held_up =
        decision.request.as_ref().filter(is_held_up).filter(|_| observed.next.is_none() && state.change.is_none());
    let unused = context
        .fresh_grant()
        .map(|grant| grant.id)
        .filter(|id| held_up.is_some() || reported.released_grant == Some(*id));
    let is_answered =
        !decision.is_proving && decision.stage().is_none_or(|stage| stage == Stage::Waiting || !decision.is_busy());
    let request = context.spec().and_then(|spec| spec.verify.clone()).filter(|_| is_answered);
    let installed =
        observed.change.iter().fold(observed.last_good.handler_names(), |all, it| &all | &it.handler_names());
    SandboxNodeStatus {
        observed_generation: generation,
        phase: Some(report.phase()),
        config_version: Some(report.versions()),
        next: decision.request.clone(),
        accepted_grant: state.accepted_grant().or(reported.accepted_grant.as_ref()).cloned(),
        finished: finished
            .map(|it| Finished { grant: it.id, at: conditions::time(*now) })
            .or(reported.finished.clone()),
        released_grant: released.map(|change| change.grant.id).or(still_released).or(unused),
        unproven: state.last_good.as_ref().is_some_and(Installed::is_unproven),
        verified_request: request.or(reported.verified_request.clone()),
        last_failure: state.last_failure().or(reported.last_failure.as_ref()).cloned(),
        host: Some(observed.host_facts(reported.host.as_ref())),
        handlers: handlers.filter(|handler| scheduling.proven.contains(&handler.name)).cloned().collect(),
        installed_handlers: (&installed | &observed.last_good.registered).into_iter().collect(),
        omitted_handlers: observed.omitted.iter().map(omitted).collect(),
        node_wide_settings: if observed.cri().is_some() {
            &observed.last_good.node_wide
        } else {
            &reported.node_wide_settings
        }
        .clone(),
        disk_saved_bytes: observed.last_good.skipped_bytes.try_into().ok().filter(|bytes| *bytes > 0),
        serving: scheduling.is_open() && !report.lacks_a_label(),
        outdated_sandboxes: outdated::status(context, decision),
        blocking_budgets: decision.budgets.iter().take(BLOCKED_BY_LIMIT).cloned().collect(),
        conditions: findings
            .map(|(type_, it)| it.into_condition(type_, &reported.conditions, generation, *now))
            .collect(),
        ..SandboxNodeStatus::default()
    }
}

/// For a node whose spec or state cannot be read, and of which so nothing is known.
pub fn unreadable_status(object: &SandboxNodeView, error: &Error, now: Timestamp) -> SandboxNodeStatus {
    let SandboxNodeView { status, generation, .. } = object;
    let condition = |(type_, holds)| finding(holds, error).into_condition(type_, &status.conditions, *generation, now);
    SandboxNodeStatus {
        observed_generation: *generation,
        phase: Some(Phase::Failed),
        next: None,
        repair: None,
        handlers: Vec::new(),
        serving: false,
        conditions: [(AVAILABLE, None), (PROGRESSING, Some(false)), (DEGRADED, Some(true))].map(condition).into(),
        ..status.clone()
    }
}

fn omitted((name, lack): (&String, &Error)) -> OmittedHandler {
    OmittedHandler { name: name.clone(), reason: lack.reason.clone(), message: text::message(&lack.message) }
}

fn finding(holds: impl Into<Option<bool>>, error: &Error) -> Finding {
    Finding::new(holds, &error.reason, &error.message)
}

impl Report<'_> {
    fn is_completing(&self) -> bool {
        self.decision.stage() == Some(Stage::Completing)
    }

    fn error(&self) -> Option<&Error> {
        self.decision.error.as_ref().or(self.node_error.as_ref())
    }

    fn lacks_a_label(&self) -> bool {
        let node = if self.context.memory.node_refusal.is_some() { self.context.node() } else { &self.edit.node };
        self.scheduling.labelled.iter().any(|handler| !node.labels.contains_key(&keys::ready_label(handler)))
    }

    fn phase(&self) -> Phase {
        let Context { state, observed, .. } = self.context;
        let moving = |enabled| if enabled { Phase::Enabling } else { Phase::Disabling };
        let installed = observed.last_good.is_enabled();
        let is_ineligible = self.decision.request.as_ref().is_some_and(|it| it.state == NextState::Ineligible);
        match &state.change {
            Some(_) if state.is_rolling_back() && self.decision.error.is_some() => Phase::Failed,
            Some(change) => moving(change.target.is_enabled()),
            None if self.is_completing() => moving(installed),
            None if self.context.failure().is_some() || self.error().is_some() => Phase::Failed,
            None if is_ineligible => Phase::Ineligible,
            None if !installed => Phase::Disabled,
            None if self.scheduling.proven.is_empty() => Phase::Enabling,
            None => Phase::Enabled,
        }
    }

    fn versions(&self) -> ConfigVersions {
        let Context { state, observed, .. } = self.context;
        let good = pool_version(observed.last_good.version());
        let failed = self.context.failure().map(|failure| &failure.config_version);
        let desired = state.change.as_ref().map(|change| &change.target.config_version).or(failed);
        let current = match &self.context.reported().config_version {
            Some(versions) if self.is_completing() => versions.current.clone(),
            // Our files are there and the record of them is not.
            _ if state.last_good.is_none() && state.change.is_none() && !observed.last_good.is_linked() => None,
            _ => Some(good.to_owned()),
        };
        ConfigVersions { current, desired: Some(desired.map_or(good, |it| pool_version(it)).to_owned()) }
    }

    fn available(&self) -> Finding {
        if let Some(error) = self.decision.broken.as_ref().or(self.node_error.as_ref().filter(|_| self.lacks_a_label()))
        {
            return finding(false, error);
        }
        if !self.scheduling.proven.is_empty() && !self.scheduling.tainted {
            let names = Vec::from_iter(&self.scheduling.proven);
            let mut handlers = self.context.state.last_good.iter().flat_map(|installed| &installed.handlers);
            let warning = handlers.find(|it| it.limits_ignored).map(|it| {
                format!(
                    "; pods' limits do not reach the sandboxes of {}, as on cgroup v1 with the systemd driver",
                    it.name
                )
            });
            let message = format!("serving {}{}", text::some_of(&names, 10), warning.unwrap_or_default());
            return Finding::new(true, Reason::Verified, message);
        }
        match &self.decision.activity {
            _ if !self.context.observed.last_good.is_enabled() => {
                Finding::new(false, Reason::NotInstalled, "no handler is installed")
            }
            Some(activity) => Finding::new(false, &activity.reason, &activity.message),
            None => Finding::new(false, Reason::Verifying, "the handlers are not verified yet"),
        }
    }

    fn progressing(&self) -> Finding {
        let pending = |state| matches!(state, NextState::Preparing | NextState::Prepared | NextState::Blocked);
        let awaited = self.context.observed.omitted.iter().find(|(_, lack)| lack.is_transient());
        match (&self.decision.activity, &self.decision.request) {
            (Some(activity), _) => Finding::new(true, &activity.reason, &activity.message),
            (None, Some(request)) => Finding::new(pending(request.state), &request.reason, &request.message),
            (None, None) if let Some((name, lack)) = awaited => {
                finding(true, &lack.clone().within(format_args!("handler {name}")))
            }
            (None, None) => Finding::new(false, Reason::AsExpected, "nothing is under way"),
        }
    }

    fn degraded(&self) -> Finding {
        let rolling_back = self.context.state.change.as_ref().and_then(|change| change.failure.as_ref());
        match (self.error(), rolling_back.or(self.context.failure())) {
            (Some(error), _) => finding(true, error),
            (None, Some(failure)) => Finding::new(true, &failure.reason, &failure.message),
            (None, None) => Finding::new(false, Reason::AsExpected, "nothing is wrong"),
        }
    }

    fn metadata_applied(&self) -> Finding {
        match (&self.node_error, &self.edit.conflicts[..]) {
            (Some(error), _) => finding(false, error),
            (None, []) => Finding::new(true, Reason::AsExpected, "the Node has the pool's nodeMetadata"),
            (None, keys) => {
                let message = format!("someone else set another value for {}", text::some_of(keys, 10));
                Finding::new(false, Reason::MetadataConflict, message)
            }
        }
    }
}
