//! Wakes the agent from its rest.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A ring is kept until it is heard, so none is lost during a pass.
#[derive(Clone, Default)]
pub struct Alarm(Arc<(Mutex<bool>, Condvar)>);

impl Alarm {
    pub fn ring(&self) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.1.notify_one();
    }

    pub(super) fn wait(&self, longest: Duration) {
        let rung = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.0.1.wait_timeout_while(rung, longest, |rung| !*rung);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}
