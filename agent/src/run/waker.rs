//! Wakes the agent from its rest.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A call is kept until it is noticed, so none is lost during a pass.
#[derive(Clone, Default)]
pub struct Waker(Arc<(Mutex<bool>, Condvar)>);

impl Waker {
    pub fn wake(&self) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.1.notify_one();
    }

    pub fn callback(&self) -> impl Fn() + Clone + Send + use<> {
        let this = self.clone();
        move || this.wake()
    }

    /// Says whether it was woken.
    pub(super) fn wait(&self, longest: Duration) -> bool {
        let woken = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.0.1.wait_timeout_while(woken, longest, |woken| !*woken);
        std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}
