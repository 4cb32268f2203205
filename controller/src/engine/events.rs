//! Events about pools and extensions.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::conditions::{self, Condition, DEGRADED, EXTENSIONS_READY, PROGRESSING, READY, STALLED};
use sandbar_service::Event;

use super::input::Kind;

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
            (STALLED, true) if has_turned => (true, STALLED),
            (READY, false) if has_new_reason && kind == Kind::Extension => (true, condition.reason.as_str()),
            (DEGRADED, true) | (EXTENSIONS_READY, false) if has_new_reason => (true, condition.reason.as_str()),
            _ => return None,
        };
        Some(event(kind, object, warning, reason, condition.message.clone()))
    };
    new.iter().filter_map(turn).collect()
}
