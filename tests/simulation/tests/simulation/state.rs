//! The state file: one from this release must open in every later one, and a damaged one is never guessed at.

use std::path::Path;
use std::time::Duration;

use sandbar_agent::model::State;
use sandbar_agent::model::layout::STATE_FILE;
use sandbar_api::Reason;
use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Kind, World};
use serde_json::{Value, json};

/// A rollback under way, with every field set.
const FORMAT_1: &str = include_str!("state-1.json");

#[test]
fn format_1_is_read_whole() {
    let written: Value =
        serde_json::from_slice(&State::parse(FORMAT_1.as_bytes()).unwrap().to_bytes().unwrap()).unwrap();
    assert_eq!(written, serde_json::from_str::<Value>(FORMAT_1).unwrap());
    let resaved = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    assert_eq!(State::parse(resaved.as_bytes()), State::parse(FORMAT_1.as_bytes()));
}

#[test]
fn damage_gives_a_state_that_round_trips_or_an_error_that_quotes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut bytes = FORMAT_1.as_bytes().to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(0..3) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            _ => drop(bytes.drain(at..bytes.len().min(at + random.usize(1..200)))),
        }
        match State::parse(&bytes) {
            Ok(state) => assert_eq!(State::parse(&state.to_bytes().unwrap()), Ok(state)),
            Err(error) => {
                assert!(error.reason == Reason::StateUnreadable && !error.message.contains("hunter2"), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 1000);
}

#[test]
fn an_unreadable_state_stops_even_a_disable_until_it_is_moved_away() {
    for content in ["", "{\"formatVersion\": 2, \"state\": {}}", "{\"formatVersion\": 1, \"state\": {\"current\": 7}}"]
    {
        let mut world = World::default();
        world.add_node("node", "1.7.27");
        let untouched = world.nodes["node"].machine.snapshot();
        world.store().create(Kind::Pool, objects::pool(&json!({}), &json!({})));
        world.set_extension(extension("archive", "one"));
        world.select("node", true);
        world.settle(Duration::from_mins(5), |_| ());

        let machine = world.nodes["node"].machine.clone();
        machine.write(STATE_FILE, content);
        let before = machine.snapshot();
        world.select("node", false);
        world.settle(Duration::from_mins(5), |_| ());
        assert_eq!(machine.snapshot(), before);
        assert_eq!(world.get(Kind::Pool, objects::NAME)["status"]["attention"][0]["reason"], "StateUnreadable");

        machine.root.remove(Path::new(STATE_FILE)).unwrap();
        world.nodes.get_mut("node").unwrap().wake();
        world.settle(Duration::from_mins(5), |_| ());
        assert!(machine.load_config().is_some_and(|it| it.len() == 1) && !world.nodes["node"].is_open());
        assert!(
            machine.snapshot().iter().all(|(path, _)| untouched.contains_key(path)),
            "{:?}",
            machine.snapshot().keys()
        );
    }
}
