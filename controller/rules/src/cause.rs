//! A reason and its message.

use sandbar_api::Reason;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
}

impl Cause {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
