//! Whose turn it is.

use sandbar_api::{Disruption, Reason};

use crate::cause::Cause;
use crate::counts::{Contribution, Counter, PoolCounts};
use crate::intern::Name;
use crate::plan::Plan;
use crate::request::{GrantRequest, SlotKind};
use crate::window::Opening;

/// What keeps a prepared node waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitReason {
    Finalizer,
    Pause,
    Canary,
    Slot,
    Window,
}

/// A pool at one moment.
pub struct Gate<'a> {
    pub plan: &'a Plan,
    pub counts: &'a PoolCounts,
    pub opening: &'a Opening,
}

impl Gate<'_> {
    /// The node to grant next.
    pub fn pick(&self) -> Option<(Name, GrantRequest)> {
        let open = self.counts.queues.iter().filter(|(request, _)| self.wait_reason(**request).is_none());
        let heads =
            open.filter_map(|(request, queue)| Some(((request.slot, request.for_next), queue.first()?, *request)));
        heads.min().map(|(_, (_, node), request)| (node.clone(), request))
    }

    pub(crate) fn wait_reason(&self, request: GrantRequest) -> Option<WaitReason> {
        let canary = self.plan.rollout.canary;
        if !self.plan.has_finalizer && !self.plan.deleting {
            Some(WaitReason::Finalizer)
        } else if self.plan.is_paused() && !request.ignores_pause {
            Some(WaitReason::Pause)
        } else if request.needs_canary
            && self.counts.sum(Counter::Proven) < canary
            && self.counts.sum(Counter::Trying) >= canary
        {
            Some(WaitReason::Canary)
        } else if self.taken(request) >= self.budget() {
            Some(WaitReason::Slot)
        } else if request.slot != SlotKind::Exempt && request.disruption > Disruption::None && !self.opening.is_open {
            Some(WaitReason::Window)
        } else {
            None
        }
    }

    fn budget(&self) -> i32 {
        self.plan.budget(self.counts.sum(Counter::Sized))
    }

    /// How many slots stand in the way of `request`.
    fn taken(&self, request: GrantRequest) -> i32 {
        let sum = |counter| self.counts.sum(counter);
        let down = if request.disruption >= Disruption::Drain { sum(Counter::Down) } else { 0 };
        match request.slot {
            SlotKind::Exempt => 0,
            SlotKind::Running => down,
            // A longer soak, a smaller budget or a transfer can leave more idle slots than the budget has.
            SlotKind::Idle => sum(Counter::Slot) - sum(Counter::FailedSlot) - sum(Counter::SoakingSlot) + down,
            SlotKind::New if self.plan.deleting => sum(Counter::Slot) - sum(Counter::FailedSlot) + down,
            SlotKind::New => sum(Counter::Slot) + down,
        }
    }

    /// Why a node needs attention, if it does.
    pub(crate) fn cause_of(&self, contribution: &Contribution) -> Option<Cause> {
        contribution.cause.clone().or_else(|| Some(self.explain(self.wait_reason(contribution.request.as_ref()?.0))))
    }

    pub(crate) fn explain(&self, wait_reason: Option<WaitReason>) -> Cause {
        match wait_reason {
            None => Cause::new(Reason::Granted, "it is the node's turn"),
            Some(WaitReason::Finalizer) => Cause::new(Reason::WaitingForFinalizer, "the pool has no finalizer yet"),
            Some(WaitReason::Pause) => Cause::new(Reason::Paused, "rollout.paused is true"),
            Some(WaitReason::Canary) => Cause::new(
                Reason::WaitingForCanary,
                format!(
                    "{} of {} canary nodes have verified and soaked the version",
                    self.counts.sum(Counter::Proven),
                    self.plan.rollout.canary
                ),
            ),
            Some(WaitReason::Slot) => {
                let [all, failed, soaking, down] =
                    [Counter::Slot, Counter::FailedSlot, Counter::SoakingSlot, Counter::Down]
                        .map(|counter| self.counts.sum(counter));
                let (budget, changing) = (self.budget(), all - failed - soaking);
                Cause::new(
                    Reason::WaitingForSlot,
                    format!(
                        "maxUnavailable allows {budget}: {changing} changing, {soaking} soaking, {failed} failed, \
                         {down} down"
                    ),
                )
            }
            Some(WaitReason::Window) => Cause::new(
                Reason::WaitingForWindow,
                self.opening.until.map_or("no window ever opens".to_owned(), |at| format!("a window opens at {at}")),
            ),
        }
    }
}
