//! Maintenance windows.

use serde_json::{Value, from_value, json};

use super::world::World;
use crate::decision::window::Opening;

/// As `open until TIME`.
fn opening(window: &Value, now: &str) -> String {
    let opening = Opening::at(&[from_value(window.clone()).unwrap()], now.parse().unwrap());
    format!("{} until {}", if opening.is_open { "open" } else { "closed" }, opening.until.unwrap())
}

#[test]
fn a_window_opens_on_its_own_day_and_crosses_midnight() {
    let window = json!({"days": ["Sat"], "start": "22:00", "duration": "4h", "timeZone": "Asia/Tokyo"});
    assert_eq!(opening(&window, "2026-03-28T12:59:59Z"), "closed until 2026-03-28T13:00:00Z");
    assert_eq!(opening(&window, "2026-03-28T13:00:00Z"), "open until 2026-03-28T17:00:00Z");
    assert_eq!(opening(&window, "2026-03-29T01:59:00+09:00"), "open until 2026-03-28T17:00:00Z");
    assert_eq!(opening(&window, "2026-03-28T17:00:00Z"), "closed until 2026-04-04T13:00:00Z");
}

#[test]
fn a_window_opens_once_on_the_days_that_the_clock_changes() {
    let window = json!({"start": "02:30", "duration": "20m", "timeZone": "Europe/Berlin"});
    assert_eq!(opening(&window, "2026-03-29T00:00:00Z"), "closed until 2026-03-29T01:30:00Z");
    assert_eq!(opening(&window, "2026-10-25T00:30:00Z"), "open until 2026-10-25T00:50:00Z");
    assert_eq!(opening(&window, "2026-10-25T01:30:00Z"), "closed until 2026-10-26T01:30:00Z");
}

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
