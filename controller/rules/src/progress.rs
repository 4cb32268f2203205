//! How far a node is with its grant, and whether that takes a slot.

use jiff::Timestamp;
use sandbar_api::{Phase, Rollout};

use crate::sandbox_node::SandboxNodeInfo;
use crate::time::after;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    NeverGranted,
    Running {
        deadline: Timestamp,
    },
    Overdue,
    Failed,
    /// Staged, and waiting for someone else's reboot.
    Released,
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

    pub fn of(stored: &SandboxNodeInfo, rollout: &Rollout, now: Timestamp) -> Self {
        let report = &stored.report;
        let soak = |finished: Timestamp| match after(finished, rollout.soak) {
            until if until > now && until > finished => Stage::Soaking { until },
            _ => Stage::Finished,
        };
        if let Some(unread) = &stored.unreadable {
            let stage = report.finished.map_or(Stage::NeverGranted, |(_, at)| soak(at));
            return Self { stage, holds_slot: unread.holds_slot || matches!(stage, Stage::Soaking { .. }) };
        }
        let Some(grant) = stored.spec.grant() else { return Self::NONE };
        let is_released = report.released == Some(grant.id);
        let has_failed = report.failure.as_ref().is_some_and(|failure| failure.grant == grant.id);
        let is_rolling_back = matches!(report.phase, Some(Phase::Enabling | Phase::Disabling));
        let deadline = after(grant.at.0, rollout.node_deadline);
        let stage = match report.finished {
            // The node's clock may be behind ours.
            Some((id, at)) if id == grant.id => soak(at.max(grant.at.0)),
            _ if has_failed && !is_rolling_back => Stage::Failed,
            _ if is_released => Stage::Released,
            _ if now < deadline => Stage::Running { deadline },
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
