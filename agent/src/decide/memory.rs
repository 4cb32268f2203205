//! What the agent remembers between passes. Losing it costs an early retry and no more.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Disruption, Grant, Reason, SandboxNodeSpec, VerificationPolicy};

use super::node::NodeEdit;
use super::proof::Proof;
use crate::model::{Action, Error, Event, Job, Key, LoadedConfig, Repairs, Step, Transfer, later};

const MOST_RETRIES: usize = 64;
/// A node may wait days for its turn, and a quota fill up meanwhile.
const ADMISSION_HOLDS: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Memory {
    /// The jobs that have not ended yet.
    pub running: Vec<Action>,
    /// How far those that download have come, by their payload's directory.
    pub transfers: BTreeMap<PathBuf, Transfer>,
    pub outage: Outage,
    /// When each large payload was last compared in full, and what was wrong with it.
    pub audits: BTreeMap<PathBuf, (Timestamp, Option<String>)>,
    /// Why the API server refused the last edit of the Node.
    pub node_refusal: Option<String>,
    /// When the agent made its first pass.
    pub started: Option<Timestamp>,
    pub(super) reboot_requested: bool,
    /// When it should have reconnected to the container runtime that was last restarted.
    pub(super) kubelet_back_at: Option<Timestamp>,
    /// The config that the container runtime's program last found in order.
    pub(super) checked_config: Option<LoadedConfig>,

    /// A new retry or grant starts all that follows over.
    attempt: (Option<String>, Option<Grant>),
    /// Other checks or a request start the proofs over.
    verification: (VerificationPolicy, Option<String>),
    pub(super) retries: BTreeMap<Key, Retry>,
    /// How often each action has succeeded since the agent last rested.
    pub(super) successes: BTreeMap<Key, u32>,
    /// By version and handler.
    pub(super) proofs: BTreeMap<(String, String), Proof>,
    /// The versions whose probes the API server would admit, and when it said so.
    pub(super) admitted: BTreeMap<String, Timestamp>,
    /// Since when failures have been put down to a shutdown.
    pub(super) excused_since: Option<Timestamp>,
    /// Of what someone else removed from the Node.
    pub(super) node_repairs: Repairs,
    pub(super) node_fight: bool,
}

pub(super) struct Retry {
    pub error: Error,
    pub at: Timestamp,
    pause: Duration,
}

/// How long the container runtime has not answered.
#[derive(Clone, Copy, Default)]
pub struct Outage {
    pub(super) since: Option<Timestamp>,
    /// Leaves out a unit that is stopped, as at boot or during maintenance.
    started_since: Option<Timestamp>,
}

impl Outage {
    pub fn go_on(&mut self, now: Timestamp, unit_is_stopped: bool) {
        self.since.get_or_insert(now);
        self.started_since = self.started_since.or(Some(now)).filter(|_| !unit_is_stopped);
    }

    pub fn end(&mut self) {
        *self = Self::default();
    }

    /// A stopped unit gets ten times as long, or for ever while the node waits for someone's reboot.
    pub(super) fn is_overdue(&self, now: Timestamp, timeout: Duration, awaits_others: bool) -> bool {
        self.started_since.is_some_and(|since| later(since, timeout) <= now)
            || (!awaits_others && self.since.is_some_and(|since| later(since, timeout * 10) <= now))
    }
}

impl Memory {
    pub fn follow(&mut self, spec: &SandboxNodeSpec, now: Timestamp) {
        let attempt = (spec.retry.clone(), spec.desired.as_ref().map(|desired| desired.grant.clone()));
        if attempt != self.attempt {
            let is_harmless = attempt.1.as_ref().is_some_and(|grant| grant.allows == Disruption::None);
            self.admitted.retain(|_, at| is_harmless || later(*at, ADMISSION_HOLDS) > now);
            let Self { running, outage, audits, started, reboot_requested, checked_config, admitted, .. } =
                std::mem::take(self);
            let kept = Self { running, outage, audits, started, reboot_requested, checked_config, ..Self::default() };
            *self = Self { attempt, admitted, ..kept };
        }
        if (&spec.verification, &spec.verify) != (&self.verification.0, &self.verification.1) {
            self.verification = (spec.verification.clone(), spec.verify.clone());
            self.retries.retain(|key, _| !matches!(key, Key::Probe(_) | Key::Check(_)));
            self.proofs.clear();
        }
    }

    /// Whether the action keeps succeeding and yet keeps being needed.
    pub fn is_flapping(&self, action: &Action) -> bool {
        let limit = match action.step {
            Step::Run(Job::Probe(_)) => return false,
            // Each round of tidying may empty one more directory.
            Step::Tidy | Step::Commit(_) => 16,
            _ => 3,
        };
        self.successes.get(&action.key()).is_some_and(|&count| count >= limit)
    }

    /// Whether the log has told already what there is to tell of this outcome.
    pub fn is_old_news(&self, action: &Action, error: Option<&Error>) -> bool {
        match (error, &action.step) {
            (Some(error), _) => self.retries.get(&action.key()).is_some_and(|it| it.error.message == error.message),
            // Each try of a failing download is tidied away, which would push its error out of the log's tail.
            (None, Step::Tidy) => self.retries.keys().any(|key| matches!(key, Key::Stage(_))),
            (None, step) => matches!(step, Step::Run(Job::Audit(_)) | Step::Commit(Event::Proven(..))),
        }
    }

    pub fn rest(&mut self) {
        self.successes.clear();
    }

    /// Says whether the edit was a repair.
    pub fn node_edited(&mut self, edit: &NodeEdit, now: Timestamp) -> bool {
        self.node_fight = edit.fight.is_some();
        let is_repair = !self.node_fight && !edit.removed.is_empty();
        if is_repair {
            self.node_repairs = self.node_repairs.and(now);
        }
        is_repair
    }

    /// The pause doubles, and `chance` picks a time in its upper half, so that a fleet does not return at once.
    pub(super) fn retry_later(&mut self, key: Key, error: Error, is_urgent: bool, (now, chance): (Timestamp, f64)) {
        if self.retries.len() >= MOST_RETRIES {
            self.retries.retain(|_, retry| retry.at > now);
        }
        let usual = match key {
            _ if is_urgent => (1, 20),
            // Nothing tells when a quota is lifted or a disk has room again, and these tries cost little.
            Key::Step(..) if error.is_transient() || error.reason == Reason::DiskFull => (2, 30),
            Key::Probe(_) | Key::Check(_) if error.is_transient() => (4, 60),
            Key::Probe(_) | Key::Check(_) => (4, Duration::from(self.verification.0.interval).as_secs().clamp(60, 600)),
            _ => (4, 600),
        };
        let (first, limit) =
            error.reason.backoff().unwrap_or((Duration::from_secs(usual.0), Duration::from_secs(usual.1)));
        let old = self.retries.get(&key).filter(|old| old.error.reason == error.reason);
        let pause = old.map_or(first, |old| (old.pause * 2).min(limit));
        let asked = error.retry_after.unwrap_or_default().mul_f64(1.0 + chance / 4.0);
        self.retries.insert(key, Retry { error, at: later(now, pause.mul_f64(0.5 + chance / 2.0).max(asked)), pause });
    }

    /// For a change that has turned round or ended.
    pub(super) fn forget_steps(&mut self) {
        self.retries.retain(|key, _| matches!(key, Key::Stage(_)));
        self.successes.clear();
        self.proofs.clear();
        self.reboot_requested = false;
    }
}
