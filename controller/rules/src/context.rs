//! One node in the pool that it belongs to or is leaving.

use jiff::Timestamp;
use sandbar_api::{NO_VERSION, NextState, NextStatus, OutdatedPolicy};

use crate::counts::{Contribution, Counter};
use crate::coverage::Omitted;
use crate::node::NodeInfo;
use crate::plan::Plan;
use crate::progress::{Progress, Stage};
use crate::sandbox_node::{Lost, Report, SandboxNodeInfo};
use crate::time::after;

#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct NodeContext<'a> {
    pub plan: &'a Plan,
    pub node: &'a NodeInfo,
    pub stored: Option<&'a SandboxNodeInfo>,
    pub progress: Progress,
    pub now: Timestamp,
    pub leaving: bool,
    pub has_agent: bool,
    /// Its spec is what it should be.
    pub in_sync: bool,
    /// It has been silent for longer than `nodeDeadline`.
    pub long_silent: bool,
    /// It is not told the pool's version until it is its turn to download.
    pub awaits_download: bool,
}

impl NodeContext<'_> {
    pub const fn is_up(&self) -> bool {
        self.node.ready && self.has_agent
    }

    /// Whether the agent's report is about the spec as it should be.
    pub fn is_answered(&self) -> bool {
        self.in_sync && self.report().is_some_and(|report| report.answers_spec)
    }

    pub fn is_new_node(&self) -> bool {
        !self.leaving && is_new_node(self.plan, self.node, self.stored)
    }

    pub fn has_next(&self) -> bool {
        self.stored.is_some_and(|stored| stored.spec.next.is_some())
    }

    /// What the agent says about `spec.next`, or else about `spec.desired`.
    pub fn next_status(&self) -> Option<&NextStatus> {
        let goal = self.stored?.spec.goal()?;
        self.report()?.next.as_deref().filter(|it| self.is_answered() && it.config_version == goal.config_version)
    }

    /// What the agent says about another grant for `spec.desired`: for a repair, or a costlier step.
    pub fn repair_status(&self) -> Option<&NextStatus> {
        if !self.has_next() {
            return self.next_status();
        }
        let desired = self.stored?.spec.desired_target()?;
        self.report()?.repair.as_deref().filter(|it| self.is_answered() && it.config_version == desired.config_version)
    }

    pub fn report(&self) -> Option<&Report> {
        self.stored.map(|stored| &stored.report).filter(|report| report.phase.is_some())
    }

    pub(crate) fn omitted(&self) -> Omitted {
        let known = self.plan.target.as_ref().zip(self.report().filter(|it| !it.omitted_handlers.is_empty()));
        known.map(|(target, report)| Omitted::of(target, &report.omitted_handlers)).unwrap_or_default()
    }

    pub fn is_granted_the_version(&self) -> bool {
        let is_it = |version: &str| self.plan.version().map_or(version != NO_VERSION, |wanted| wanted == version);
        // A node whose grant is lost may be the canary.
        let may_be = |it: &SandboxNodeInfo| it.granted().map_or(it.lost == Some(Lost::InSlot), |(v, _)| is_it(v));
        !self.leaving && self.stored.is_some_and(may_be)
    }

    pub fn has_the_version(&self) -> bool {
        let granted = self.stored.and_then(SandboxNodeInfo::granted).map(|(version, _)| version);
        self.is_granted_the_version()
            && self.progress.is_finished()
            && self.report().is_some_and(|report| report.current.as_deref() == granted)
    }

    /// `next` is the version that it is queued for.
    pub(crate) fn count_download(&self, next: Option<&str>, contribution: &mut Contribution) {
        let next = next.filter(|_| !self.leaving);
        let said = self.report().and_then(|it| it.next.as_ref()).filter(|it| Some(&*it.config_version) == next);
        let state = said.map(|it| it.state);
        let is_busy = state.map_or(next.is_some() && !self.is_answered(), |it| it == NextState::Preparing);
        let has_files =
            matches!(state, Some(NextState::Prepared | NextState::Blocked)) || self.is_granted_the_version();
        contribution.count_if(Counter::Downloading, is_busy && self.is_up() && !self.long_silent);
        contribution.count_if(Counter::Downloaded, has_files && !self.node.is_held());
    }

    pub fn is_serving(&self) -> bool {
        !self.leaving && self.node.ready && self.report().is_some_and(|report| report.serving)
    }

    /// When its outdated sandboxes may be evicted, if nothing on the node or in the pool's spec is against that.
    pub fn evicts_from(&self) -> Option<Timestamp> {
        let (report, policy) = (self.report()?, &self.plan.template.disruption);
        let is_allowed =
            policy.outdated_sandboxes == OutdatedPolicy::Evict && !self.plan.rollout.paused && !self.node.is_held();
        let is_well = self.is_up() && self.is_serving() && !report.unproven && report.degraded.is_none();
        let is_idle = self.has_the_version() && self.progress.stage == Stage::Finished && report.next.is_none();
        let (_, evictable) = report.outdated?;
        let (_, updated) = report.finished?;
        (is_allowed && is_well && is_idle && evictable > 0).then(|| after(updated, policy.outdated_grace))
    }

    pub fn may_evict(&self) -> bool {
        self.evicts_from().is_some_and(|from| from <= self.now)
    }
}

/// Whether it has nothing installed and is behind one of the pool's startup taints.
pub fn is_new_node(plan: &Plan, node: &NodeInfo, stored: Option<&SandboxNodeInfo>) -> bool {
    node.taints.iter().any(|taint| plan.template.startup_taints.contains(taint))
        && stored.is_none_or(|stored| stored.report.installed().is_none())
}
