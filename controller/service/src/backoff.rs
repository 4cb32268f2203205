//! Pauses between attempts.

use std::time::Duration;

/// Doubles up to a limit. Each pause is random within its upper half, so that a fleet does not return at once.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, limit, next: first }
    }

    pub fn pause(&mut self) -> Duration {
        let full = self.next;
        self.next = full.saturating_mul(2).min(self.limit);
        full.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_limit_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(10));
        for full in [2, 4, 8, 10, 10].map(Duration::from_secs) {
            assert!((full / 2..=full).contains(&backoff.pause()));
        }
        backoff.reset();
        assert!(backoff.pause() <= Duration::from_secs(2));
    }
}
