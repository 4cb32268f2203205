//! Condition types, and the one way to write a condition.

use jiff::Timestamp;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::{Reason, text};

pub const READY: &str = "Ready";
pub const AVAILABLE: &str = "Available";
pub const PROGRESSING: &str = "Progressing";
pub const DEGRADED: &str = "Degraded";
pub const STALLED: &str = "Stalled";
pub const EXTENSIONS_READY: &str = "ExtensionsReady";
pub const AGENTS_READY: &str = "AgentsReady";
pub const SANDBOXES_CURRENT: &str = "SandboxesCurrent";

pub const UPDATED: &str = "Updated";
pub const UPDATE_PREPARED: &str = "UpdatePrepared";
pub const UPDATE_EXECUTED: &str = "UpdateExecuted";
pub const CORDONED: &str = "Cordoned";
pub const DRAINED: &str = "Drained";
pub const APPLIED_FILES_AND_OS: &str = "AppliedFilesAndOS";
pub const REBOOTED_NODE: &str = "RebootedNode";
pub const UPDATE_POST_ACTION_COMPLETE: &str = "UpdatePostActionComplete";
pub const RESUMED: &str = "Resumed";
pub const UNCORDONED: &str = "Uncordoned";
pub const UPDATE_COMPLETE: &str = "UpdateComplete";
/// The steps of a change, in order.
pub const STEPS: [&str; 10] = [
    UPDATE_PREPARED,
    UPDATE_EXECUTED,
    CORDONED,
    DRAINED,
    APPLIED_FILES_AND_OS,
    REBOOTED_NODE,
    UPDATE_POST_ACTION_COMPLETE,
    RESUMED,
    UNCORDONED,
    UPDATE_COMPLETE,
];
/// On a node: the pool's `nodeMetadata` is on the Node.
pub const METADATA_APPLIED: &str = "MetadataApplied";

/// What a condition says, before it has a time. `holds: None` is `Unknown`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub holds: Option<bool>,
    pub reason: Reason,
    pub message: String,
}

impl Finding {
    pub fn new(holds: impl Into<Option<bool>>, reason: impl Into<Reason>, message: impl Into<String>) -> Self {
        Self { holds: holds.into(), reason: reason.into(), message: message.into() }
    }

    /// Keeps the transition time from `previous` while the status is the same, so that a settled
    /// object is never rewritten.
    pub fn into_condition(self, type_: &str, previous: &[Condition], generation: i64, now: Timestamp) -> Condition {
        let status = match self.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let since = find(previous, type_).filter(|old| old.status == status).map(|old| &old.last_transition_time);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: self.reason.to_string(),
            message: text::message(&self.message),
            observed_generation: Some(generation),
            last_transition_time: since.cloned().unwrap_or_else(|| time(now)),
        }
    }
}

pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}

/// `now` in whole seconds, as the API stores it, so that a value compares equal once read back.
pub fn time(now: Timestamp) -> Time {
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}
