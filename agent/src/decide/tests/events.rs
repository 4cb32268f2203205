//! Every event, by what it changes in the state file.

use sandbar_api::Reason;
use serde_json::{Value, json};

use super::{Case, NOW, began, grant, proven, target};
use crate::model::{Backup, ChangeEvent, Drain, Error, Event, Release, State};

fn failed() -> ChangeEvent {
    ChangeEvent::Failed { step: "Link", error: Error::new(Reason::GuardReverted, ""), at: NOW }
}

/// What is at `pointer` afterwards, or `"stale"` if the event was dropped.
fn applied(before: &State, event: Event, pointer: &str) -> Value {
    let mut state = before.clone();
    if !state.apply(event) {
        assert_eq!(state, *before);
        return "stale".into();
    }
    assert_eq!(State::parse(&state.to_bytes().unwrap()).as_ref(), Ok(&state));
    json!(state).pointer(pointer).cloned().unwrap_or_default()
}

#[test]
fn a_change_moves_forward_until_it_fails_and_then_only_backwards() {
    let (forward, backward) = (Case::upgrading(&[]).state, Case::upgrading(&[]).advanced(failed()).state);
    let (backups, stale) = (vec![Backup { path: "/config".into(), before: None, after: None }], json!("stale"));
    let reboot = ChangeEvent::Rebooting { boot_id: "first".into(), at: NOW };
    for (event, pointer, expected) in [
        (ChangeEvent::Guarded, "/change/progress/guarded", json!([true, stale])),
        (ChangeEvent::Drain(Drain::Evicting(NOW)), "/change/progress/evictingSince", json!([NOW, stale])),
        (ChangeEvent::Drain(Drain::Cordoned(NOW)), "/change/progress/cordoned", json!([true, stale])),
        (ChangeEvent::Drain(Drain::Drained(NOW)), "/change/progress/drained", json!([true, stale])),
        (ChangeEvent::Drain(Drain::Skipped(None)), "/change/progress/cordoned", json!([false, stale])),
        (ChangeEvent::Released(Release::default()), "/change/progress/released", json!([true, stale])),
        (ChangeEvent::ConfigEdited(backups, Some("7".into())), "/change/progress/staleRuntime", json!(["7", stale])),
        (ChangeEvent::Verified(proven()), "/previous", json!([target("runsc", "aa"), stale])),
        (failed(), "/change/failure/step", json!(["Link", stale])),
        (reboot, "/change/progress/reboot/forRollback", json!([false, true])),
        (ChangeEvent::Restarting, "/change/progress/disturbed", json!([true, true])),
        (ChangeEvent::Restarted, "/change/progress/restarted", json!([true, true])),
        (ChangeEvent::ConfigRestored(None), "/change/progress/disturbed", json!([stale, true])),
        (ChangeEvent::ConfigStripped, "/change/progress/stripped", json!([stale, true])),
        (ChangeEvent::RolledBack, "/outcome/failure/reason", json!([stale, "GuardReverted"])),
    ] {
        let under = |id, state| applied(state, Event::Change(grant(id), event.clone()), pointer);
        assert_eq!(json!([under(2, &forward), under(2, &backward)]), expected, "{event:?}");
        assert_eq!(under(1, &forward), stale);
    }
    let retarget = |state| applied(state, began(&target("runsc", "cc"), grant(3)), "/change/grant/id");
    assert_eq!([retarget(&forward), retarget(&backward)], [json!(3), stale]);
}

#[test]
fn the_other_events_each_edit_their_part() {
    let (state, host) = (Case::settled().after(Event::Created(vec!["/old".into()])).state, "/current/verifiedOn");
    for (event, pointer, expected) in [
        (Event::Skipped(grant(2)), "/outcome/grant/id", json!(2)),
        (Event::RetryRequested(Some("a".into())), "/current/retry", json!("a")),
        (Event::RepairBegan(NOW), "/current/repairs", json!([NOW])),
        (Event::Repaired { step: "Link a".into(), needs_proof: false }, "/current/mended", json!(["Link a"])),
        (Event::Repaired { step: "Link a".into(), needs_proof: true }, host, Value::Null),
        (Event::RepairEnded, "/current/mended", Value::Null),
        (Event::Halted(Error::fight("")), "/current/halted/reason", json!("DriftFight")),
        (Event::Proven(proven()), host, json!("here")),
        (Event::Checked(Some("hash".into())), "/current/proof/checks", json!("hash")),
        (Event::Booted("second".into()), "/current/bootId", json!("second")),
        (Event::Adopted(target("runsc", "bb"), "/sandbar".into()), "", json!("stale")),
        (Event::Disproven, host, Value::Null),
        (Event::Created(vec!["/new".into()]), "/created", json!(["/new", "/old"])),
        (Event::PackagesRequested(vec!["kata".into()]), "/packages", json!(["kata"])),
        (Event::SysextMerged(false), "/sysextUnmerged", json!(true)),
        (Event::Forgot { paths: vec!["/old".into()], packages: Vec::new() }, "/created", json!([])),
        (Event::FileRemoved, "/outcome/grant/id", json!(1)),
    ] {
        assert_eq!(applied(&state, event.clone(), pointer), expected, "{event:?}");
    }
}
