//! Folds a decision into the node's status. The same situation always gives the same status.

pub mod events;
mod steps;

use jiff::Timestamp;
use sandbar_api::conditions::{self, AVAILABLE, DEGRADED, Finding, METADATA_APPLIED, PROGRESSING};
use sandbar_api::reasons::node as reason;
use sandbar_api::{ConfigVersions, Finished, NextState, Phase, SandboxNodeStatus, text};

use crate::decide::{Decision, Exposure, Situation, Stage};
use crate::problem::Problem;

/// How the edit of the Node went.
#[derive(Default)]
pub struct NodeOutcome {
    pub conflicts: Vec<String>,
    pub trouble: Option<Problem>,
    /// A handler that works lacks its label all the same.
    pub unlabelled: bool,
}

struct Report<'a> {
    situation: &'a Situation<'a>,
    decision: &'a Decision,
    exposure: &'a Exposure,
    node: &'a NodeOutcome,
}

pub fn status(
    situation: &Situation,
    decision: &Decision,
    exposure: &Exposure,
    node: &NodeOutcome,
    generation: i64,
) -> SandboxNodeStatus {
    let Situation { record, reported, seen, now, .. } = situation;
    let report = Report { situation, decision, exposure, node };
    let (phase, versions) = (report.phase(), report.versions());
    let mut findings = vec![
        (AVAILABLE, report.available()),
        (PROGRESSING, report.progressing()),
        (DEGRADED, report.degraded()),
        (METADATA_APPLIED, report.metadata_applied()),
    ];
    findings.extend(steps::findings(situation, decision));

    let finished = situation.grant().filter(|_| situation.is_finishing() && !report.is_completing());
    let handlers = record.current.iter().flat_map(|installed| &installed.handlers);
    let released = record.change.as_ref().filter(|change| change.progress.released);
    // Or a grant that has waited days for its reboot would be overdue until `finished` says otherwise.
    let still_released = reported.released_grant.filter(|_| report.is_completing());
    SandboxNodeStatus {
        observed_generation: generation,
        phase: Some(phase),
        config_version: Some(versions),
        next: decision.request.clone(),
        finished: finished
            .map(|it| Finished { grant: it.id, at: conditions::time(*now) })
            .or(reported.finished.clone()),
        released_grant: released.map(|change| change.grant.id).or(still_released),
        last_failure: record.last_failure().or(reported.last_failure.as_ref()).cloned(),
        host: Some(seen.host_facts(reported.host.as_ref())),
        handlers: handlers.filter(|handler| exposure.proven.contains(&handler.name)).cloned().collect(),
        conditions: findings
            .into_iter()
            .map(|(type_, finding)| finding.into_condition(type_, &reported.conditions, generation, *now))
            .collect(),
        ..SandboxNodeStatus::default()
    }
}

/// For a node whose spec or state cannot be read, and of which so nothing is known.
pub fn helpless(reported: &SandboxNodeStatus, problem: &Problem, generation: i64, now: Timestamp) -> SandboxNodeStatus {
    let condition = |(type_, holds): (&str, Option<bool>)| {
        Finding::new(holds, &problem.reason, &problem.message).into_condition(
            type_,
            &reported.conditions,
            generation,
            now,
        )
    };
    SandboxNodeStatus {
        observed_generation: generation,
        phase: Some(Phase::Failed),
        next: None,
        handlers: Vec::new(),
        conditions: [(AVAILABLE, None), (PROGRESSING, Some(false)), (DEGRADED, Some(true))].map(condition).into(),
        ..reported.clone()
    }
}

impl Report<'_> {
    fn is_completing(&self) -> bool {
        self.decision.stage() == Some(Stage::Completing)
    }

    fn trouble(&self) -> Option<&Problem> {
        self.decision.trouble.as_ref().or(self.node.trouble.as_ref())
    }

    fn phase(&self) -> Phase {
        let Situation { record, seen, .. } = self.situation;
        let moving = |enabled| if enabled { Phase::Enabling } else { Phase::Disabling };
        let installed = seen.good.target.is_enabled();
        match &record.change {
            Some(_) if record.is_rolling_back() && self.decision.trouble.is_some() => Phase::Failed,
            Some(change) => moving(change.target.is_enabled()),
            None if self.is_completing() => moving(installed),
            None if self.situation.failure().is_some() || self.trouble().is_some() => Phase::Failed,
            None if self.decision.request.as_ref().is_some_and(|it| it.state == NextState::Ineligible) => {
                Phase::Ineligible
            }
            None if !installed => Phase::Disabled,
            None if self.exposure.proven.is_empty() => Phase::Enabling,
            None => Phase::Enabled,
        }
    }

    fn versions(&self) -> ConfigVersions {
        let Situation { record, reported, seen, .. } = self.situation;
        let good = seen.good.version();
        let failed = self.situation.failure().map(|failure| &failure.config_version);
        let desired = record.change.as_ref().map(|change| &change.target.config_version).or(failed);
        let current = match &reported.config_version {
            Some(versions) if self.is_completing() => versions.current.clone(),
            // Our files are there and the record of them is not.
            _ if record.current.is_none() && record.change.is_none() && !seen.good.linked => None,
            _ => Some(good.to_owned()),
        };
        ConfigVersions { current, desired: Some(desired.map_or(good, String::as_str).to_owned()) }
    }

    fn available(&self) -> Finding {
        let unlabelled = self.node.trouble.as_ref().filter(|_| self.node.unlabelled);
        if let Some(problem) = self.decision.broken.as_ref().or(unlabelled) {
            return Finding::new(false, &problem.reason, &problem.message);
        }
        if !self.exposure.proven.is_empty() && !self.exposure.closed {
            let names = Vec::from_iter(&self.exposure.proven);
            return Finding::new(true, reason::VERIFIED, format!("serving {}", text::some_of(&names, 10)));
        }
        match &self.decision.activity {
            _ if !self.situation.seen.good.target.is_enabled() => {
                Finding::new(false, reason::NOT_INSTALLED, "no handler is installed")
            }
            Some(activity) => Finding::new(false, &activity.reason, &activity.message),
            None => Finding::new(false, reason::VERIFYING, "the handlers are not verified yet"),
        }
    }

    fn progressing(&self) -> Finding {
        let pending = |state| matches!(state, NextState::Preparing | NextState::Prepared | NextState::Blocked);
        match (&self.decision.activity, &self.decision.request) {
            (Some(activity), _) => Finding::new(true, &activity.reason, &activity.message),
            (None, Some(request)) => Finding::new(pending(request.state), &request.reason, &request.message),
            (None, None) => Finding::new(false, reason::AS_EXPECTED, "nothing is under way"),
        }
    }

    fn degraded(&self) -> Finding {
        let rolling_back = self.situation.record.change.as_ref().and_then(|change| change.failure.as_ref());
        match (self.trouble(), rolling_back.or(self.situation.failure())) {
            (Some(problem), _) => Finding::new(true, &problem.reason, &problem.message),
            (None, Some(failure)) => Finding::new(true, &failure.reason, &failure.message),
            (None, None) => Finding::new(false, reason::AS_EXPECTED, "nothing is wrong"),
        }
    }

    fn metadata_applied(&self) -> Finding {
        match (&self.node.trouble, &self.node.conflicts[..]) {
            (Some(problem), _) => Finding::new(false, &problem.reason, &problem.message),
            (None, []) => Finding::new(true, reason::AS_EXPECTED, "the Node has the pool's nodeMetadata"),
            (None, keys) => {
                let message = format!("someone else set another value for {}", text::some_of(keys, 10));
                Finding::new(false, reason::METADATA_CONFLICT, message)
            }
        }
    }
}
