//! Whose turn it is.

use sandbar_api::{Disruption, Reason};

use crate::cause::Cause;
use crate::counts::{Contribution, Counter, PoolCounts};
use crate::coverage::Omitted;
use crate::intern::Name;
use crate::plan::Plan;
use crate::request::{GrantRequest, Request, SlotKind};
use crate::window::Opening;

/// What keeps a node waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitReason {
    Finalizer,
    Pause,
    Canary,
    Slot,
    Window,
    Download,
    /// Enough others wait for their sandboxes to end.
    Withdrawn,
    /// An evicted pod could land on a node that has the old version.
    Rollout,
    /// The node may go on evicting.
    NoNeed,
}

/// A pool at one moment.
pub struct Gate<'a> {
    pub plan: &'a Plan,
    pub counts: &'a PoolCounts,
    pub opening: &'a Opening,
}

impl Gate<'_> {
    /// The node whose turn it is.
    pub fn pick(&self) -> Option<(Name, Request)> {
        let open = self.counts.queues.iter().filter(|(request, _)| self.wait_reason(**request).is_none());
        let heads = open.filter_map(|(request, queue)| Some((request.priority(), queue.first()?, *request)));
        heads.min().map(|(_, (_, node), request)| (node.clone(), request))
    }

    pub(crate) fn wait_reason(&self, request: Request) -> Option<WaitReason> {
        let is_used_up = |taken: i32, reason| (taken >= self.budget()).then_some(reason);
        match request {
            Request::Grant(request) => {
                let is_disruptive = request.slot != SlotKind::Exempt && request.disruption > Disruption::None;
                let is_canary = self.counts.coverage.is_first_with_a_handler(request.omitted);
                self.against_change(
                    request.ignores_pause,
                    (request.needs_canary && !is_canary).then_some(request.omitted),
                )
                .or(is_used_up(self.taken(request), WaitReason::Slot))
                .or((is_disruptive && !self.opening.is_open).then_some(WaitReason::Window))
            }
            Request::Withdraw { needs_canary } => self
                .against_change(false, needs_canary.then(Omitted::default))
                .or(is_used_up(self.counts.sum(Counter::Withdrawn), WaitReason::Withdrawn)),
            Request::Evict => self
                .against_evicting()
                .or(is_used_up(self.counts.sum(Counter::Slot) + self.counts.sum(Counter::Down), WaitReason::Slot)),
            Request::Prepare { is_up } => {
                let has_room = is_up && self.counts.sum(Counter::Downloading) < self.downloads();
                let is_small = self.counts.sum(Counter::Sized) <= self.plan.rollout.max_preparing;
                (!has_room && !is_small).then_some(WaitReason::Download)
            }
            Request::StopEvicting => self.against_evicting().is_none().then_some(WaitReason::NoNeed),
        }
    }

    /// `follower` is for a node that needs canaries.
    fn against_change(&self, ignores_pause: bool, follower: Option<Omitted>) -> Option<WaitReason> {
        if !self.plan.has_finalizer && !self.plan.deleting {
            Some(WaitReason::Finalizer)
        } else if self.plan.is_paused() && !ignores_pause {
            Some(WaitReason::Pause)
        } else {
            // After a rollout, one rare node that is down must not keep out new nodes of every other kind.
            let ignored = follower.map(|omitted| if self.plan.is_completed { omitted } else { Omitted::default() })?;
            let is_untried =
                !self.canaries_have_passed(ignored) && self.counts.sum(Counter::Trying) >= self.plan.rollout.canary;
            is_untried.then_some(WaitReason::Canary)
        }
    }

    pub(crate) fn canaries_have_passed(&self, ignored: Omitted) -> bool {
        self.counts.sum(Counter::Proven) >= self.plan.rollout.canary && self.unproven_handler(ignored).is_none()
    }

    fn unproven_handler(&self, ignored: Omitted) -> Option<&str> {
        self.counts.coverage.unproven(self.plan.target.as_ref().filter(|_| self.plan.rollout.canary > 0)?, ignored)
    }

    fn against_evicting(&self) -> Option<WaitReason> {
        let mut grants = self.counts.queues.keys().filter(|request| request.grant().is_some());
        if self.counts.any(Counter::ServesOutdated) {
            Some(WaitReason::Rollout)
        } else if !self.opening.is_open {
            Some(WaitReason::Window)
        } else {
            // A PodDisruptionBudget can hold up an eviction for ever, and a repair must not wait for that.
            grants.find_map(|request| self.wait_reason(*request).filter(|it| *it == WaitReason::Slot))
        }
    }

    fn budget(&self) -> i32 {
        self.plan.budget(self.counts.sum(Counter::Sized))
    }

    /// The canaries get the server to themselves, and show a wrong digest before a hundred others ask for it.
    fn downloads(&self) -> i32 {
        let (rollout, done) = (&self.plan.rollout, self.counts.sum(Counter::Downloaded));
        if done < rollout.canary { (rollout.canary - done).min(rollout.max_preparing) } else { rollout.max_preparing }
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
        let turn = || contribution.request().map(|request| self.explain(self.wait_reason(request)));
        match (contribution.cause.clone(), contribution.request()) {
            (None, Some(request)) if request.is_for_a_change() => turn(),
            (Some(cause), Some(Request::Withdraw { .. })) => {
                let message = format!("{}; it still takes new ones: {}", cause.message, turn()?.message);
                Some(Cause { message, ..cause })
            }
            (cause, _) => cause,
        }
    }

    /// Such as `; node7 soaks until TIME`, for the canary or other node that ends its soak first.
    fn soak(&self) -> String {
        self.counts
            .soaking
            .first()
            .map(|(_, until, node)| format!("; {node} soaks until {until:.0}"))
            .unwrap_or_default()
    }

    pub(crate) fn explain(&self, wait_reason: Option<WaitReason>) -> Cause {
        match wait_reason {
            Some(WaitReason::Withdrawn) => Cause::new(
                Reason::WaitingForSlot,
                format!("maxUnavailable lets {} wait for sandboxes to end at a time", nodes(self.budget())),
            ),
            Some(WaitReason::Download) => Cause::new(
                Reason::WaitingToPrepare,
                match self.downloads() {
                    most if most < self.plan.rollout.max_preparing => "the canaries download first".to_owned(),
                    most => format!("maxPreparing lets {} download at a time", nodes(most)),
                },
            ),
            Some(WaitReason::Rollout) => Cause::new(
                Reason::RollingOut,
                format!(
                    "a replacement could land on the old version, on {}",
                    nodes(self.counts.sum(Counter::ServesOutdated))
                ),
            ),
            None | Some(WaitReason::NoNeed) => Cause::new(Reason::Granted, "it is the node's turn"),
            Some(WaitReason::Finalizer) => Cause::new(Reason::WaitingForFinalizer, "the pool has no finalizer yet"),
            Some(WaitReason::Pause) => Cause::new(Reason::Paused, "rollout.paused is true"),
            Some(WaitReason::Canary) => {
                let (proven, canary) = (self.counts.sum(Counter::Proven), self.plan.rollout.canary);
                let lack = match self.unproven_handler(Omitted::default()).filter(|_| proven >= canary) {
                    Some(handler) => format!("no canary has verified and soaked the handler {handler} yet"),
                    None => format!("{proven} of {canary} canary nodes have verified and soaked the version"),
                };
                Cause::new(Reason::WaitingForCanary, lack + &self.soak())
            }
            Some(WaitReason::Slot) => {
                let [all, failed, soaking, down] =
                    [Counter::Slot, Counter::FailedSlot, Counter::SoakingSlot, Counter::Down]
                        .map(|counter| self.counts.sum(counter));
                let (budget, changing) = (self.budget(), all - failed - soaking);
                Cause::new(
                    Reason::WaitingForSlot,
                    format!(
                        "maxUnavailable allows {budget}: {changing} changing, {soaking} soaking, {failed} failed, \
                         {down} down{}",
                        self.soak()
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

pub fn nodes(count: i32) -> String {
    format!("{count} {}", if count == 1 { "node" } else { "nodes" })
}
