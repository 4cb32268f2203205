//! Who last edited an object, as far as its managed fields tell.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use sandbar_api::keys::CHANGE_CAUSE_ANNOTATION;
use sandbar_api::text;
use sandbar_rules::Author;

pub const SPEC: &str = "/f:spec";
pub const EXTENSIONS: &str = "/f:spec/f:extensions";
const CHANGE_CAUSE: &str = "/f:metadata/f:annotations/f:kubernetes.io~1change-cause";
/// Ten of these must not swell a status.
const CHANGE_CAUSE_LIMIT: usize = 256;

/// Of each object, only edits under the path that comes with it count. In a tie the later object wins.
pub fn latest<'a>(objects: impl IntoIterator<Item = (&'a ObjectMeta, &'a str)>) -> Author {
    let owns =
        |entry: &ManagedFieldsEntry, path| entry.fields_v1.as_ref().is_some_and(|it| it.0.pointer(path).is_some());
    let edits = objects.into_iter().flat_map(|(object, path)| {
        object.managed_fields.iter().flatten().filter(move |entry| owns(entry, path)).map(move |entry| (object, entry))
    });
    let Some((object, entry)) = edits.max_by_key(|(_, entry)| &entry.time) else { return Author::default() };
    let cause = object.annotations.as_ref().and_then(|all| all.get(CHANGE_CAUSE_ANNOTATION));
    // One that someone else set is about an earlier edit.
    let cause = cause.filter(|_| owns(entry, CHANGE_CAUSE));
    Author {
        manager: entry.manager.as_deref().map(text::printable),
        change_cause: cause.map(|it| text::printable(&text::masked(it)).chars().take(CHANGE_CAUSE_LIMIT).collect()),
    }
}

/// Such as ` (by helm)`, or nothing.
pub fn describe(author: &Author) -> String {
    let cause = author.change_cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    author.manager.as_ref().map(|manager| format!(" (by {manager}{cause})")).unwrap_or_default()
}
