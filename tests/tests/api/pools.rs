//! Membership, dependencies, aggregation, conflicts and deletion.

use sandbar_tests::{NAMESPACE, Object, json, objects, wait_until};

use crate::support::{SHARED, Scene};

#[test]
fn membership_shows_with_no_edit_to_the_pool() {
    let cluster = &SHARED.0;
    let scene = Scene::new(cluster, "members", 2, &json!({"maxUnavailable": 2}));
    scene.roll(&[1, 2]);
    cluster.wait_for_pool(scene.name, 2);

    scene.label(1, scene.name, None);
    scene.add_node(3);
    scene.prepare(1);
    scene.prepare(3);
    let pool = scene.wait_for_counts(&json!({"selected": 2, "enabled": 1, "enabling": 1, "disabling": 1}));
    assert!(pool["metadata"]["generation"] == 1 && !pool.is("Ready"));
    scene.finish(1);
    scene.finish(3);
    let left = scene.wait_for_spec(1, "no pool", |spec| spec["pool"].is_null());
    assert_eq!(left["metadata"]["ownerReferences"][0]["uid"], cluster.get("node", &scene.node(1))["metadata"]["uid"]);
    assert!(left["metadata"]["managedFields"].is_null() && !left["status"].is_null(), "{left}");

    cluster.delete("node", &scene.node(2));
    cluster.wait_until_gone("sandboxnode", &scene.node(2));
    cluster.wait_for_pool(scene.name, 1);
    SHARED.1.wait_for_metric(cluster, r#"sandbar_pool_nodes{pool="members",state="enabled"} 1"#);
    SHARED.1.wait_for_metric(cluster, r#"sandbar_controller_grants_total{pool="members"} 4"#);
}

#[test]
fn extensions_ready_follows_extensions_and_their_classes() {
    let cluster = &SHARED.0;
    let scene = Scene { cluster, name: "needs" };
    scene.add_node(1);
    cluster.apply(&scene.pool());
    scene.wait_for_reason("ExtensionsReady", "ExtensionNotFound");
    cluster.apply(&scene.extension());
    scene.wait_for_reason("ExtensionsReady", "RuntimeClassNotFound");
    let class = objects::runtime_class(scene.name, scene.name);
    cluster.apply(&objects::merge(class.clone(), &json!({"scheduling": null})));
    scene.wait_for_reason("ExtensionsReady", "RuntimeClassUnguarded");
    assert!(scene.spec(1)["next"].is_null());
    cluster.apply(&class);
    scene.roll(&[1]);
    cluster.wait_for_pool(scene.name, 1);

    let handlers = json!([{"name": scene.name, "config": "a = 1"}]);
    cluster.patch("sandboxextension", scene.name, &json!({"spec": {"handlers": handlers}}));
    cluster.wait_for_condition("sandboxextension", scene.name, "Ready");
    assert!(!cluster.get("sandboxpool", scene.name).is("Ready"));
    scene.roll(&[1]);
    let before = scene.spec(1);
    cluster.delete("sandboxextension", scene.name);
    scene.wait_for_reason("Ready", "ExtensionNotFound");
    assert_eq!(scene.spec(1), before);
}

#[test]
fn the_pool_is_not_ready_until_every_node_is() {
    let cluster = &SHARED.0;
    let pools = cluster.record("sandboxpool");
    let scene = Scene::new(cluster, "fold", 2, &json!({}));
    let pool = scene.wait_for_counts(&json!({"selected": 2, "unknown": 2}));
    assert!(!pool.is("Available") && pool.is("Progressing") && !pool.is("Degraded"));

    scene.prepare(1);
    let granted = scene.granted(1);
    scene.prepare(2);
    let failure = json!({
        "grant": 1, "configVersion": granted["spec"]["desired"]["configVersion"], "step": "Verify",
        "at": granted["spec"]["desired"]["grant"]["at"], "reason": "ProbeFailed", "message": "é".repeat(4000),
    });
    scene.report(&granted, json!({"phase": "Failed", "next": null, "lastFailure": failure}));
    let pool = scene.wait_for_reason("Stalled", "NodesFailed");
    assert!(pool.is("Degraded") && pool["status"]["attention"][0]["reason"] == "ProbeFailed");
    wait_until("an Event", || {
        let events = cluster.try_list("event", "")?;
        let found = events.iter().any(|it| it["involvedObject"]["name"] == scene.name && it["reason"] == "Stalled");
        found.then_some(()).ok_or_else(String::new)
    });

    cluster.patch("node", &scene.node(1), &json!({"metadata": {"annotations": {"sandbar.dev/retry": "1"}}}));
    scene.report(&scene.wait_for_spec(1, "a retry", |spec| spec["retry"].is_string()), json!({}));
    scene.wait_for_spec(1, "a second grant", |spec| spec["desired"]["grant"]["id"] == 2);
    scene.finish(1);
    scene.granted(2);
    assert!(pools.states(scene.name).iter().all(|pool| !pool.is("Ready")));
    scene.finish(2);
    cluster.kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", "sandboxpool/fold"]);

    cluster.delete("pod", &format!("{NAMESPACE}/{}", scene.node(2)));
    assert!(!scene.wait_for_reason("AgentsReady", "AgentNotRunning").is("Ready"));
    cluster.patch("sandboxpool", scene.name, &json!({"spec": {"rollout": {"nodeDeadline": "1s"}}}));
    scene.wait_for_reason("Degraded", "NodeDeadlineExceeded");
}

#[test]
fn a_conflict_is_reported_and_a_transfer_is_one_write() {
    let cluster = &SHARED.0;
    let (first, second) = (Scene::new(cluster, "first", 1, &json!({})), Scene { cluster, name: "second" });
    first.roll(&[1]);
    cluster.apply(&objects::merge(second.pool(), &json!({"spec": {"extensions": [first.name]}})));
    first.label(1, second.name, Some("true"));
    second.wait_for_reason("Degraded", "NodeConflict");
    let before = first.granted(1);

    first.label(1, first.name, None);
    let after = first.wait_for_spec(1, "the other pool", |spec| spec["pool"] == second.name);
    first.report(&after, json!({}));
    cluster.wait_for_pool(second.name, 1);
    first.wait_for_reason("Ready", "NoNodesSelected");
    assert_eq!(first.spec(1), objects::merge(before["spec"].clone(), &json!({"pool": second.name})));
    assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"].as_i64().unwrap() + 1);
}

#[test]
fn a_deleted_pool_stays_until_its_nodes_are_disabled() {
    let cluster = &SHARED.0;
    let scene = Scene::new(cluster, "doomed", 2, &json!({}));
    scene.roll(&[1]);
    cluster.patch("sandboxpool", scene.name, &json!({"spec": {"rollout": {"paused": true}}}));
    cluster.delete("sandboxpool", scene.name);
    scene.wait_for_spec(2, "a release", |spec| spec["pool"].is_null() && spec["next"].is_null());
    scene.prepare(1);
    scene.wait_for_counts(&json!({"disabling": 1}));
    scene.finish(1);
    cluster.wait_until_gone("sandboxpool", scene.name);
    assert_eq!(scene.spec(1)["desired"]["state"], "Disabled");
}

#[test]
fn an_unreadable_node_stops_nothing_and_keeps_its_slot() {
    let cluster = &SHARED.0;
    let scene = Scene::new(cluster, "skew", 3, &json!({"maxUnavailable": 2, "canary": 0}));
    scene.prepare(1);
    // As from an agent that is newer than the controller.
    scene.report(&scene.granted(1), json!({"phase": "Future"}));

    scene.prepare(2);
    scene.granted(2);
    scene.prepare(3);
    let pool = scene.wait_for_counts(&json!({"selected": 3, "unknown": 1, "enabling": 1, "waitingToEnable": 1}));
    assert_eq!(pool["status"]["attention"][0]["reason"], "Unreadable");
    scene.finish(2);
    scene.finish(3);
    scene.wait_for_counts(&json!({"selected": 3, "unknown": 1, "enabled": 2}));
}
