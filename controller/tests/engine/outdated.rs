//! Sandboxes that still run an older version.

use sandbar_controller::engine::Kind;
use serde_json::{Value, json};

use crate::world::World;

fn set_outdated(world: &mut World, node: &str, count: u32, evictable: u32) {
    world.report(node, json!({"outdatedSandboxes": {"count": count, "evictable": evictable}}));
    world.settle();
}

/// Three updated nodes with two old sandboxes each.
fn outdated(spec: Value) -> World {
    let mut world = World::enabled(3, json!({}));
    world.edit(json!({"disruption": {"outdatedSandboxes": "Evict"}}));
    world.edit(spec);
    for node in ["n1", "n2", "n3"] {
        world.settle();
        set_outdated(&mut world, node, 2, 2);
    }
    world
}

#[test]
fn they_are_counted_and_ready_does_not_wait_for_them() {
    let mut world = outdated(json!({"disruption": {"outdatedSandboxes": "Keep"}}));
    assert_eq!((world.summary(), world.having("evictOutdated")), ("Ready Available".into(), String::new()));
    assert!(world.status()["outdatedSandboxes"] == 6 && world.status()["attention"].is_null());
    assert_eq!(world.condition("SandboxesCurrent"), "False SandboxesOutdated");
    for node in ["n1", "n2", "n3"] {
        set_outdated(&mut world, node, 0, 0);
    }
    assert_eq!(world.condition("SandboxesCurrent"), "True AsExpected");

    world.set_ready("n1", "False");
    world.settle();
    assert_eq!(world.condition("SandboxesCurrent"), "Unknown SandboxesUnknown");
    world.upgrade("a = 1");
    world.pass(1);
    assert_eq!(world.condition("SandboxesCurrent"), "False NodesOutdated");
}

#[test]
fn an_agent_that_does_not_count_them_is_not_taken_to_have_none() {
    assert_eq!(World::enabled(1, json!({})).condition("SandboxesCurrent"), "Unknown SandboxesUnknown");
}

#[test]
fn one_node_evicts_per_slot_and_what_holds_it_up_is_named() {
    let mut world = outdated(json!({}));
    world.report("n1", json!({"blockingBudgets": ["shop/web"]}));
    world.restart();
    world.settle();
    assert_eq!((world.summary(), world.having("evictOutdated")), ("Ready Available".into(), "n1".into()));
    assert!(world.message("SandboxesCurrent").contains("PodDisruptionBudget shop/web"));
    world.report("n1", json!({"blockingBudgets": null}));
    for (node, next) in [("n1", "n2"), ("n2", "n3"), ("n3", "")] {
        set_outdated(&mut world, node, 1, 0);
        assert_eq!(world.having("evictOutdated"), next);
    }
    assert!(world.message("SandboxesCurrent").contains("barePods"));
}

#[test]
fn evictions_keep_to_the_grace_the_window_a_pause_and_a_hold() {
    let mut world = outdated(json!({"disruption": {"outdatedGrace": "30m"}}));
    assert!(world.having("evictOutdated").is_empty() && world.message("SandboxesCurrent").contains("12:30"));
    world.edit(json!({"rollout": {"windows": [{"start": "13:00", "duration": "1h"}]}}));
    for (seconds, evicting) in [(1900, ""), (1800, "n1"), (3600, ""), (23 * 3600, "n1")] {
        world.pass(seconds);
        world.settle();
        assert_eq!(world.having("evictOutdated"), evicting, "at {}", world.now);
    }
    world.annotate(Kind::Node, "n1", "hold", Some(""));
    world.settle();
    assert_eq!(world.having("evictOutdated"), "n2");
    world.edit(json!({"rollout": {"paused": true}}));
    world.settle();
    assert_eq!(world.having("evictOutdated"), "");
}

#[test]
fn nothing_is_evicted_while_a_replacement_could_land_on_the_old_version() {
    let mut world = outdated(json!({"rollout": {"maxUnavailable": 3}}));
    world.upgrade("a = 1");
    world.settle();
    world.request("n3", "Preparing", "None");
    assert_eq!(world.roll(), ["n1", "n2"]);
    assert_eq!(world.having("evictOutdated"), "");
    world.request("n3", "Prepared", "None");
    world.roll();
    assert_eq!(world.having("evictOutdated"), "n1 n2 n3");
}

#[test]
fn an_eviction_gives_its_slot_to_a_repair() {
    let mut world = outdated(json!({}));
    world.request("n3", "Prepared", "RuntimeRestart");
    world.settle();
    assert_eq!((world.changing(), world.having("evictOutdated")), ("n3".into(), String::new()));
    world.finish("n3");
    world.settle();
    assert_eq!(world.having("evictOutdated"), "n1");
}
