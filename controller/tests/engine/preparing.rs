//! Which nodes may download.

use sandbar_controller::engine::Kind;
use serde_json::{Value, json};

use crate::world::World;

fn publish(world: &mut World, digest: &str) {
    let archive = json!({"sources": [{"url": "https://example.com/a.tar", "digest": digest}]});
    world.put(Kind::Extension, "gvisor", json!({"spec": {"install": {"preinstalled": null, "archive": archive}}}));
    world.pass(2);
}

/// Six enabled nodes, and a new release that none has answered.
fn upgrading(rollout: Value) -> World {
    let mut world = World::enabled(6, rollout);
    publish(&mut world, "sha256:aa");
    world
}

fn told(world: &World) -> String {
    let mut nodes = world.names(Kind::SandboxNode);
    nodes.retain(|node| !world.spec(node)["next"].is_null());
    nodes.join(" ")
}

#[test]
fn the_canary_downloads_first_and_then_no_more_than_the_limit_at_once() {
    let mut world = upgrading(json!({"maxPreparing": 2, "paused": true}));
    world.request("n1", "Preparing", "None");
    world.report("n6", json!({}));
    world.pass(2);
    assert_eq!((told(&world), world.counts()), ("n1".into(), json!({"selected": 6, "waitingToEnable": 6})));
    assert!(world.status()["attention"].to_string().contains("the canaries download first"), "{}", world.status());
    for (node, state, after) in [("n1", "Prepared", "n1 n2 n3"), ("n3", "Failed", "n1 n2 n3 n4")] {
        world.request(node, state, "None");
        world.pass(2);
        world.restart();
        world.pass(2);
        assert_eq!(told(&world), after);
    }
}

#[test]
fn a_paced_rollout_ends_and_takes_no_more_writes() {
    let writes = [2, 100].map(|most| {
        let mut world = World::enabled(6, json!({"maxPreparing": most}));
        let before = world.log.len();
        publish(&mut world, "sha256:aa");
        assert_eq!(world.roll().join(" "), "n1 n2 n3 n4 n5 n6");
        assert_eq!(world.summary(), "Ready Available");
        world.log[before..].iter().filter(|(_, write)| write.kind == Kind::SandboxNode).count()
    });
    assert_eq!(writes, [12, 12]);
}

#[test]
fn a_turn_to_download_that_the_watch_has_not_shown_is_counted() {
    let mut world = World::enabled(6, json!({"maxPreparing": 2, "canary": 0}));
    world.lagging.insert(Kind::SandboxNode);
    publish(&mut world, "sha256:aa");
    assert_eq!(told(&world), "n1 n2");
}

#[test]
fn a_node_that_is_down_takes_no_turn_to_download() {
    let mut world = upgrading(json!({"maxPreparing": 2}));
    world.set_ready("n1", "False");
    world.set_ready("n2", "False");
    world.pass(2);
    assert_eq!(told(&world), "n1 n3");
}

#[test]
fn a_small_pool_a_new_node_and_a_change_with_no_download_do_not_wait() {
    assert_eq!(told(&upgrading(json!({}))), "n1 n2 n3 n4 n5 n6");

    let mut world = upgrading(json!({"maxPreparing": 1}));
    world.edit(json!({"startupTaints": ["new"]}));
    world.add_node("n7", json!({"spec": {"taints": [{"key": "new", "effect": "NoSchedule"}]}}));
    world.pass(2);
    assert_eq!(told(&world), "n1 n7");

    world.roll();
    world.upgrade("a = 1");
    world.pass(2);
    assert_eq!(told(&world), "n1 n2 n3 n4 n5 n6 n7");
}
