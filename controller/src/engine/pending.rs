//! One object's write, from when it is sent until the watch shows what became of it.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_rules::after;

use super::write::{Outcome, Write};

/// The watch must show a change after a write was stored or met a conflict. This is in case it never does.
const WATCH_PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MOST_DOUBLINGS: u32 = 6;
/// Fewer may be an API server that restarts.
const FAILURES_TO_REPORT: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct PendingWrite {
    /// The write that the watch has yet to overtake, and from its answer on, for how long that is waited for.
    open: Option<(u64, Option<Timestamp>)>,
    failures: u32,
    backoff_until: Option<Timestamp>,
    /// Why writes are refused, or keep failing.
    pub error: Option<String>,
    is_announced: bool,
}

impl PendingWrite {
    pub fn sent(&mut self, write: &Write) {
        self.open = Some((write.id, None));
    }

    /// The watch shows another version of the object, so the write is stored or never will be.
    pub fn settle(&mut self) {
        self.open = None;
    }

    pub fn forget_failures(&mut self) {
        *self = Self { open: self.open, ..Self::default() };
    }

    /// False if the watch was quicker than the answer.
    pub fn answered(&mut self, write: &Write, outcome: Outcome, now: Timestamp) -> bool {
        let is_refused = matches!(outcome, Outcome::Refused(_));
        let mut patience = WATCH_PATIENCE;
        match outcome {
            // A fence says nothing about the write that it shuts out. Other nodes get a turn before that is tried again.
            Outcome::Stored if write.is_fence && self.error.is_some() => self.back_off(now),
            Outcome::Stored if !write.is_fence => self.forget_failures(),
            Outcome::Stored | Outcome::Conflict => {}
            Outcome::Refused(cause) | Outcome::Unknown(cause) => {
                (self.failures, patience) = (self.failures.saturating_add(1), Duration::ZERO);
                self.error = (is_refused || self.failures >= FAILURES_TO_REPORT).then_some(cause);
                self.back_off(now);
            }
        }
        let open = self.open.as_mut().filter(|(id, _)| *id == write.id);
        open.map(|(_, until)| *until = Some(after(now, patience))).is_some()
    }

    fn back_off(&mut self, now: Timestamp) {
        self.backoff_until = Some(after(now, FIRST_PAUSE * (1 << self.failures.saturating_sub(1).min(MOST_DOUBLINGS))));
    }

    /// The error, once for each run of failures.
    pub fn announce(&mut self) -> Option<&str> {
        self.error.as_deref().filter(|_| !std::mem::replace(&mut self.is_announced, true))
    }

    pub fn may_write(&self, now: Timestamp) -> bool {
        !matches!(self.open, Some((_, None))) && self.wake_at(now).is_none()
    }

    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.open.and_then(|(_, until)| until).max(self.backoff_until).filter(|time| *time > now)
    }
}
