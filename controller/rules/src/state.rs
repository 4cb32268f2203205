//! Where one node stands in the pool that it belongs to or is leaving.

use sandbar_api::{NextState, NextStatus, Phase, Reason, text};

use crate::cause::Cause;
use crate::context::NodeContext;
use crate::counts::{Contribution, Counter, NodeState};
use crate::progress::Stage;
use crate::request::GrantRequest;
use crate::sandbox_node::{Lost, Report};

/// A count, before it is known whether the node comes or goes.
#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Settled,
    Changing,
    /// On its agent, or on something that will pass.
    Waiting,
    /// On the pool.
    Queued,
    Failed,
    Silent,
    Ineligible,
}

impl NodeContext<'_> {
    /// Fills in the node's state, its cause and what it adds to the pool's conditions.
    pub fn fill_in(&self, contribution: &mut Contribution) {
        contribution.count_if(Counter::NoAgent, !self.leaving && !self.has_agent);
        contribution.count_if(Counter::Serving, self.is_serving());
        if let Some(hold) = self.node.describe_hold() {
            contribution.state = Some(if self.leaving { NodeState::WaitingToDisable } else { NodeState::Held });
            contribution.cause = Some(Cause::new(Reason::Held, hold));
            return;
        }
        let (activity, cause) = self.activity(contribution.grant_request());
        contribution.cause = cause;
        contribution.state = Some(match (activity, self.leaving) {
            (Activity::Changing, true) => NodeState::Disabling,
            (Activity::Failed | Activity::Ineligible, true) => NodeState::FailedToDisable,
            (Activity::Silent, true) if self.long_silent => NodeState::FailedToDisable,
            (_, true) => NodeState::WaitingToDisable,
            (Activity::Settled, false) => NodeState::Enabled,
            (Activity::Changing, false) => NodeState::Enabling,
            (Activity::Waiting | Activity::Queued, false) => NodeState::WaitingToEnable,
            (Activity::Failed, false) => NodeState::FailedToEnable,
            (Activity::Silent, false) => NodeState::Unknown,
            (Activity::Ineligible, false) => NodeState::Ineligible,
        });
        if contribution.state == Some(NodeState::Ineligible) {
            let installed = self.report().and_then(Report::installed);
            contribution.count_if(Counter::Degraded, installed.is_some() && installed != self.plan.version());
        } else {
            self.fold(activity, contribution);
        }
    }

    fn fold(&self, activity: Activity, contribution: &mut Contribution) {
        let report = self.report();
        let installs_nothing = self.plan.target.as_ref().is_some_and(|target| !target.is_enabled());
        let available =
            self.is_up() && activity != Activity::Silent && report.is_some_and(|it| it.available || installs_nothing);
        let is_busy = !self.is_answered() || report.is_some_and(|report| report.progressing.is_some());
        let is_overdue = activity == Activity::Silent && self.long_silent;
        let has_failed = matches!(activity, Activity::Failed | Activity::Ineligible);
        let is_late = matches!(self.progress.stage, Stage::Running { deadline } if deadline <= self.now);
        let degraded = has_failed || is_overdue || is_late || report.is_some_and(|report| report.degraded.is_some());
        // After a retry or a corrected spec, a failed node is on its way again.
        let is_recovering = has_failed
            && self.is_up()
            && !self.long_silent
            && (!self.is_answered()
                || self.next_status().is_some_and(|it| matches!(it.state, NextState::Preparing | NextState::Blocked))
                    && self.has_next());
        let moving = match activity {
            Activity::Settled => is_busy,
            Activity::Changing | Activity::Waiting => true,
            Activity::Queued => false,
            Activity::Silent => !is_overdue,
            Activity::Failed | Activity::Ineligible => is_recovering,
        };
        let is_queued = contribution.grant_request().is_some();
        contribution.count_if(Counter::Unavailable, !self.leaving && !available);
        contribution.count_if(Counter::Degraded, degraded);
        contribution.count_if(
            Counter::Progressing,
            moving || is_queued || matches!(activity, Activity::Queued | Activity::Silent),
        );
        contribution.count_if(Counter::Moving, moving);
        contribution
            .count_if(Counter::Stuck, !moving && !is_queued && (has_failed || is_overdue && !self.has_the_version()));
        self.count_proof(available && !degraded, contribution);
    }

    /// What the node shows about the pool's version.
    fn count_proof(&self, is_well: bool, contribution: &mut Contribution) {
        let (report, stage) = (self.report(), self.progress.stage);
        let is_unproven = report.is_some_and(|report| report.unproven);
        let is_verified = self.has_the_version() && !is_unproven;
        contribution.count_if(Counter::Trying, self.is_granted_the_version() && stage != Stage::Postponed);
        let is_coming = self.next_status().is_some_and(|it| {
            matches!(it.state, NextState::Preparing | NextState::Prepared)
                && Some(&*it.config_version) == self.plan.version()
        });
        // Until it has looked at the version, it is taken to go without what it did before.
        let may_come = !self.leaving && !self.long_silent && (self.awaits_download || !self.is_answered());
        contribution.omitted = self.omitted();
        contribution
            .count_if(Counter::Candidate, contribution.has(Counter::Trying) || (is_coming || may_come) && self.is_up());
        contribution.count_if(Counter::Verified, is_verified);
        contribution.count_if(Counter::Proven, is_verified && stage == Stage::Finished && is_well);
        contribution.count_if(Counter::Unproven, is_unproven && contribution.state == Some(NodeState::Enabled));
        let is_the_version = |version: &str| Some(version) == self.plan.version();
        contribution.count_if(
            Counter::FailedVersion,
            report
                .and_then(|it| it.failure.as_ref())
                .is_some_and(|failure| is_the_version(&failure.version) && !is_verified)
                || self
                    .next_status()
                    .is_some_and(|it| it.state == NextState::Failed && is_the_version(&it.config_version))
                || stage == Stage::Overdue && self.is_granted_the_version(),
        );
    }

    fn activity(&self, request: Option<GrantRequest>) -> (Activity, Option<Cause>) {
        let report = self.report();
        let progressing = || report.and_then(|report| report.progressing.as_deref().cloned());
        let asks_again = self.is_up() && request.is_some_and(|request| !request.for_next);
        let has_given_up = self.is_answered() && report.is_some_and(|report| report.phase == Some(Phase::Failed));
        match self.progress.stage {
            Stage::Failed => {
                return (
                    Activity::Failed,
                    report.and_then(|it| Some(it.failure.as_ref()?.cause.clone())).or(self.trouble()),
                );
            }
            Stage::Running { .. } if asks_again => return (Activity::Queued, None),
            Stage::Overdue if asks_again && self.repair_status().is_some() => return (Activity::Queued, None),
            Stage::Running { .. } if has_given_up => return (Activity::Failed, self.trouble()),
            Stage::Running { .. } => {
                let cause = self.silence().or(progressing().filter(|_| self.is_answered()));
                return (Activity::Changing, cause.or(Some(Cause::new(Reason::Granted, "it is the node's turn"))));
            }
            Stage::Overdue => {
                let cause = self.silence().or(progressing()).unwrap_or_else(unanswered);
                return (Activity::Failed, Some(self.overdue("not finished", &cause)));
            }
            _ => {}
        }
        match (self.silence(), report) {
            (None, Some(report)) if self.is_answered() => self.reported(report, request.is_some()),
            (cause, _) if self.long_silent => {
                (Activity::Silent, Some(self.overdue("not heard from", &cause.unwrap_or_else(unanswered))))
            }
            (Some(cause), _) => (Activity::Silent, Some(cause)),
            (None, _) if self.has_the_version() => (Activity::Settled, Some(unanswered())),
            (None, _) => (Activity::Waiting, Some(unanswered())),
        }
    }

    /// Of a node that is up, has answered, and is in no change.
    fn reported(&self, report: &Report, is_queued: bool) -> (Activity, Option<Cause>) {
        if let Some(request) = self.next_status() {
            let cause = Some(obstacle(request));
            match request.state {
                NextState::Ineligible => return (Activity::Ineligible, cause),
                NextState::Failed => return (Activity::Failed, cause),
                NextState::Preparing | NextState::Blocked => return (Activity::Waiting, cause),
                NextState::Prepared if is_queued => return (Activity::Queued, None),
                NextState::Prepared => return (Activity::Waiting, report.progressing.as_deref().cloned().or(cause)),
            }
        }
        let said = [&report.progressing, &report.metadata_trouble].into_iter().find_map(|it| it.as_deref().cloned());
        let failed_check = report.degraded.as_deref().filter(|it| it.reason == Reason::CheckFailed && report.available);
        if let Some(cause) = failed_check.filter(|_| self.has_the_version()) {
            (Activity::Settled, Some(cause.clone()))
        } else if report.phase == Some(Phase::Ineligible) {
            (Activity::Ineligible, self.trouble())
        } else if report.phase == Some(Phase::Failed) || report.degraded.is_some() {
            (Activity::Failed, self.trouble())
        } else if self.has_the_version() {
            let unavailable = report.unavailable.as_deref().filter(|_| report.installed().is_some());
            let unproven =
                report.unproven.then(|| Cause::new(Reason::NodeFull, "no probe pod has run on this node yet"));
            (Activity::Settled, unavailable.cloned().or(said).or(unproven))
        } else if self.awaits_download {
            (Activity::Queued, None)
        } else if let Some(cause) = self.plan.obstacle.as_ref().filter(|_| !self.leaving) {
            (Activity::Queued, Some(Cause::new(Reason::ExtensionsNotReady, cause.message.clone())))
        } else {
            (Activity::Waiting, said.or(Some(unanswered())))
        }
    }

    /// Why nothing that the node says can be trusted.
    fn silence(&self) -> Option<Cause> {
        if let Some(unread) = self.stored.and_then(|stored| stored.unreadable.as_ref()) {
            Some(Cause::new(Reason::Unreadable, format!("cannot read the SandboxNode: {}", unread.error)))
        } else if self.stored.is_some_and(|stored| stored.lost == Some(Lost::InSlot)) {
            Some(Cause::new(Reason::ReportLost, "the SandboxNode was deleted, and the agent has not reported since"))
        } else if !self.node.ready {
            Some(Cause::new(Reason::NodeNotReady, "the Node is not Ready"))
        } else if !self.has_agent {
            Some(Cause::new(Reason::AgentNotRunning, "the node has no Ready agent pod"))
        } else if self.report().is_none() {
            Some(Cause::new(Reason::NoReport, "the agent has not reported yet"))
        } else {
            None
        }
    }

    /// The agent's own words for a failure.
    fn trouble(&self) -> Option<Cause> {
        let report = self.report()?;
        let said = report.degraded.as_deref().or(report.unavailable.as_deref()).cloned();
        said.or(Some(Cause::new(Reason::NodesFailed, "see the SandboxNode's status")))
    }

    fn overdue(&self, what: &str, last: &Cause) -> Cause {
        let deadline = self.plan.rollout.node_deadline;
        Cause::new(Reason::NodeDeadlineExceeded, format!("{what} within {deadline}: {}", last.message))
    }
}

fn unanswered() -> Cause {
    Cause::new(Reason::WaitingForReport, "the agent has not yet answered the latest spec")
}

fn obstacle(request: &NextStatus) -> Cause {
    Cause::new(request.reason.clone(), text::message(&request.message))
}
