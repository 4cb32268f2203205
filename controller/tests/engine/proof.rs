//! Probes with no answer, full nodes, and users' checks.

use sandbar_controller::engine::Kind;
use serde_json::json;

use crate::world::{POOL, World};

const QUOTA: &str = "exceeded quota: full";

#[test]
fn a_probe_with_no_answer_is_named_and_neither_passes_nor_blames_the_version() {
    let mut world = World::enabled(2, json!({"maxUnavailable": 2}));
    let good = world.status()["lastVerified"].clone();
    world.upgrade("a = 1");
    world.settle();
    world.say("n1", "Progressing", "ProbePending", QUOTA);
    for (seconds, summary) in [(2, "Available Progressing"), (3600, "Available Progressing Degraded")] {
        world.pass(seconds);
        assert_eq!((world.summary(), world.condition("Ready")), (summary.into(), "False ProbePending".into()));
        assert!(world.message("Ready").contains(QUOTA), "{}", world.message("Ready"));
        assert_eq!(world.counts(), json!({"selected": 2, "enabling": 1, "waitingToEnable": 1}));
        assert!(world.status()["lastVerified"] == good && world.status()["history"][0]["outcome"] == "RollingOut");
    }
    assert_eq!(world.roll(), ["n1", "n2"]);
    assert_eq!(world.summary(), "Ready Available");
}

#[test]
fn a_full_node_is_no_canary_and_takes_the_version_once_another_has_proven_it() {
    let mut world = World::new(3, json!({}));
    world.report("n1", json!({"releasedGrant": 1}));
    world.say("n1", "Progressing", "NodeFull", "");
    world.settle();
    assert!(world.grant("n1")["proven"].is_null() && world.grant("n2")["proven"].is_null());
    assert!(world.grant("n2").is_object() && world.grant("n3").is_null());
    let at = world.grant("n1")["at"].clone();
    world.finish("n2");
    world.settle();
    let grant = world.grant("n1");
    assert!(grant["proven"] == true && grant["id"] == 1 && grant["at"] == at && world.grant("n3")["proven"] == true);
    world.report("n1", json!({"unproven": true}));
    world.roll();
    assert_eq!(world.counts(), json!({"selected": 3, "enabled": 3, "unproven": 1}));
    assert_eq!(world.status()["attention"][0]["reason"], "NodeFull");
}

#[test]
fn an_unproven_node_passes_no_canary_and_moves_no_last_verified() {
    let of_an_older_agent = json!({"handlers": [{"name": "runsc", "verified": "Handler", "message": QUOTA}]});
    for status in [json!({"unproven": true}), of_an_older_agent] {
        let mut world = World::new(2, json!({}));
        world.report("n1", status);
        world.finish("n1");
        world.settle();
        assert!(world.status()["lastVerified"].is_null() && world.grant("n2")["proven"].is_null());
    }
}

#[test]
fn serving_counts_the_nodes_that_take_sandboxes_at_any_version() {
    let mut world = World::enabled(4, json!({"paused": true}));
    world.upgrade("a = 1");
    world.settle();
    world.report("n1", json!({"installedHandlers": ["runsc"], "serving": true}));
    world.report("n2", json!({"installedHandlers": ["runsc"], "serving": false}));
    world.set_ready("n3", "False");
    world.settle();
    assert_eq!(world.status()["nodes"]["serving"], 2);
    assert!(world.message("Ready").contains("0 of 4 nodes updated, 2 serving"), "{}", world.message("Ready"));
}

#[test]
fn checks_and_requests_to_verify_reach_nodes_with_no_turn() {
    let mut world = World::enabled(2, json!({"paused": true}));
    world.edit(json!({"verification": {"checks": [{"name": "dns", "image": "busybox"}]}}));
    world.annotate(Kind::Node, "n1", "verify", Some("1"));
    world.settle();
    assert_eq!(world.spec("n2")["verification"]["checks"][0]["name"], "dns");
    let token = world.spec("n1")["verify"].clone();
    assert!(token.is_string() && world.spec("n2")["verify"].is_null());
    world.annotate(Kind::Pool, POOL, "verify", Some("1"));
    world.settle();
    assert!(world.spec("n1")["verify"] != token && world.spec("n2")["verify"].is_string());
    assert_eq!((world.summary(), &world.grant("n1")["id"]), ("Ready Available".into(), &json!(1)));
}

#[test]
fn a_changed_or_removed_check_retries_only_the_nodes_that_checks_failed() {
    let mut world = World::new(2, json!({"paused": true, "canary": 0, "maxUnavailable": 2}));
    let check = |image: &str| json!({"verification": {"checks": [{"name": "dns", "image": image}]}});
    world.edit(check("a"));
    world.settle();
    world.edit(json!({"rollout": {"paused": false}}));
    world.settle();
    world.fail("n2");
    for edit in [check("b"), json!({"verification": null})] {
        world.fail_for("n1", "CheckFailed");
        world.settle();
        assert_eq!(world.changing(), "");
        world.edit(edit);
        world.settle();
        assert_eq!(world.changing(), "n1");
    }
}

#[test]
fn a_check_that_fails_later_degrades_the_pool_and_takes_no_node_out() {
    let mut world = World::enabled(1, json!({}));
    world.say("n1", "Degraded", "CheckFailed", "dns failed");
    world.settle();
    assert_eq!(
        (world.summary(), world.condition("Degraded")),
        ("Available Degraded".into(), "True CheckFailed".into())
    );
    assert_eq!(world.counts(), json!({"selected": 1, "enabled": 1}));
}
