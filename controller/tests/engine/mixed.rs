//! Pools whose nodes differ in the handlers that they can run.

use sandbar_controller::engine::Kind;
use serde_json::{Value, json};

use crate::world::World;

fn goes_without_gpu(world: &mut World, node: &str) {
    let omitted = json!({"name": "gpu", "reason": "FileMissing", "message": "there is no driver"});
    world.report(node, json!({"omittedHandlers": [omitted]}));
}

/// Six enabled nodes, and a new release with the handler `gpu`, which none has answered.
fn upgrading(rollout: Value, with_gpu: &[&str]) -> World {
    let mut world = World::enabled(6, rollout);
    for node in world.names(Kind::Node).iter().filter(|node| !with_gpu.contains(&node.as_str())) {
        goes_without_gpu(&mut world, node);
    }
    let scheduling = json!({"nodeSelector": {"handler.sandbar.dev/gpu": "true"}});
    world.put(Kind::RuntimeClass, "gpu", json!({"handler": "gpu", "scheduling": scheduling}));
    let archive = json!({"sources": [{"url": "https://example.com/a.tar", "digest": "sha256:aa"}]});
    let (install, handlers) =
        (json!({"preinstalled": null, "archive": archive}), json!([{"name": "runsc"}, {"name": "gpu"}]));
    world.put(Kind::Extension, "gvisor", json!({"spec": {"install": install, "handlers": handlers}}));
    world.pass(2);
    world
}

#[test]
fn canaries_cover_every_handler_that_some_node_can_run() {
    for (rollout, with_gpu, waves) in [
        (json!({"maxUnavailable": 4}), &["n5", "n6"][..], &["n1 n5", "n2 n3 n4 n6"][..]),
        (json!({}), &["n5", "n6"], &["n1", "n5", "n2", "n3", "n4", "n6"]),
        (json!({"maxUnavailable": 4}), &["n1", "n6"], &["n1", "n2 n3 n4 n5", "n6"]),
        (json!({"maxUnavailable": 4}), &[], &["n1", "n2 n3 n4 n5", "n6"]),
        (json!({"maxUnavailable": 4, "canary": 0}), &["n6"], &["n1 n2 n3 n4", "n5 n6"]),
    ] {
        let mut world = upgrading(rollout.clone(), with_gpu);
        assert_eq!(world.roll(), waves, "{rollout} {with_gpu:?}");
        assert_eq!(world.summary(), "Ready Available");
    }
}

#[test]
fn a_handler_that_fails_on_its_canary_stops_the_rollout_until_its_nodes_are_held() {
    let mut world = upgrading(json!({"maxUnavailable": 4}), &["n5", "n6"]);
    world.settle();
    world.finish("n1");
    world.fail("n5");
    world.restart();
    world.settle();
    assert_eq!((world.changing(), world.condition("Stalled")), (String::new(), "True NodesFailed".into()));
    assert!(world.message("Progressing").contains("the handler gpu"), "{}", world.status());
    for node in ["n5", "n6"] {
        world.annotate(Kind::Node, node, "hold", Some("true"));
    }
    assert_eq!(world.roll(), ["n2 n3 n4"]);
}

#[test]
fn a_handlers_only_node_is_waited_for_while_it_has_not_downloaded_or_answered() {
    for most_preparing in [2, 100] {
        let mut world = upgrading(json!({"maxUnavailable": 4, "maxPreparing": most_preparing}), &["n6"]);
        for node in ["n1", "n2"] {
            world.request(node, "Prepared", "RuntimeRestart");
            world.pass(2);
        }
        world.finish("n1");
        world.report("n1", json!({"next": null}));
        world.pass(2);
        assert_eq!(world.changing(), "", "{most_preparing}");
        assert_eq!(world.roll(), ["n6", "n2 n3 n4 n5"]);
    }
}

#[test]
fn after_a_rollout_a_handlers_dead_node_keeps_out_only_others_with_that_handler() {
    let mut world = upgrading(json!({"maxUnavailable": 4}), &["n6"]);
    world.roll();
    world.set_ready("n6", "False");
    world.edit(json!({"rollout": {"paused": true}}));
    for node in ["n7", "n8"] {
        world.add_node(node, json!({}));
    }
    world.settle();
    goes_without_gpu(&mut world, "n7");
    world.edit(json!({"rollout": {"paused": false}}));
    assert_eq!(world.roll(), ["n7"]);
}

#[test]
fn the_pool_names_what_a_node_waits_for() {
    let said = "kata-remote: cloud-api-adaptor does not answer";
    let mut world = World::new(2, json!({"paused": true}));
    for node in ["n1", "n2"] {
        world.request(node, "Blocked", "RuntimeRestart");
        world.report(node, json!({"next": {"reason": "WaitingForDependency", "message": said}}));
    }
    world.edit(json!({"rollout": {"paused": false}}));
    world.pass(3600);
    assert_eq!(world.condition("Ready"), "False WaitingForDependency");
    assert_eq!(world.summary(), "Progressing");
    assert!(world.message("Ready").ends_with(&format!("n1: {said}")), "{}", world.status());

    // A node that runs its other handlers meanwhile.
    let mut world = World::enabled(2, json!({}));
    world.say("n2", "Progressing", "WaitingForDependency", said);
    world.pass(2);
    assert_eq!(world.condition("Ready"), "False WaitingForDependency");
    assert_eq!(world.summary(), "Available Progressing");
    assert!(world.message("Ready").ends_with(&format!("n2: {said}")), "{}", world.status());
}
