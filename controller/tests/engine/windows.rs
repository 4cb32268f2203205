//! Maintenance windows.

use serde_json::json;

use crate::world::World;

#[test]
fn only_disruptive_grants_wait_for_a_window() {
    let mut world = World::new(2, json!({"windows": [{"start": "13:00", "duration": "1h"}]}));
    world.request("n2", "Prepared", "None");
    assert_eq!(world.roll(), ["n2"]);
    assert_eq!((world.summary(), world.condition("Ready")), ("Progressing".into(), "False WaitingForWindow".into()));
    world.pass(3600);
    assert_eq!(world.grant("n1")["at"], "2026-03-27T13:00:00Z");
}

#[test]
fn a_window_in_an_unknown_zone_never_opens_and_is_reported() {
    let world = World::new(1, json!({"windows": [{"start": "00:00", "duration": "24h", "timeZone": "Mars/Base"}]}));
    assert_eq!((world.changing(), world.condition("Degraded")), (String::new(), "True InvalidWindow".into()));
}
