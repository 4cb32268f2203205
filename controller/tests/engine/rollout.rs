//! Who is granted, and when.

use sandbar_controller::engine::Kind;
use serde_json::{Value, json};

use crate::world::{POOL, World};

fn new_node() -> Value {
    json!({"spec": {"taints": [{"key": "new"}]}})
}

#[test]
fn canaries_go_first_and_the_budget_bounds_the_rest() {
    for (rollout, waves) in [
        (json!({}), vec!["n1", "n2", "n3", "n4", "n5"]),
        (json!({"maxUnavailable": 3}), vec!["n1", "n2 n3 n4", "n5"]),
        (json!({"maxUnavailable": 3, "canary": 2}), vec!["n1 n2", "n3 n4 n5"]),
        (json!({"maxUnavailable": "50%", "canary": 0}), vec!["n1 n2", "n3 n4", "n5"]),
        (json!({"maxUnavailable": "1%", "canary": 9}), vec!["n1", "n2", "n3", "n4", "n5"]),
    ] {
        let mut world = World::new(5, rollout);
        assert!(world.spec("n5")["next"].is_object() && world.spec("n5")["desired"].is_null());
        assert_eq!(world.roll(), waves);
        assert_eq!(world.summary(), "Ready Available");
    }
}

#[test]
fn only_prepared_nodes_are_picked_by_zone_and_name() {
    let mut world = World::new(4, json!({"paused": true}));
    assert_eq!((world.changing(), world.condition("Progressing")), (String::new(), "True Paused".into()));
    for (node, zone) in [("n1", "b"), ("n2", "a"), ("n3", "a"), ("n4", "a")] {
        world.label(node, json!({"topology.kubernetes.io/zone": zone}));
    }
    world.request("n2", "Blocked", "RuntimeRestart");
    world.edit(json!({"rollout": {"paused": false}}));
    assert_eq!(world.roll(), ["n3", "n4", "n1"]);
    assert_eq!(world.summary(), "Progressing");
}

#[test]
fn enables_disables_and_repairs_share_the_budget() {
    let mut world = World::enabled(2, json!({}));
    world.request("n1", "Prepared", "RuntimeRestart");
    world.label("n2", json!({"sandbox": null}));
    world.add_node("n3", json!({}));
    assert_eq!(world.roll(), ["n1", "n2", "n3"]);
    assert_eq!(world.grant("n1")["id"], 2);
}

#[test]
fn a_finished_node_keeps_its_slot_for_the_soak_also_across_a_restart() {
    let mut world = World::new(3, json!({"soak": "10m", "maxUnavailable": 2}));
    world.finish("n1");
    world.pass(300);
    assert_eq!(
        (world.summary(), world.condition("Progressing")),
        ("Progressing".into(), "True WaitingForCanary".into())
    );
    world.restart();
    world.pass(299);
    assert_eq!(world.changing(), "");
    world.pass(1);
    assert_eq!(world.changing(), "n2 n3");
}

#[test]
fn a_node_whose_clock_is_ahead_soaks_no_longer() {
    let mut world = World::new(2, json!({"soak": "1m"}));
    let (versions, finished) = (&world.status()["configVersion"], json!({"grant": 1, "at": "2030-01-01T00:00:00Z"}));
    world.report("n1", json!({"configVersion": {"current": versions}, "finished": finished}));
    world.pass(60);
    assert_eq!(world.changing(), "n2");
}

#[test]
fn a_soak_that_is_raised_later_opens_no_floodgate() {
    let mut world = World::enabled(4, json!({"soak": "1h", "canary": 0}));
    world.upgrade("a = 1");
    world.settle();
    assert_eq!(world.changing(), "n1");
}

#[test]
fn a_failed_node_keeps_its_slot_until_a_new_retry_value() {
    let mut world = World::new(2, json!({"canary": 0}));
    for (kind, name, value, id) in [(Kind::Pool, POOL, "1", 2), (Kind::Node, "n1", "1", 3), (Kind::Pool, POOL, "2", 4)]
    {
        world.fail("n1");
        world.pass(3600);
        assert_eq!((world.changing(), world.summary()), (String::new(), "Progressing Degraded Stalled".into()));
        world.annotate(kind, name, "retry", Some(value));
        world.settle();
        assert_eq!((world.changing(), &world.grant("n1")["id"]), ("n1".into(), &json!(id)));
        assert_eq!(world.summary(), "Progressing");
    }
    world.fail("n1");
    world.annotate(Kind::Node, "n1", "retry", None);
    world.settle();
    assert_eq!(world.changing(), "");
}

#[test]
fn a_changed_spec_reaches_every_failed_node_even_one_that_is_down() {
    let mut world = World::new(3, json!({"canary": 2, "maxUnavailable": 2}));
    world.fail("n1");
    world.fail("n2");
    world.set_ready("n2", "False");
    world.edit(json!({"rollout": {"canary": 1}}));
    world.settle();
    world.upgrade("a = 1");
    world.pass(2);
    assert_eq!(world.condition("Stalled"), "False AsExpected");
    world.settle();
    assert_eq!(world.changing(), "n1 n2");
}

#[test]
fn a_host_that_matches_is_adopted_with_no_slot() {
    let mut world = World::new(2, json!({}));
    world.report("n2", json!({"next": {"alreadyApplied": true, "disruption": "None"}}));
    world.settle();
    assert!(world.changing() == "n1 n2" && world.grant("n2")["exempt"] == true);
    world.request("n2", "Prepared", "RuntimeRestart");
    world.settle();
    assert_eq!(world.grant("n2")["id"], 1);
    world.finish("n1");
    world.settle();
    assert!(world.grant("n2")["id"] == 2 && world.grant("n2")["exempt"].is_null());
}

#[test]
fn a_costlier_step_is_granted_once_in_the_same_slot() {
    let mut world = World::new(2, json!({}));
    for _ in 0..2 {
        world.request("n1", "Prepared", "Drain");
        world.pass(2);
        assert_eq!((&world.grant("n1")["id"], &world.grant("n1")["allows"]), (&json!(2), &json!("Drain")));
    }
    assert_eq!(world.changing(), "n1");
}

#[test]
fn time_never_frees_a_slot_but_a_hold_or_a_deletion_does() {
    let mut world = World::new(3, json!({}));
    world.set_ready("n1", "Unknown");
    world.pass(890);
    assert_eq!(world.counts(), json!({"selected": 3, "enabling": 1, "waitingToEnable": 2}));
    world.pass(86_400);
    assert_eq!(world.counts(), json!({"selected": 3, "failedToEnable": 1, "waitingToEnable": 2}));
    assert_eq!(world.condition("Stalled"), "True NodeDeadlineExceeded");
    world.annotate(Kind::Node, "n1", "hold", Some("true"));
    world.settle();
    assert!(world.grant("n2").is_object() && world.grant("n3").is_null());
    world.delete(Kind::Node, "n2");
    world.settle();
    world.finish("n3");
    world.settle();
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "held": 1}));
    assert_eq!(world.summary(), "Ready Available");
}

#[test]
fn a_node_that_is_down_is_skipped_and_counts_only_against_drains() {
    let mut world = World::new(3, json!({"paused": true}));
    world.set_ready("n1", "False");
    world.request("n2", "Prepared", "Reboot");
    world.edit(json!({"rollout": {"paused": false}}));
    assert_eq!(world.roll(), ["n3"]);
    world.edit(json!({"rollout": {"maxUnavailable": 2}}));
    assert_eq!(world.roll(), ["n2"]);
    assert_eq!(world.status()["attention"][0]["reason"], "NodeNotReady");
}

#[test]
fn a_node_that_waits_for_a_manual_reboot_has_no_slot_and_no_deadline() {
    let mut world = World::new(2, json!({"canary": 0}));
    world.report("n1", json!({"releasedGrant": 1}));
    world.settle();
    world.finish("n2");
    world.pass(86_400);
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "waitingToEnable": 1}));
    assert_eq!(world.summary(), "Progressing");
}

#[test]
fn a_new_node_behind_a_startup_taint_needs_no_slot_or_window() {
    let mut world = World::new(1, json!({}));
    let closed = json!([{"days": ["Sun"], "start": "00:00", "duration": "1h"}]);
    world.edit(json!({"startupTaints": ["new"], "rollout": {"windows": closed}}));
    world.add_node("new", new_node());
    world.settle();
    assert!(world.changing() == "n1 new" && world.grant("new")["exempt"] == true);
    world.roll();
    world.upgrade("a = 1");
    assert!(world.roll().is_empty());
}

#[test]
fn a_new_node_gets_the_last_verified_version_while_the_current_one_is_in_doubt() {
    let doubts: [fn(&mut World); 3] = [
        |world| world.edit(json!({"rollout": {"paused": true}})),
        |world| world.delete(Kind::RuntimeClass, "gvisor"),
        |world| {
            world.settle();
            world.fail("n1");
        },
    ];
    for doubt in doubts {
        let mut world = World::enabled(1, json!({}));
        let good = world.status()["configVersion"].clone();
        world.edit(json!({"startupTaints": ["new"]}));
        world.upgrade("a = 1");
        doubt(&mut world);
        world.restart();
        world.add_node("new", new_node());
        assert_eq!(world.roll(), ["new"]);
        assert_eq!(world.spec("new")["desired"]["configVersion"], good);
        assert_ne!(world.status()["configVersion"], good);
    }
}

#[test]
fn a_new_node_that_cannot_prepare_the_current_version_falls_back_for_good() {
    let mut world = World::enabled(1, json!({}));
    let good = world.status()["configVersion"].clone();
    world.delete(Kind::Node, "n1");
    world.edit(json!({"startupTaints": ["new"]}));
    world.upgrade("a = 1");
    world.add_node("new", new_node());
    world.pass(2);
    world.report("new", json!({"phase": "Failed"}));
    world.request("new", "Failed", "None");
    world.settle();
    assert_eq!((&world.spec("new")["desired"]["configVersion"], &world.spec("new")["next"]), (&good, &Value::Null));
}

#[test]
fn a_node_that_is_still_rolling_back_is_changing_even_for_a_deletion() {
    let mut world = World::enabled(2, json!({}));
    world.delete_pool();
    world.settle();
    world.fail("n1");
    world.report("n1", json!({"phase": "Disabling"}));
    world.settle();
    assert_eq!(world.counts(), json!({"disabling": 1, "waitingToDisable": 1}));
}

#[test]
fn a_retry_that_found_a_node_healthy_does_not_answer_its_later_failure() {
    let mut world = World::enabled(1, json!({}));
    let id = world.grant("n1")["id"].clone();
    world.annotate(Kind::Pool, POOL, "retry", Some("old"));
    world.settle();
    world.put(Kind::SandboxNode, "n1", json!({"status": {"phase": "Failed"}}));
    world.pass(60);
    assert_eq!(world.grant("n1")["id"], id);
    world.annotate(Kind::Pool, POOL, "retry", Some("new"));
    world.flush();
    let generation = world.get(Kind::SandboxNode, "n1")["metadata"]["generation"].clone();
    world.put(Kind::SandboxNode, "n1", json!({"status": {"observedGeneration": generation}}));
    world.flush();
    assert_ne!(world.grant("n1")["id"], id);
}

#[test]
fn a_node_that_released_its_grant_gets_another_for_the_same_cost() {
    let mut world = World::new(1, json!({}));
    let grant = world.grant("n1").clone();
    world.request("n1", "Prepared", grant["allows"].as_str().unwrap());
    world.flush();
    assert_eq!(*world.grant("n1"), grant);
    world.put(Kind::SandboxNode, "n1", json!({"status": {"releasedGrant": grant["id"]}}));
    world.flush();
    assert!(world.grant("n1")["id"] != grant["id"] && world.grant("n1")["allows"] == "RuntimeRestart");
}

#[test]
fn a_repair_is_granted_while_the_next_version_is_failed_blocked_or_behind_a_canary() {
    for state in ["Failed", "Blocked", "Prepared"] {
        let mut world = World::enabled(2, json!({"maxUnavailable": 2}));
        let installed = world.status()["configVersion"].clone();
        world.upgrade("a = 1");
        world.settle();
        world.request("n2", state, "None");
        let repair = json!({
            "configVersion": installed, "state": "Prepared", "disruption": "RuntimeRestart", "reason": "Drift",
            "message": "",
        });
        world.report("n2", json!({"repair": repair}));
        world.settle();
        let spec = world.spec("n2");
        assert_eq!((world.changing(), &spec["desired"]["configVersion"]), ("n1 n2".into(), &installed), "{state}");
        assert_eq!(spec["next"]["configVersion"], world.status()["configVersion"]);
        assert_eq!((&world.grant("n2")["id"], &world.grant("n2")["allows"]), (&json!(2), &json!("RuntimeRestart")));
    }
}

#[test]
fn a_handler_that_a_failed_version_dropped_keeps_its_class() {
    let mut world = World::enabled(1, json!({}));
    world.report("n1", json!({"installedHandlers": ["runsc"]}));
    world.rename_handler("other");
    world.settle();
    world.fail("n1");
    world.settle();
    assert_eq!(world.spec("n1")["runtimeClasses"], json!({"other": "other", "runsc": "gvisor"}));
    world.report("n1", json!({"installedHandlers": ["other"]}));
    world.settle();
    assert_eq!(world.spec("n1")["runtimeClasses"], json!({"other": "other"}));
}
