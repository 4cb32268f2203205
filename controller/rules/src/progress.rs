//! How far a node is with its grant, and whether that takes a slot.

use jiff::Timestamp;
use sandbar_api::{Phase, Reason, RebootPolicy};

use crate::plan::Plan;
use crate::sandbox_node::{Lost, SandboxNodeInfo};
use crate::time::after;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has had no grant, or none is known.
    NeverGranted,
    /// Past the deadline only while a probe gets no answer, for which the version is not to blame.
    Running {
        deadline: Timestamp,
    },
    Overdue,
    Failed,
    /// Staged, and waiting for someone else's reboot.
    Released,
    /// It gave its slot back to wait for room or for sandboxes, and shows nothing about the version.
    Postponed,
    Soaking {
        until: Timestamp,
    },
    Finished,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub stage: Stage,
    pub holds_slot: bool,
}

impl Progress {
    pub const NONE: Self = Self { stage: Stage::NeverGranted, holds_slot: false };

    pub fn of(stored: &SandboxNodeInfo, plan: &Plan, is_up: bool, now: Timestamp) -> Self {
        let (report, rollout) = (&stored.report, &plan.rollout);
        let soak = |finished: Timestamp| match after(finished, rollout.soak) {
            until if until > now && until > finished => Stage::Soaking { until },
            _ => Stage::Finished,
        };
        if let Some(unread) = &stored.unreadable {
            let stage = report.finished.map_or(Stage::NeverGranted, |(_, at)| soak(at));
            return Self { stage, holds_slot: unread.holds_slot || matches!(stage, Stage::Soaking { .. }) };
        }
        if let Some(lost) = stored.lost {
            return Self { holds_slot: lost == Lost::InSlot, ..Self::NONE };
        }
        let Some((_, grant)) = stored.granted() else { return Self::NONE };
        let is_released = report.released == Some(grant.id);
        let has_failed = report.failure.as_ref().is_some_and(|failure| failure.grant == grant.id);
        let is_rolling_back = matches!(report.phase, Some(Phase::Enabling | Phase::Disabling));
        let waits_for = |reasons: [Reason; 2]| reasons.iter().any(|reason| report.waits_for(reason));
        let awaits_reboot = plan.template.disruption.reboot == RebootPolicy::Manual
            && !waits_for([Reason::NodeFull, Reason::SandboxesRunning]);
        let deadline = after(grant.at.0, rollout.node_deadline);
        let stage = match report.finished {
            // The node's clock may be behind ours.
            Some((id, at)) if id == grant.id => soak(at.max(grant.at.0)),
            _ if has_failed && !is_rolling_back => Stage::Failed,
            _ if is_released && awaits_reboot => Stage::Released,
            _ if is_released => Stage::Postponed,
            _ if now < deadline || is_up && waits_for([Reason::ProbePending, Reason::NodeFull]) => {
                Stage::Running { deadline }
            }
            _ => Stage::Overdue,
        };
        Self { stage, holds_slot: !grant.exempt && !is_released && stage != Stage::Finished }
    }

    pub const fn is_finished(self) -> bool {
        matches!(self.stage, Stage::Soaking { .. } | Stage::Finished)
    }

    pub const fn has_failed(self) -> bool {
        matches!(self.stage, Stage::Failed | Stage::Overdue)
    }

    pub const fn changes_at(self) -> Option<Timestamp> {
        match self.stage {
            Stage::Running { deadline: time } | Stage::Soaking { until: time } => Some(time),
            _ => None,
        }
    }
}
