//! When the guard steps in.

use std::time::Duration;

use jiff::Timestamp;

use super::memory::Outage;
use crate::model::{Change, later};

#[derive(Default)]
pub struct GuardWatch {
    outage: Outage,
    /// Since when no agent has been at work, though the container runtime is back from our restart.
    absent_since: Option<Timestamp>,
    has_restarted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum GuardStep {
    /// containerd 1.7 can miss the end of a container that dies while it restarts. It then never starts the agent
    /// again, until another restart shows it the truth.
    RestartRuntime,
    RollBack,
}

impl GuardWatch {
    /// `has_no_agent` takes the host's lock, so it is asked only where that matters.
    pub fn runtime_is_up(
        &mut self,
        change: &Change,
        (now, timeout): (Timestamp, Duration),
        has_no_agent: impl FnOnce() -> bool,
    ) -> Option<GuardStep> {
        self.outage.end();
        let applies = change.progress.disturbed && change.progress.release.is_none() && !self.has_restarted;
        self.absent_since = self.absent_since.or(Some(now)).filter(|_| applies && has_no_agent());
        let is_due = later(self.absent_since?, timeout) <= now;
        self.has_restarted = is_due;
        is_due.then_some(GuardStep::RestartRuntime)
    }

    pub fn runtime_is_down(
        &mut self,
        change: &Change,
        (now, timeout): (Timestamp, Duration),
        unit_is_stopped: bool,
        has_no_agent: impl FnOnce() -> bool,
    ) -> Option<GuardStep> {
        self.absent_since = None;
        self.outage.go_on(now, unit_is_stopped);
        let is_overdue = |timeout| self.outage.is_overdue(now, timeout, change.progress.release.is_some());
        // A living agent holds the lock and rolls back by itself. One that has not noticed by now is hung.
        let is_due = is_overdue(timeout) && (has_no_agent() || (change.failure.is_none() && is_overdue(timeout * 3)));
        is_due.then(|| {
            self.outage.end();
            GuardStep::RollBack
        })
    }
}
