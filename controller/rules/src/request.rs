//! What a node waits its turn for.

use sandbar_api::{Disruption, NextState, NextStatus, Phase, Reason};

use crate::context::NodeContext;
use crate::coverage::Omitted;
use crate::progress::Stage;

/// What a node would do in its turn, reduced to what decides when that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// Every node that evicts outdated sandboxes offers to stop.
    StopEvicting,
    Grant(GrantRequest),
    /// To stop taking sandboxes on the handlers that are to go.
    Withdraw {
        needs_canary: bool,
    },
    /// To evict outdated sandboxes.
    Evict,
    /// To be told `spec.next`, which it will then download.
    Prepare {
        is_up: bool,
    },
}

impl Request {
    pub(crate) fn of(context: &NodeContext) -> Option<Self> {
        let spec = &context.stored.filter(|_| context.in_sync && !context.node.is_held())?.spec;
        let is_blocked = |it: &NextStatus| it.state == NextState::Blocked && it.reason == Reason::SandboxesRunning;
        let blocked = spec.next.as_ref().filter(|_| context.is_up() && context.next_status().is_some_and(is_blocked));
        if spec.evict_outdated {
            Some(Self::StopEvicting)
        } else if let Some(request) = GrantRequest::of(context) {
            Some(Self::Grant(request))
        } else if let Some(next) = blocked.filter(|_| !spec.withdraw) {
            Some(Self::Withdraw { needs_canary: next.is_enabled() && !context.progress.has_failed() })
        } else {
            context.may_evict().then_some(Self::Evict)
        }
    }

    pub const fn grant(self) -> Option<GrantRequest> {
        if let Self::Grant(request) = self { Some(request) } else { None }
    }

    /// Whether the node can do nothing until its turn.
    pub const fn is_for_a_change(self) -> bool {
        matches!(self, Self::Grant(_) | Self::Prepare { .. })
    }

    /// Lesser ones are served first.
    pub(crate) fn priority(self) -> impl Ord {
        match self {
            Self::StopEvicting => (0, None),
            Self::Grant(request) => (1, Some((request.slot, request.for_next))),
            Self::Withdraw { .. } | Self::Evict | Self::Prepare { .. } => (2, None),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantRequest {
    pub slot: SlotKind,
    /// It is for `spec.next`, and not another one for `spec.desired`.
    pub for_next: bool,
    pub disruption: Disruption,
    /// It brings the pool's version to a node that has not had it.
    pub(crate) needs_canary: bool,
    pub(crate) ignores_pause: bool,
    pub(crate) omitted: Omitted,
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
    fn of(context: &NodeContext) -> Option<Self> {
        let (stored, progress, plan) = (context.stored?, context.progress, context.plan);
        let (spec, goal) = (&stored.spec, stored.spec.goal()?);
        // A node that its failed change took down must still get the cure.
        let is_curable = progress.has_failed() && progress.holds_slot && !plan.deleting;
        if !context.is_answered() || !(context.is_up() || is_curable) {
            return None;
        }

        let is_prepared = |status: &&NextStatus| status.state == NextState::Prepared;
        let prepared = context.next_status().filter(is_prepared);
        let allowed = spec.grant().map_or(Disruption::None, |grant| grant.allows);
        let again = context.repair_status().filter(is_prepared).filter(|status| match progress.stage {
            // What is about to be removed needs no repair.
            _ if context.has_next() && !goal.is_enabled() && prepared.is_some() => false,
            Stage::Failed | Stage::NeverGranted => false,
            // A released grant allows nothing any more.
            Stage::Released => status.disruption > Disruption::None,
            Stage::Postponed => {
                !stored.report.waits_for(&Reason::WaitingForReboot) || status.disruption > Disruption::None
            }
            _ => progress.is_finished() || status.disruption > allowed,
        });
        let (for_next, prepared) = (context.has_next() && again.is_none(), again.or(prepared));
        let has_failed =
            progress.has_failed() || (progress.is_finished() && stored.report.phase == Some(Phase::Failed));
        let failed_a_check = stored.report.failure.as_ref().is_some_and(|it| it.cause.reason == Reason::CheckFailed);
        let is_new_node = context.is_new_node() && plan.for_new_nodes.is_some();
        let disruption = if for_next || again.is_some() {
            prepared?.disruption
        } else if has_failed
            && spec.is_retried(failed_a_check)
            && (context.leaving || is_new_node || plan.obstacle.is_none())
        {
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
        let brings_version = for_next || progress.stage == Stage::Postponed && !context.has_next();
        Some(Self {
            slot,
            for_next,
            disruption,
            needs_canary: brings_version && goal.is_enabled() && slot != SlotKind::Exempt && !progress.has_failed(),
            ignores_pause: is_new_node || (again.is_some() && slot == SlotKind::Running),
            omitted: context.omitted(),
        })
    }
}
