//! How long pods wait for the kubelet after a restart of the container runtime.
//!
//! Until its backoff is over, the kubelet fails each new pod with a Warning. It does not tell when that is.

use std::time::Duration;

use jiff::Timestamp;

use super::context::Context;
use crate::model::later;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Three seconds, and gRPC's jitter.
const LONGEST_BACKOFF: Duration = Duration::from_millis(3600);

/// Each pause is 1.6 times the last, so the final one is the first and 0.6 of the outage. The rest is for jitter.
pub(super) fn expected_at(restart_took: Duration, now: Timestamp) -> Timestamp {
    later(now, (FIRST_BACKOFF + restart_took / 4 * 3).min(LONGEST_BACKOFF))
}

pub(super) fn pod_delay(Context { memory, now, .. }: &Context) -> Duration {
    let left = memory.kubelet_back_at.and_then(|at| at.duration_since(*now).try_into().ok());
    // A clock that was set back ends the wait.
    left.filter(|left| *left <= LONGEST_BACKOFF).unwrap_or_default()
}
