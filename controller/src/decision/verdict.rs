//! Where one node stands in the pool that it belongs to or is leaving.

use sandbar_api::reasons::{node as agent, pool as reason};
use sandbar_api::{NextState, NextStatus, Phase, text};

use super::grant::{Progress, Stage};
use super::machine::Machine;
use super::plan::Plan;
use super::record::{Cause, Record, Report};
use super::tally::{Mark, Share, State};

/// All that is known of the node.
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(super) struct Case<'a> {
    pub plan: &'a Plan,
    pub machine: &'a Machine,
    pub record: Option<&'a Record>,
    pub progress: Progress,
    pub leaving: bool,
    pub has_agent: bool,
    /// Its spec is what it should be.
    pub in_sync: bool,
    /// It has been silent for longer than `nodeDeadline`.
    pub long_silent: bool,
}

/// A count, before it is known whether the node comes or goes.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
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

impl Case<'_> {
    pub const fn is_up(&self) -> bool {
        self.machine.ready && self.has_agent
    }

    /// Whether the agent's report is about the spec as it should be.
    pub fn is_answered(&self) -> bool {
        self.in_sync && self.report().is_some_and(|report| report.answers_spec)
    }

    /// Whether the clock of `nodeDeadline` runs for its silence.
    pub fn is_silent(&self) -> bool {
        !self.is_up() || !self.is_answered()
    }

    pub fn is_new_node(&self) -> bool {
        !self.leaving && is_new_node(self.plan, self.machine, self.record)
    }

    /// What the agent says about the grant that it would get.
    pub fn request(&self) -> Option<&NextStatus> {
        let goal = self.record?.orders.goal()?;
        self.report()?.next.as_deref().filter(|it| self.is_answered() && it.config_version == goal.config_version)
    }

    fn report(&self) -> Option<&Report> {
        self.record.map(|record| &record.report).filter(|report| report.phase.is_some())
    }

    fn is_granted_the_version(&self) -> bool {
        let desired = self.record.and_then(|record| record.orders.desired_target());
        !self.leaving
            && desired.is_some_and(|it| self.plan.version().map_or(it.is_enabled(), |v| v == it.config_version))
    }

    fn has_the_version(&self) -> bool {
        let desired = self.record.and_then(|record| record.orders.desired_target()).map(|it| &it.config_version);
        self.is_granted_the_version()
            && self.progress.is_finished()
            && self.report().is_some_and(|report| report.current.as_ref() == desired)
    }

    /// Fills in the node's state, its cause and what it adds to the pool's conditions.
    pub fn judge(&self, share: &mut Share) {
        share.mark_if(Mark::NoAgent, !self.leaving && !self.has_agent);
        if self.machine.held {
            share.state = Some(if self.leaving { State::WaitingToDisable } else { State::Held });
            share.cause = Some(Cause::new(reason::HELD, "the Node has the annotation sandbar.dev/hold"));
            return;
        }
        let (verdict, cause) = self.verdict(share.ask.is_some());
        share.cause = cause;
        share.state = Some(match (verdict, self.leaving) {
            (Verdict::Changing, true) => State::Disabling,
            (Verdict::Failed | Verdict::Ineligible, true) => State::FailedToDisable,
            (Verdict::Silent, true) if self.long_silent => State::FailedToDisable,
            (_, true) => State::WaitingToDisable,
            (Verdict::Settled, false) => State::Enabled,
            (Verdict::Changing, false) => State::Enabling,
            (Verdict::Waiting | Verdict::Queued, false) => State::WaitingToEnable,
            (Verdict::Failed, false) => State::FailedToEnable,
            (Verdict::Silent, false) => State::Unknown,
            (Verdict::Ineligible, false) => State::Ineligible,
        });
        if share.state == Some(State::Ineligible) {
            let installed = self.report().and_then(Report::installed);
            share.mark_if(Mark::Degraded, installed.is_some() && installed != self.plan.version());
        } else {
            self.fold(verdict, share);
        }
    }

    fn fold(&self, verdict: Verdict, share: &mut Share) {
        let report = self.report();
        let installs_nothing = self.plan.target.as_ref().is_some_and(|target| !target.is_enabled());
        let available =
            self.is_up() && verdict != Verdict::Silent && report.is_some_and(|it| it.available || installs_nothing);
        let is_busy = !self.is_answered() || report.is_some_and(|report| report.progressing.is_some());
        let is_lost = verdict == Verdict::Silent && self.long_silent;
        let has_failed = matches!(verdict, Verdict::Failed | Verdict::Ineligible);
        let degraded = has_failed || is_lost || report.is_some_and(|report| report.degraded.is_some());
        // After a retry or a corrected spec, a failed node is on its way again.
        let is_recovering = has_failed
            && self.is_up()
            && !self.long_silent
            && (!self.is_answered()
                || self.request().is_some_and(|it| matches!(it.state, NextState::Preparing | NextState::Blocked))
                    && self.record.is_some_and(|record| record.orders.next.is_some()));
        let moving = match verdict {
            Verdict::Settled => is_busy,
            Verdict::Changing | Verdict::Waiting => true,
            Verdict::Queued => false,
            Verdict::Silent => !is_lost,
            Verdict::Failed | Verdict::Ineligible => is_recovering,
        };
        let is_queued = share.ask.is_some();
        share.mark_if(Mark::Unavailable, !self.leaving && !available);
        share.mark_if(Mark::Degraded, degraded);
        share.mark_if(Mark::Progressing, moving || is_queued || matches!(verdict, Verdict::Queued | Verdict::Silent));
        share.mark_if(Mark::Moving, moving);
        share.mark_if(Mark::Stuck, !moving && !is_queued && (has_failed || is_lost && !self.has_the_version()));

        share.mark_if(Mark::Trying, self.is_granted_the_version());
        share.mark_if(Mark::Verified, self.has_the_version());
        let is_well = available && !degraded;
        share.mark_if(Mark::Proven, self.has_the_version() && self.progress.stage == Stage::Finished && is_well);
        let is_the_version = |version: &str| Some(version) == self.plan.version();
        share.mark_if(
            Mark::FailedVersion,
            report.and_then(|it| it.failure.as_ref()).is_some_and(|failure| is_the_version(&failure.version))
                || self.request().is_some_and(|it| it.state == NextState::Failed && is_the_version(&it.config_version))
                || self.progress.stage == Stage::Overdue && self.is_granted_the_version(),
        );
    }

    fn verdict(&self, is_queued: bool) -> (Verdict, Option<Cause>) {
        let report = self.report();
        let activity = || report.and_then(|report| report.progressing.as_deref().cloned());
        let asks_again = is_queued && self.is_up() && self.record.is_some_and(|record| record.orders.next.is_none());
        let has_given_up = self.is_answered() && report.is_some_and(|report| report.phase == Some(Phase::Failed));
        match self.progress.stage {
            Stage::Failed => {
                return (
                    Verdict::Failed,
                    report.and_then(|it| Some(it.failure.as_ref()?.cause.clone())).or(self.trouble()),
                );
            }
            Stage::Running { .. } if asks_again => return (Verdict::Queued, None),
            Stage::Overdue if asks_again && self.request().is_some() => return (Verdict::Queued, None),
            Stage::Running { .. } if has_given_up => return (Verdict::Failed, self.trouble()),
            Stage::Running { .. } => {
                let cause = self.silence().or(activity().filter(|_| self.is_answered()));
                return (Verdict::Changing, cause.or(Some(Cause::new(reason::GRANTED, "the node has its grant"))));
            }
            Stage::Overdue => {
                let cause = self.silence().or(activity()).unwrap_or_else(unanswered);
                return (Verdict::Failed, Some(self.overdue("not finished", &cause)));
            }
            _ => {}
        }
        match (self.silence(), report) {
            (None, Some(report)) if self.is_answered() => self.reported(report, is_queued),
            (cause, _) if self.long_silent => {
                (Verdict::Silent, Some(self.overdue("not heard from", &cause.unwrap_or_else(unanswered))))
            }
            (Some(cause), _) => (Verdict::Silent, Some(cause)),
            (None, _) if self.has_the_version() => (Verdict::Settled, Some(unanswered())),
            (None, _) => (Verdict::Waiting, Some(unanswered())),
        }
    }

    /// Of a node that is up, has answered, and is in no change.
    fn reported(&self, report: &Report, is_queued: bool) -> (Verdict, Option<Cause>) {
        if let Some(request) = self.request() {
            let cause = Some(obstacle(request));
            match request.state {
                NextState::Ineligible => return (Verdict::Ineligible, cause),
                NextState::Failed => return (Verdict::Failed, cause),
                NextState::Preparing | NextState::Blocked => return (Verdict::Waiting, cause),
                NextState::Prepared if is_queued => return (Verdict::Queued, None),
                NextState::Prepared => return (Verdict::Waiting, report.progressing.as_deref().cloned().or(cause)),
            }
        }
        let said = [&report.progressing, &report.metadata_trouble].into_iter().find_map(|it| it.as_deref().cloned());
        if report.phase == Some(Phase::Ineligible) {
            (Verdict::Ineligible, self.trouble())
        } else if report.phase == Some(Phase::Failed) || report.degraded.is_some() {
            (Verdict::Failed, self.trouble())
        } else if self.has_the_version() {
            let unavailable = report.unavailable.as_deref().filter(|_| report.installed().is_some());
            (Verdict::Settled, unavailable.cloned().or(said))
        } else if let Some(cause) = self.plan.obstacle.as_ref().filter(|_| !self.leaving) {
            (Verdict::Queued, Some(Cause::new(reason::EXTENSIONS_NOT_READY, cause.message.clone())))
        } else {
            (Verdict::Waiting, said.or(Some(unanswered())))
        }
    }

    /// Why nothing that the node says can be trusted.
    fn silence(&self) -> Option<Cause> {
        if let Some(unread) = self.record.and_then(|record| record.unreadable.as_ref()) {
            Some(Cause::new(reason::UNREADABLE, format!("cannot read the SandboxNode: {}", unread.error)))
        } else if !self.machine.ready {
            Some(Cause::new(reason::NODE_NOT_READY, "the Node is not Ready"))
        } else if !self.has_agent {
            Some(Cause::new(reason::AGENT_NOT_RUNNING, "the node has no Ready agent pod"))
        } else if self.report().is_none() {
            Some(Cause::new(reason::NO_REPORT, "the agent has not reported yet"))
        } else {
            None
        }
    }

    /// The agent's own words for a failure.
    fn trouble(&self) -> Option<Cause> {
        let report = self.report()?;
        let said = report.degraded.as_deref().or(report.unavailable.as_deref()).cloned();
        said.or(Some(Cause::new(reason::NODES_FAILED, "see the SandboxNode's status")))
    }

    fn overdue(&self, what: &str, last: &Cause) -> Cause {
        let deadline = self.plan.rollout.node_deadline;
        Cause::new(reason::NODE_DEADLINE_EXCEEDED, format!("{what} within {deadline}: {}", last.message))
    }
}

/// Whether it has nothing installed and is behind one of the pool's startup taints.
pub(super) fn is_new_node(plan: &Plan, machine: &Machine, record: Option<&Record>) -> bool {
    machine.taints.iter().any(|taint| plan.terms.startup_taints.contains(taint))
        && record.is_none_or(|record| record.report.installed().is_none())
}

fn unanswered() -> Cause {
    Cause::new(reason::WAITING_FOR_REPORT, "the agent has not yet answered the latest spec")
}

fn obstacle(request: &NextStatus) -> Cause {
    let is_named = request.blocked_by.first().is_none_or(|pod| request.message.contains(&pod.to_string()));
    let pods = if is_named { String::new() } else { format!(" ({})", text::some_of(&request.blocked_by, 3)) };
    let reason = if request.reason.as_str().is_empty() { agent::PREPARING } else { request.reason.as_str() };
    Cause::new(reason, text::message(&format!("{}{pods}", request.message)))
}
