//! Waiting with a deadline.

use std::time::{Duration, Instant};
use std::{env, thread};

const POLL: Duration = Duration::from_millis(200);

/// Generous, because a loaded machine is no failure. Speed is the benchmarks' business.
pub(crate) fn patience() -> Duration {
    Duration::from_secs(env::var("SANDBAR_PATIENCE").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(120))
}

/// Polls until `check` gives `Ok`. Its `Err` says what it saw instead; the last one goes into the failure.
#[track_caller]
pub fn wait_until<T>(what: &str, check: impl FnMut() -> Result<T, String>) -> T {
    wait_until_within(patience(), what, check)
}

#[track_caller]
pub fn wait_until_within<T>(limit: Duration, what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > limit => panic!("waited {limit:?} for {what}\nlast seen: {seen}"),
            Err(_) => thread::sleep(POLL),
        }
    }
}

/// For showing that nothing happens. Where an event marks the end, wait for that instead.
#[track_caller]
pub fn assert_holds_for(period: Duration, what: &str, mut check: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < period {
        thread::sleep(POLL);
        assert!(check(), "after {:?} it no longer holds that {what}", start.elapsed());
    }
}
