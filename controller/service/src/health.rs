//! What `/healthz` and `/readyz` answer.
//!
//! A daemon is alive unless its own work is stuck. An unreachable API server makes it unready but not dead,
//! since a restart would not help.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Starts alive and not ready.
#[derive(Clone, Debug)]
pub struct Health(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    unready: Option<String>,
    work: Option<Work>,
}

#[derive(Debug)]
struct Work {
    name: &'static str,
    since: Instant,
    limit: Duration,
}

/// Work under way. Drop it when the work ends.
#[derive(Debug)]
#[must_use]
pub struct Busy(Health);

impl Default for Health {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { unready: Some("starting".to_owned()), work: None })))
    }
}

impl Health {
    pub fn set_ready(&self) {
        self.state().unready = None;
    }

    pub fn set_unready(&self, why: impl Into<String>) {
        self.state().unready = Some(why.into());
    }

    /// The daemon counts as stuck if the result lives longer than `limit`. One piece of work at a time.
    pub fn busy(&self, name: &'static str, limit: Duration) -> Busy {
        self.state().work = Some(Work { name, since: Instant::now(), limit });
        Busy(self.clone())
    }

    pub fn alive(&self) -> Result<(), String> {
        match &self.state().work {
            Some(work) if work.since.elapsed() >= work.limit => {
                Err(format!("{} has taken more than {:?}", work.name, work.limit))
            }
            _ => Ok(()),
        }
    }

    pub fn ready(&self) -> Result<(), String> {
        self.alive()?;
        self.state().unready.clone().map_or(Ok(()), Err)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.state().work = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stuck_work_is_fatal() {
        let health = Health::default();
        assert_eq!((health.alive(), health.ready()), (Ok(()), Err("starting".to_owned())));
        health.set_ready();
        let stuck = health.busy("a step", Duration::ZERO);
        assert!(health.alive().is_err() && health.ready().is_err());
        drop(stuck);
        assert_eq!((health.alive(), health.ready()), (Ok(()), Ok(())));
    }
}
