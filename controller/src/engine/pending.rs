//! One object's write, from when it is sent until the watch shows what became of it.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_rules::after;

use super::write::{Outcome, Write};

/// The watch must show a change after a write was stored or met a conflict. This is in case it never does.
const WATCH_PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MOST_DOUBLINGS: u32 = 6;

#[derive(Debug, Default)]
pub(super) struct PendingWrite {
    last_id: u64,
    state: State,
    failures: u32,
    /// Why the last write was refused.
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Idle,
    Sent,
    WaitingUntil(Timestamp),
}

impl PendingWrite {
    pub fn sent(&mut self, write: &Write) {
        (self.last_id, self.state) = (write.id, State::Sent);
    }

    /// The watch shows another version of the object, so the write is stored or never will be.
    pub fn settle(&mut self) {
        *self = Self::default();
    }

    /// False if the watch was quicker than the answer.
    pub fn answered(&mut self, write: &Write, outcome: Outcome, now: Timestamp) -> bool {
        if write.id != self.last_id {
            return false;
        }
        let pause = if matches!(outcome, Outcome::Stored | Outcome::Conflict) {
            WATCH_PATIENCE
        } else {
            self.failures = self.failures.saturating_add(1);
            FIRST_PAUSE * (1 << (self.failures - 1).min(MOST_DOUBLINGS))
        };
        self.state = State::WaitingUntil(after(now, pause));
        self.refusal = if let Outcome::Refused(cause) = outcome { Some(cause) } else { None };
        true
    }

    pub fn may_write(&self, now: Timestamp) -> bool {
        self.state != State::Sent && self.wake_at(now).is_none()
    }

    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        match self.state {
            State::WaitingUntil(time) if time > now => Some(time),
            _ => None,
        }
    }
}
