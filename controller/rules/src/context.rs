//! One node in the pool that it belongs to or is leaving.

use sandbar_api::NextStatus;

use crate::node::NodeInfo;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::sandbox_node::{Report, SandboxNodeInfo};

#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct NodeContext<'a> {
    pub plan: &'a Plan,
    pub node: &'a NodeInfo,
    pub stored: Option<&'a SandboxNodeInfo>,
    pub progress: Progress,
    pub leaving: bool,
    pub has_agent: bool,
    /// Its spec is what it should be.
    pub in_sync: bool,
    /// It has been silent for longer than `nodeDeadline`.
    pub long_silent: bool,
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

    pub fn is_granted_the_version(&self) -> bool {
        let desired = self.stored.and_then(|stored| stored.spec.desired_target());
        !self.leaving
            && desired.is_some_and(|it| self.plan.version().map_or(it.is_enabled(), |v| v == it.config_version))
    }

    pub fn has_the_version(&self) -> bool {
        let desired = self.stored.and_then(|stored| stored.spec.desired_target()).map(|it| &it.config_version);
        self.is_granted_the_version()
            && self.progress.is_finished()
            && self.report().is_some_and(|report| report.current.as_ref() == desired)
    }
}

/// Whether it has nothing installed and is behind one of the pool's startup taints.
pub fn is_new_node(plan: &Plan, node: &NodeInfo, stored: Option<&SandboxNodeInfo>) -> bool {
    node.taints.iter().any(|taint| plan.template.startup_taints.contains(taint))
        && stored.is_none_or(|stored| stored.report.installed().is_none())
}
