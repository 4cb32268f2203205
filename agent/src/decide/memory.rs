//! What the agent remembers between passes. Losing it costs an early retry and no more.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::reasons::node as reason;
use sandbar_api::{Grant, SandboxNodeSpec};
use sandbar_service::Backoff;

use super::{Action, Step, later};
use crate::problem::Problem;

/// How many repairs there may be within [`REPAIR_WINDOW`].
pub const REPAIR_LIMIT: usize = 3;
const REPAIR_WINDOW: Duration = Duration::from_hours(1);
const SETBACK_LIMIT: usize = 64;

#[derive(Default)]
pub struct Memory {
    /// A new retry or grant starts everything over.
    attempt: (Option<String>, Option<Grant>),
    setbacks: BTreeMap<String, Setback>,
    /// How often each action has succeeded since the agent last rested.
    successes: BTreeMap<String, u32>,
    pub outage: Outage,
    pub reboot_requested: bool,
    /// When something of ours was put back on the Node.
    pub node_repairs: Vec<Timestamp>,
    pub node_fight: Option<Problem>,
}

pub struct Setback {
    pub problem: Problem,
    pub until: Timestamp,
    backoff: Backoff,
}

/// How long the container runtime has not answered.
#[derive(Clone, Copy, Default)]
pub struct Outage {
    pub since: Option<Timestamp>,
    /// Leaves out a unit that is stopped, as at boot or during maintenance.
    started_since: Option<Timestamp>,
}

impl Outage {
    pub fn go_on(&mut self, now: Timestamp, unit_is_stopped: bool) {
        self.since.get_or_insert(now);
        self.started_since = self.started_since.or(Some(now)).filter(|_| !unit_is_stopped);
    }

    /// A stopped unit gets ten times as long, or for ever while the node waits for someone's reboot.
    pub fn is_overdue(&self, now: Timestamp, timeout: Duration, awaits_others: bool) -> bool {
        self.started_since.is_some_and(|since| later(since, timeout) <= now)
            || (!awaits_others && self.since.is_some_and(|since| later(since, timeout * 10) <= now))
    }
}

impl Memory {
    pub fn follow(&mut self, spec: &SandboxNodeSpec) {
        let attempt = (spec.retry.clone(), spec.desired.as_ref().map(|desired| desired.grant.clone()));
        if attempt != self.attempt {
            *self = Self { attempt, outage: self.outage, reboot_requested: self.reboot_requested, ..Self::default() };
        }
    }

    pub fn setback(&self, action: &Action) -> Option<&Setback> {
        self.setbacks.get(&action.key())
    }

    pub fn has_failed_to_stage(&self) -> bool {
        self.setbacks.keys().any(|key| is_of_staging(key))
    }

    /// Whether the action keeps succeeding and yet keeps being needed.
    pub fn is_futile(&self, action: &Action) -> bool {
        // Each round of tidying may empty one more directory.
        let limit = if matches!(action.step, Step::Tidy | Step::Note(..)) { 16 } else { 3 };
        self.successes.get(&action.key()).is_some_and(|&count| count >= limit)
    }

    pub fn succeeded(&mut self, action: &Action) {
        self.setbacks.remove(&action.key());
        *self.successes.entry(action.key()).or_default() += 1;
    }

    pub fn failed(&mut self, action: &Action, problem: Problem, now: Timestamp, urgent: bool) {
        if self.setbacks.len() >= SETBACK_LIMIT {
            self.setbacks.retain(|_, setback| setback.until > now);
        }
        let old = self.setbacks.remove(&action.key()).filter(|old| old.problem.is(&problem.reason));
        let mut backoff = old.map_or_else(|| backoff_for(&problem, urgent), |old| old.backoff);
        self.setbacks.insert(action.key(), Setback { until: later(now, backoff.pause()), problem, backoff });
    }

    /// For a change that has turned round or ended.
    pub fn forget_steps(&mut self) {
        self.setbacks.retain(|key, _| is_of_staging(key));
        self.successes.clear();
        self.reboot_requested = false;
    }

    pub fn rest(&mut self) {
        self.successes.clear();
    }
}

fn is_of_staging(key: &str) -> bool {
    key.starts_with(Step::Stage.name())
}

fn backoff_for(problem: &Problem, urgent: bool) -> Backoff {
    let (first, limit) = match problem.reason.as_str() {
        reason::DRAINING => (1, 4),
        // Each try ends a runtime that may only be slow to start.
        reason::RUNTIME_RESTART_FAILED => (1, 1200),
        _ if urgent => (1, 20),
        // Each try is a whole download, and the same bytes will be just as wrong.
        reason::DIGEST_MISMATCH | reason::ARCHIVE_INVALID | reason::ARCHIVE_TOO_LARGE => (60, 3600),
        _ => (4, 600),
    };
    Backoff::new(Duration::from_secs(first), Duration::from_secs(limit))
}

/// The repairs that still count.
pub fn recent(repairs: &[Timestamp], now: Timestamp) -> Vec<Timestamp> {
    repairs.iter().copied().filter(|&at| later(at, REPAIR_WINDOW) > now).collect()
}
