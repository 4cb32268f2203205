//! What the controller asks of the API server.

use jiff::Timestamp;
use sandbar_service::{Event, merge_patch};
use serde_json::{Value, json};

use super::input::Kind;

/// What to do next.
#[derive(Debug, Default)]
pub struct Step {
    /// They may be sent at once, in any order.
    pub writes: Vec<Write>,
    /// To publish now.
    pub events: Vec<Event>,
    /// When to decide again if nothing happens.
    pub wake_at: Option<Timestamp>,
}

/// One request about a SandboxNode, a pool or an extension.
#[derive(Clone, Debug)]
pub struct Write {
    pub(super) id: u64,
    pub(super) is_fence: bool,
    pub kind: Kind,
    pub name: String,
    pub action: Action,
    /// For the log.
    pub why: String,
    /// If it is a grant, the pool that gives it.
    pub granted_by: Option<String>,
    /// To publish once it is stored.
    pub events: Vec<Event>,
}

impl Write {
    pub const fn is_about_revision(&self) -> bool {
        matches!(self.action, Action::CreateRevision(_) | Action::DeleteRevision { .. })
    }
}

/// A patch is a JSON merge patch. Its `metadata.resourceVersion` must be the object's, or it is a conflict.
#[derive(Clone, Debug)]
pub enum Action {
    Create(Value),
    Patch(Value),
    PatchStatus(Value),
    /// Only the object with this UID.
    Delete {
        uid: String,
    },
    /// A ControllerRevision of the pool, in sandbar's namespace.
    CreateRevision(Value),
    DeleteRevision {
        name: String,
    },
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    /// The object has changed, exists already or is gone.
    Conflict,
    /// It was not stored and never will be, for this cause.
    Refused(String),
    /// No clear answer came, for this cause. It may have been stored, or may be yet.
    Unknown(String),
}

/// Collects a [`Step`].
#[derive(Default)]
pub(super) struct Outbox {
    step: Step,
    last_id: u64,
}

impl Outbox {
    pub fn draft(&mut self, kind: Kind, name: &str, action: Action, why: String) -> Write {
        self.last_id += 1;
        Write {
            id: self.last_id,
            is_fence: false,
            kind,
            name: name.to_owned(),
            action,
            why,
            granted_by: None,
            events: Vec::new(),
        }
    }

    pub fn send(&mut self, write: Write) {
        self.step.writes.push(write);
    }

    pub fn publish(&mut self, events: impl IntoIterator<Item = Event>) {
        self.step.events.extend(events);
    }

    pub fn wake_at(&mut self, time: Option<Timestamp>) {
        self.step.wake_at = self.step.wake_at.into_iter().chain(time).min();
    }

    pub fn take(&mut self) -> Step {
        std::mem::take(&mut self.step)
    }
}

/// The patch that turns a top-level field from `old` into `new`.
pub(super) fn patch(resource_version: Option<&str>, field: &str, old: &Value, new: Value) -> Value {
    json!({"metadata": {"resourceVersion": resource_version}, field: merge_patch(old, new)})
}
