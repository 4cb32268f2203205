//! Whether a node wants a grant, and of what sort.

use sandbar_api::{Disruption, NextState, NextStatus, Phase};

use crate::context::NodeContext;
use crate::progress::Stage;

/// A wish for a grant, reduced to what decides its turn. Lesser ones are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantRequest {
    pub slot: SlotKind,
    /// It is for `spec.next`, and not another one for `spec.desired`.
    pub for_next: bool,
    pub disruption: Disruption,
    /// It brings the pool's version to a node that has not had it.
    pub(crate) needs_canary: bool,
    pub(crate) ignores_pause: bool,
}

/// Where a grant's slot comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlotKind {
    /// It needs none.
    Exempt,
    /// The node is changing in its slot now.
    Running,
    /// The node has a slot in which it has failed or soaks.
    Idle,
    New,
}

impl GrantRequest {
    pub(crate) fn of(context: &NodeContext) -> Option<Self> {
        let (stored, progress, plan) = (context.stored?, context.progress, context.plan);
        let (spec, goal) = (&stored.spec, stored.spec.goal()?);
        // A node that its failed change took down must still get the cure.
        let is_curable = progress.has_failed() && progress.holds_slot && !plan.deleting;
        if context.node.is_held() || !context.is_answered() || !(context.is_up() || is_curable) {
            return None;
        }

        let is_prepared = |status: &&NextStatus| status.state == NextState::Prepared;
        let prepared = context.next_status().filter(is_prepared);
        let allowed = spec.grant().map_or(Disruption::None, |grant| grant.allows);
        let again = context.repair_status().filter(is_prepared).filter(|status| match progress.stage {
            // What is about to be removed needs no repair.
            _ if context.has_next() && !goal.is_enabled() && prepared.is_some() => false,
            Stage::Failed => false,
            // A released grant allows nothing any more.
            Stage::Released => status.disruption > Disruption::None,
            _ => progress.is_finished() || status.disruption > allowed,
        });
        let (for_next, prepared) = (context.has_next() && again.is_none(), again.or(prepared));
        let has_failed =
            progress.has_failed() || (progress.is_finished() && stored.report.phase == Some(Phase::Failed));
        let is_new_node = context.is_new_node() && plan.for_new_nodes.is_some();
        let disruption = if for_next || again.is_some() {
            prepared?.disruption
        } else if has_failed && spec.is_retried() && (context.leaving || is_new_node || plan.obstacle.is_none()) {
            prepared.map_or(allowed, |status| status.disruption)
        } else {
            return None;
        };

        let is_adopted = prepared.is_some_and(|status| status.already_applied);
        let slot = match progress.stage {
            Stage::Running { .. } if progress.holds_slot => SlotKind::Running,
            Stage::Overdue if progress.holds_slot && !plan.deleting => SlotKind::Idle,
            _ if is_adopted || is_new_node => SlotKind::Exempt,
            // A deletion does not count failed slots, so there a failed node has none.
            _ if progress.holds_slot && !(plan.deleting && progress.has_failed()) => SlotKind::Idle,
            _ => SlotKind::New,
        };
        Some(Self {
            slot,
            for_next,
            disruption,
            needs_canary: for_next && goal.is_enabled() && slot != SlotKind::Exempt && !progress.has_failed(),
            ignores_pause: is_new_node || (again.is_some() && slot == SlotKind::Running),
        })
    }
}
