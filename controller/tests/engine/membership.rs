//! Which pool a node is in, and how it leaves.

use sandbar_controller::engine::Kind;
use serde_json::json;

use crate::world::{POOL, World};

#[test]
fn a_swap_of_nodes_shows_both_directions() {
    let mut world = World::enabled(2, json!({"maxUnavailable": 2}));
    world.label("n1", json!({"sandbox": null}));
    world.add_node("n3", json!({}));
    world.flush();
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "unknown": 1, "waitingToDisable": 1}));
    world.settle();
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "enabling": 1, "disabling": 1}));
    world.roll();
    assert_eq!(world.summary(), "Ready Available");
    assert!(world.spec("n1")["pool"].is_null() && world.spec("n1")["desired"]["state"] == "Disabled");
}

#[test]
fn every_selector_operator_works() {
    let mut world = World::new(3, json!({"paused": true}));
    world.label("n1", json!({"tier": "a"}));
    world.label("n2", json!({"tier": "b"}));
    for (operator, values, selected) in [
        ("In", json!(["a"]), "n1"),
        ("NotIn", json!(["a"]), "n2 n3"),
        ("Exists", json!(null), "n1 n2"),
        ("DoesNotExist", json!(null), "n3"),
    ] {
        let expression = json!({"key": "tier", "operator": operator, "values": values});
        world.edit(json!({"nodeSelector": {"matchExpressions": [expression]}}));
        world.settle();
        let members: Vec<_> = ["n1", "n2", "n3"].into_iter().filter(|it| world.spec(it)["pool"] == POOL).collect();
        assert_eq!(members.join(" "), selected);
    }
}

#[test]
fn a_sandbox_node_lives_as_long_as_its_node() {
    let mut world = World::new(0, json!({}));
    assert_eq!(world.condition("Ready"), "True NoNodesSelected");
    world.put(Kind::Node, "bare", json!({}));
    world.add_node("idle", json!({"metadata": {"labels": null}}));
    world.settle();
    world.delete(Kind::AgentPod, "idle");
    world.settle();
    assert_eq!(world.names(Kind::SandboxNode), ["idle"]);

    world.delete(Kind::Node, "idle");
    world.add_node("idle", json!({}));
    world.settle();
    assert_eq!(world.spec("idle")["nodeUID"], world.get(Kind::Node, "idle")["metadata"]["uid"]);
    world.delete(Kind::Node, "idle");
    world.settle();
    assert!(world.names(Kind::SandboxNode).is_empty());
}

#[test]
fn a_label_that_flaps_before_the_grant_changes_nothing() {
    let mut world = World::enabled(1, json!({"paused": true}));
    let before = world.spec("n1").clone();
    world.label("n1", json!({"sandbox": null}));
    world.settle();
    assert_eq!(world.spec("n1")["next"]["state"], "Disabled");
    world.label("n1", json!({"sandbox": "true"}));
    world.settle();
    assert_eq!(*world.spec("n1"), before);
}

#[test]
fn metadata_and_names_reach_nodes_with_no_grant() {
    let mut world = World::enabled(2, json!({"paused": true}));
    world.edit(json!({"nodeMetadata": {"labels": {"a": "1", "b": "2"}}}));
    world.put(Kind::Extension, "gvisor", json!({"spec": {"version": "renamed"}}));
    world.pass(2);
    assert_eq!(world.condition("Ready"), "False WaitingForReport");
    world.edit(json!({"nodeMetadata": {"labels": {"a": null}}}));
    world.settle();
    assert_eq!(world.spec("n2")["nodeMetadata"], json!({"labels": {"b": "2"}}));
    assert_eq!(world.spec("n2")["desired"]["extensions"][0]["version"], "renamed");
    assert!(world.grant("n2")["id"] == 1 && world.summary() == "Ready Available");
    world.label("n2", json!({"sandbox": null}));
    world.settle();
    assert!(world.spec("n2")["nodeMetadata"].is_null());
}

#[test]
fn a_node_stays_with_its_pool_and_then_goes_to_the_oldest() {
    let mut world = World::enabled(1, json!({}));
    for pool in ["older", "newer"] {
        world.add_pool(pool, "other");
        world.settle();
    }
    world.label("n1", json!({"other": "true"}));
    world.settle();
    assert_eq!(world.condition_of(Kind::Pool, "older", "Ready"), "False NodeConflict");
    assert_eq!(world.summary(), "Ready Available");

    let (desired, writes) = (world.spec("n1")["desired"].clone(), world.log.len());
    world.label("n1", json!({"sandbox": null}));
    world.settle();
    assert!(world.spec("n1")["pool"] == "older" && world.spec("n1")["desired"] == desired);
    assert_eq!(world.log[writes..].iter().filter(|(_, write)| write.kind == Kind::SandboxNode).count(), 1);

    world.label("n1", json!({"sandbox": "true"}));
    world.settle();
    assert_eq!(world.counts(), json!({"selected": 1, "conflicted": 1}));
}

#[test]
fn deletion_ignores_the_pause_and_failed_slots_but_not_the_budget() {
    let mut world = World::enabled(3, json!({}));
    world.upgrade("a = 1");
    world.settle();
    world.fail("n1");
    world.add_node("untouched", json!({}));
    world.add_node("zz", json!({}));
    world.edit(json!({"rollout": {"paused": true}}));
    world.settle();
    world.delete_pool();
    world.pass(2);
    assert!(world.spec("untouched")["pool"].is_null() && world.spec("untouched")["next"].is_null());
    assert_eq!(world.condition("Ready"), "False Deleting");
    world.settle();
    world.fail("n1");
    assert_eq!(world.roll(), ["n2", "n3"]);
    assert_eq!(world.counts(), json!({"failedToDisable": 1}));
    world.annotate(Kind::Node, "n1", "hold", Some(""));
    world.settle();
    assert!(world.get(Kind::Pool, POOL).is_null());
}

#[test]
fn a_percentage_does_not_shrink_during_a_deletion() {
    let mut world = World::enabled(4, json!({"maxUnavailable": "50%"}));
    world.delete_pool();
    assert_eq!(world.roll(), ["n1 n2", "n3 n4"]);
    assert!(world.get(Kind::Pool, POOL).is_null());
}

#[test]
fn a_pool_that_vanishes_gives_no_order() {
    let mut world = World::enabled(1, json!({}));
    let before = world.spec("n1").clone();
    world.delete(Kind::Pool, POOL);
    world.settle();
    assert_eq!(*world.spec("n1"), before);
    world.add_pool(POOL, "sandbox");
    world.settle();
    assert_eq!(world.counts(), json!({"selected": 1, "enabled": 1}));
}

#[test]
fn a_pool_with_no_extensions_is_ready_with_nothing_installed() {
    let mut world = World::enabled(1, json!({}));
    world.edit(json!({"extensions": []}));
    world.add_node("n2", json!({}));
    world.roll();
    assert_eq!(world.spec("n1")["desired"]["state"], "Disabled");
    assert!(world.summary() == "Ready Available" && world.status()["lastVerified"].is_null());
}
