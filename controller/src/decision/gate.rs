//! Whose turn it is.

use sandbar_api::Disruption;
use sandbar_api::reasons::pool as reason;

use super::Name;
use super::ask::{Ask, Seat};
use super::plan::Plan;
use super::record::Cause;
use super::tally::{Mark, Tally};
use super::window::Opening;

/// What keeps a prepared node waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hindrance {
    Finalizer,
    Pause,
    Canary,
    Slot,
    Window,
}

pub(super) struct Gate<'a> {
    pub plan: &'a Plan,
    pub tally: &'a Tally,
    pub opening: &'a Opening,
    pub has_finalizer: bool,
}

impl Gate<'_> {
    /// The node to grant next.
    pub fn pick(&self) -> Option<(Name, Ask)> {
        let open = self.tally.queues.iter().filter(|(ask, _)| self.hindrance(**ask).is_none());
        let heads = open.filter_map(|(ask, queue)| Some((ask.seat, queue.first()?, *ask)));
        heads.min().map(|(_, (_, node), ask)| (node.clone(), ask))
    }

    pub fn hindrance(&self, ask: Ask) -> Option<Hindrance> {
        let canary = self.plan.rollout.canary;
        if !self.has_finalizer && !self.plan.deleting {
            Some(Hindrance::Finalizer)
        } else if self.plan.is_paused() && !ask.ignores_pause {
            Some(Hindrance::Pause)
        } else if ask.needs_canary && self.tally.sum(Mark::Proven) < canary && self.tally.sum(Mark::Trying) >= canary {
            Some(Hindrance::Canary)
        } else if self.taken(ask) >= self.budget() {
            Some(Hindrance::Slot)
        } else if ask.seat != Seat::Exempt && ask.disruption > Disruption::None && !self.opening.is_open {
            Some(Hindrance::Window)
        } else {
            None
        }
    }

    fn budget(&self) -> i32 {
        self.plan.budget(self.tally.sum(Mark::Sized))
    }

    /// How many slots stand in the way of `ask`.
    fn taken(&self, ask: Ask) -> i32 {
        let sum = |mark| self.tally.sum(mark);
        let down = if ask.disruption >= Disruption::Drain { sum(Mark::Down) } else { 0 };
        match ask.seat {
            Seat::Exempt => 0,
            Seat::Running => down,
            // A longer soak, a smaller budget or a transfer can leave more idle slots than the budget has.
            Seat::Idle => sum(Mark::Slot) - sum(Mark::FailedSlot) - sum(Mark::SoakingSlot) + down,
            Seat::New if self.plan.deleting => sum(Mark::Slot) - sum(Mark::FailedSlot) + down,
            Seat::New => sum(Mark::Slot) + down,
        }
    }

    pub fn explain(&self, hindrance: Option<Hindrance>) -> Cause {
        match hindrance {
            None => Cause::new(reason::GRANTED, "it is the node's turn"),
            Some(Hindrance::Finalizer) => Cause::new(reason::WAITING_FOR_FINALIZER, "the pool has no finalizer yet"),
            Some(Hindrance::Pause) => Cause::new(reason::PAUSED, "rollout.paused is true"),
            Some(Hindrance::Canary) => Cause::new(
                reason::WAITING_FOR_CANARY,
                format!(
                    "{} of {} canary nodes have verified and soaked the version",
                    self.tally.sum(Mark::Proven),
                    self.plan.rollout.canary
                ),
            ),
            Some(Hindrance::Slot) => {
                let [all, failed, soaking, down] =
                    [Mark::Slot, Mark::FailedSlot, Mark::SoakingSlot, Mark::Down].map(|mark| self.tally.sum(mark));
                let (budget, changing) = (self.budget(), all - failed - soaking);
                Cause::new(
                    reason::WAITING_FOR_SLOT,
                    format!(
                        "maxUnavailable allows {budget}: {changing} changing, {soaking} soaking, {failed} failed, \
                         {down} down"
                    ),
                )
            }
            Some(Hindrance::Window) => Cause::new(
                reason::WAITING_FOR_WINDOW,
                self.opening.until.map_or("no window ever opens".to_owned(), |at| format!("a window opens at {at}")),
            ),
        }
    }
}
