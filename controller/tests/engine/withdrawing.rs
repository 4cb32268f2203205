//! Which nodes may stop taking sandboxes, to wait for their own to end.

use sandbar_controller::engine::Kind;
use serde_json::json;

use crate::world::World;

/// Four nodes that all run sandboxes, and a selector with a typing mistake.
fn mistyped(rollout: serde_json::Value) -> World {
    let mut world = World::enabled(4, rollout);
    world.busy = true;
    world.edit(json!({"nodeSelector": {"matchLabels": {"sandbox": "ture"}}}));
    world.settle();
    world
}

#[test]
fn a_mistyped_selector_withdraws_no_more_nodes_than_the_budget() {
    let mut world = mistyped(json!({"maxUnavailable": 2}));
    assert_eq!(world.having("withdraw"), "n1 n2");
    assert_eq!(
        (world.summary(), world.condition("Ready")),
        ("Available Progressing".into(), "False SandboxesRunning".into())
    );
    world.restart();
    world.request("n2", "Prepared", "RuntimeRestart");
    world.settle();
    assert_eq!((world.changing(), world.having("withdraw")), ("n2".into(), "n1 n3".into()));
    world.busy = false;
    world.edit(json!({"nodeSelector": {"matchLabels": {"sandbox": "true"}}}));
    world.settle();
    assert_eq!(world.having("withdraw"), "");
}

#[test]
fn no_node_withdraws_while_it_is_held_or_its_pool_paused() {
    let mut world = mistyped(json!({"paused": true}));
    assert_eq!((world.having("withdraw"), world.condition("Ready")), (String::new(), "False Paused".into()));
    for (paused, hold, withdrawn) in [(false, None, "n1"), (false, Some(""), "n2"), (true, None, "")] {
        world.edit(json!({"rollout": {"paused": paused}}));
        world.annotate(Kind::Node, "n1", "hold", hold);
        world.settle();
        assert_eq!(world.having("withdraw"), withdrawn);
    }
}

#[test]
fn a_turn_that_the_watch_has_not_shown_is_counted() {
    let mut world = mistyped(json!({"paused": true}));
    world.lagging.insert(Kind::SandboxNode);
    world.edit(json!({"rollout": {"paused": false}}));
    world.pass(600);
    assert_eq!(world.having("withdraw"), "n1");
}

#[test]
fn a_deleted_pool_withdraws_all_but_its_held_nodes() {
    let mut world = World::enabled(3, json!({"paused": true}));
    world.busy = true;
    world.annotate(Kind::Node, "n2", "hold", Some(""));
    world.delete_pool();
    world.settle();
    assert_eq!(world.having("withdraw"), "n1 n3");
}

#[test]
fn a_node_that_gave_its_slot_back_to_wait_for_a_sandbox_counts_as_withdrawn() {
    let mut world = World::enabled(2, json!({}));
    world.label("n1", json!({"sandbox": null}));
    world.settle();
    world.busy = true;
    world.report("n1", json!({"releasedGrant": 2, "next": World::blocked(&json!("none"))}));
    world.label("n2", json!({"sandbox": null}));
    world.settle();
    assert_eq!((world.having("withdraw"), world.counts()), (String::new(), json!({"waitingToDisable": 2})));
    world.request("n1", "Prepared", "RuntimeRestart");
    world.settle();
    assert_eq!((world.having("withdraw"), &world.grant("n1")["id"]), ("n2".into(), &json!(3)));
}
