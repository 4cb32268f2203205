//! Arithmetic on time.

use std::time::Duration;

use jiff::Timestamp;

pub fn after(time: Timestamp, duration: impl Into<Duration>) -> Timestamp {
    time.checked_add(duration.into()).unwrap_or(Timestamp::MAX)
}
