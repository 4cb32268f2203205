//! How many writes to SandboxNodes may be in flight.
//!
//! Each sets off about six by an agent, so the controller sets the pace of a whole rollout. An API server with a long
//! queue starves its own watches, and then no status is current.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::write::{Outcome, Write};

const MOST: usize = 8;
/// An answer that takes this much longer than the quickest has stood in a queue.
const QUEUED: Duration = Duration::from_millis(50);
const CREEP: Duration = Duration::from_millis(1);
/// So many prompt answers in a row earn one more write in flight.
const STREAK: u32 = 16;

pub(super) struct Throttle {
    sent_at: BTreeMap<u64, Timestamp>,
    limit: usize,
    /// What the distance and the admission webhooks cost.
    quickest: Duration,
    streak: u32,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { sent_at: BTreeMap::new(), limit: MOST, quickest: Duration::MAX, streak: 0 }
    }
}

impl Throttle {
    pub fn has_room(&self) -> bool {
        self.sent_at.len() < self.limit
    }

    pub fn sent(&mut self, write: &Write, now: Timestamp) {
        self.sent_at.insert(write.id, now);
    }

    pub fn answered(&mut self, write: &Write, outcome: &Outcome, now: Timestamp) {
        let Some(sent_at) = self.sent_at.remove(&write.id) else { return };
        let took = Duration::try_from(now.duration_since(sent_at)).unwrap_or_default();
        if *outcome == Outcome::Stored {
            // A wait that lasts with one write in flight is not of our making.
            let creep = if self.limit == 1 { CREEP } else { Duration::ZERO };
            self.quickest = self.quickest.saturating_add(creep).min(took);
        }
        self.streak += 1;
        if matches!(outcome, Outcome::Unknown(_)) || took.saturating_sub(self.quickest) > QUEUED {
            (self.limit, self.streak) = (self.limit.div_ceil(2), 0);
        } else if self.streak == STREAK {
            (self.limit, self.streak) = (MOST.min(self.limit + 1), 0);
        }
    }
}
