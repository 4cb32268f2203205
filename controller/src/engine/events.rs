//! Events about pools and extensions.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::conditions::{
    self, Condition, DEGRADED, EXTENSIONS_READY, PROGRESSING, READY, SANDBOXES_CURRENT, STALLED,
};
use sandbar_api::{Reason, SandboxPoolSpec};
use sandbar_service::{Event, merge_patch};
use serde_json::{Value, json};

use super::input::Kind;
use super::pending::PendingWrite;

pub fn event(kind: Kind, object: &ObjectMeta, warning: bool, reason: &str, note: String) -> Event {
    let regarding = ObjectReference {
        api_version: Some("sandbar.dev/v1alpha1".to_owned()),
        kind: Some(kind.name().to_owned()),
        name: object.name.clone(),
        uid: object.uid.clone(),
        ..ObjectReference::default()
    };
    Event { regarding, warning, reason: reason.to_owned(), note }
}

/// An Event for each condition that turns in a way that people care about. None is about a single grant, since a
/// rollout would then cost twice the writes.
pub fn of_conditions(kind: Kind, object: &ObjectMeta, old: &[Condition], new: &[Condition]) -> Vec<Event> {
    let turn = |condition: &Condition| {
        let before = conditions::find(old, &condition.type_);
        let has_turned = before.is_none_or(|before| before.status != condition.status);
        let has_new_reason = has_turned || before.is_some_and(|before| before.reason != condition.reason);
        let (warning, reason) = match (condition.type_.as_str(), condition.status == "True") {
            (READY, true) if has_turned => (false, condition.reason.as_str()),
            (PROGRESSING, true) if has_turned => (false, PROGRESSING),
            (SANDBOXES_CURRENT, true) if before.is_some_and(|it| it.reason == Reason::SandboxesOutdated) => {
                return Some(event(
                    kind,
                    object,
                    false,
                    SANDBOXES_CURRENT,
                    "no sandbox runs an older version".to_owned(),
                ));
            }
            (STALLED, true) if has_turned => (true, STALLED),
            (READY, false) if has_new_reason && kind == Kind::Extension => (true, condition.reason.as_str()),
            (DEGRADED, true) | (EXTENSIONS_READY, false) if has_new_reason => (true, condition.reason.as_str()),
            _ => return None,
        };
        Some(event(kind, object, warning, reason, condition.message.clone()))
    };
    new.iter().filter_map(turn).collect()
}

/// An object whose own writes fail cannot say so in its status.
pub fn of_failure(kind: Kind, object: &ObjectMeta, pending: &mut PendingWrite) -> Option<Event> {
    let note = format!("the controller cannot write its status, finalizer or history: {}", pending.announce()?);
    Some(event(kind, object, true, Reason::WriteRefused.as_str(), note))
}

/// Such as `rollout.paused is now true, nodeSelector.matchLabels changed`. Lists and maps may be long or private.
pub fn describe_edit(old: &SandboxPoolSpec, new: &SandboxPoolSpec) -> Option<String> {
    let describe = |path: String, value: &Value| match value {
        Value::String(text) => format!("{path} is now {text}"),
        Value::Bool(_) | Value::Number(_) => format!("{path} is now {value}"),
        _ => format!("{path} changed"),
    };
    let mut edits = Vec::new();
    for (name, value) in merge_patch(&json!(old), json!(new)).as_object()? {
        match value.as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => {
                edits.extend(fields.iter().map(|(field, value)| describe(format!("{name}.{field}"), value)));
            }
            None => edits.push(describe(name.clone(), value)),
        }
    }
    edits.sort();
    (!edits.is_empty()).then(|| edits.join(", "))
}
