//! Whether a node wants a grant, and of what sort.

use sandbar_api::{Disruption, NextState, Phase};

use super::grant::Stage;
use super::verdict::Case;

/// A wish for a grant, reduced to what decides its turn. Lesser ones are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ask {
    pub seat: Seat,
    pub disruption: Disruption,
    /// It brings the pool's version to a node that has not had it.
    pub needs_canary: bool,
    pub ignores_pause: bool,
}

/// Where a grant's slot comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Seat {
    /// It needs none.
    Exempt,
    /// The node is changing in its slot now.
    Running,
    /// The node has a slot in which it has failed or soaks.
    Idle,
    New,
}

impl Ask {
    pub fn of(case: &Case) -> Option<Self> {
        let (record, progress, plan) = (case.record?, case.progress, case.plan);
        let (orders, report) = (&record.orders, &record.report);
        let goal = orders.goal()?;
        // A node that its failed change took down must still get the cure.
        let is_curable = progress.has_failed() && progress.holds_slot && !plan.deleting;
        if case.machine.held || !case.is_answered() || !(case.is_up() || is_curable) {
            return None;
        }

        let prepared = case.request().filter(|request| request.state == NextState::Prepared);
        let allowed = orders.grant().map_or(Disruption::None, |grant| grant.allows);
        let asks_again = orders.next.is_none()
            && prepared.is_some_and(|request| match progress.stage {
                Stage::Failed => false,
                // A released grant allows nothing any more.
                Stage::Released => request.disruption > Disruption::None,
                _ => progress.is_finished() || request.disruption > allowed,
            });
        let has_failed = progress.has_failed() || (progress.is_finished() && report.phase == Some(Phase::Failed));
        let is_new_node = case.is_new_node() && plan.for_new_nodes.is_some();
        let disruption = if orders.next.is_some() || asks_again {
            prepared?.disruption
        } else if has_failed && orders.is_retried() && (case.leaving || is_new_node || plan.obstacle.is_none()) {
            prepared.map_or(allowed, |request| request.disruption)
        } else {
            return None;
        };

        let is_adopted = prepared.is_some_and(|request| request.already_applied);
        let seat = match progress.stage {
            Stage::Running { .. } if progress.holds_slot => Seat::Running,
            Stage::Overdue if progress.holds_slot && !plan.deleting => Seat::Idle,
            _ if is_adopted || is_new_node => Seat::Exempt,
            // A deletion does not count failed slots, so there a failed node has none.
            _ if progress.holds_slot && !(plan.deleting && progress.has_failed()) => Seat::Idle,
            _ => Seat::New,
        };
        Some(Self {
            seat,
            disruption,
            needs_canary: orders.next.is_some() && goal.is_enabled() && seat != Seat::Exempt && !progress.has_failed(),
            ignores_pause: is_new_node || (asks_again && seat == Seat::Running),
        })
    }
}
