//! Sandboxes that still run an older version: what a node adds, and the pool's `SandboxesCurrent`.

use sandbar_api::conditions::Finding;
use sandbar_api::{OutdatedPolicy, Reason, text};

use crate::context::NodeContext;
use crate::counts::{Contribution, Counter, NodeState, Outdated};
use crate::gate::{Gate, nodes};
use crate::sandbox_node::Report;

impl NodeContext<'_> {
    pub(crate) fn count_outdated(&self, contribution: &mut Contribution) {
        let Some(report) = self.report() else { return contribution.count(Counter::Uncounted) };
        let Some(installed) = report.installed() else { return };
        let is_outdated = self.plan.version().is_some_and(|version| version != installed);
        let is_passed_over = matches!(contribution.state, Some(NodeState::Held | NodeState::Ineligible));
        contribution.count_if(Counter::Outdated, is_outdated);
        contribution.count_if(Counter::ServesOutdated, is_outdated && self.is_serving() && !is_passed_over);
        contribution.count_if(Counter::Uncounted, report.outdated.is_none() || !self.is_up());
        // The count is a node's word, and the sum must not overflow.
        let outdated = report.outdated.filter(|(count, _)| *count > 0).map(|(count, it)| (count.min(10_000), it));
        contribution.outdated =
            outdated.map(|(count, evictable)| Box::new(Outdated { count, note: self.note(report, evictable) }));
    }

    fn note(&self, report: &Report, evictable: i32) -> Option<String> {
        let is_evicting = self.stored.is_some_and(|stored| stored.spec.evict_outdated);
        Some(match self.evicts_from() {
            _ if self.plan.template.disruption.outdated_sandboxes == OutdatedPolicy::Keep => {
                "end them, or set disruption.outdatedSandboxes to Evict".to_owned()
            }
            Some(_) if is_evicting && !report.blocking_budgets.is_empty() => {
                format!("the PodDisruptionBudget {} refuses an eviction", text::some_of(&report.blocking_budgets, 3))
            }
            Some(_) if is_evicting => "evicting".to_owned(),
            Some(from) if from > self.now => format!("disruption.outdatedGrace lets them run until {from:.0}"),
            Some(_) => return None,
            None if self.node.is_held() => self.node.describe_hold()?,
            None if self.plan.rollout.paused => "rollout.paused is true".to_owned(),
            None if evictable == 0 => {
                "no controller would create their pods again; end them, or set disruption.barePods to Evict".to_owned()
            }
            None => "the node must first serve the pool's version, soak and be well".to_owned(),
        })
    }
}

impl Gate<'_> {
    pub(crate) fn sandboxes_current(&self) -> Finding {
        let counts = self.counts;
        if let Some(((_, node), first)) = counts.with_outdated.first_key_value() {
            let turn = || self.explain(first.request().and_then(|request| self.wait_reason(request))).message;
            let note = first.outdated.as_ref().and_then(|it| it.note.clone()).unwrap_or_else(turn);
            let on = nodes(counts.with_outdated.len().try_into().unwrap_or(i32::MAX));
            let message =
                format!("sandboxes on an older version: {} on {on}; {node}: {note}", counts.outdated_sandboxes);
            Finding::new(false, Reason::SandboxesOutdated, message)
        } else if counts.any(Counter::Outdated) {
            let message = format!("an older version is still on {}", nodes(counts.sum(Counter::Outdated)));
            Finding::new(false, Reason::NodesOutdated, message)
        } else if counts.any(Counter::Uncounted) {
            let message = format!("no count of outdated sandboxes from {}", nodes(counts.sum(Counter::Uncounted)));
            Finding::new(None, Reason::SandboxesUnknown, message)
        } else if self.plan.target.is_none() {
            Finding::new(None, Reason::ExtensionsNotReady, "the pool has no version to compare with")
        } else {
            Finding::new(true, Reason::AsExpected, "")
        }
    }
}
