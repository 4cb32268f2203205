//! Outages, restarts and failover.

use std::time::Duration;

use nix::sys::signal::Signal;
use sandbar_tests::{CONTROLLER_USER, Object, assert_holds_for, json, wait_until};

use crate::support::{Controller, Scene, api_server};

#[test]
fn a_settled_cluster_sees_no_write_through_an_outage_and_a_restart() {
    let cluster = &api_server();
    let controller = Controller::start(cluster, "one", 18080);
    let scene = Scene::new(cluster, "quiet", 2, &json!({}));
    scene.roll(&[1, 2]);
    cluster.wait_for_pool(scene.name, 2);
    cluster.wait_for_condition("sandboxextension", scene.name, "Ready");
    wait_until("the last Event", || {
        let found = cluster.try_list("event", "")?.iter().any(|event| event["reason"] == "AllNodesReady");
        found.then_some(()).ok_or_else(String::new)
    });
    let mark = cluster.audit_mark();

    cluster.stop_api_server();
    wait_until("the controller to be unready", || controller.get(cluster, "readyz").err().ok_or_else(String::new));
    controller.get(cluster, "healthz").unwrap();
    cluster.start_api_server();
    wait_until("the controller to be ready", || controller.get(cluster, "readyz"));

    drop(controller);
    let controller = Controller::start(cluster, "one", 18080);
    controller.wait_for_metric(cluster, r#"sandbar_pool_condition{pool="quiet",condition="Ready"} 1"#);
    cluster.patch_status("node", &scene.node(1), &json!({"nodeInfo": {"bootID": "another"}}));
    assert_holds_for(Duration::from_secs(2), "nothing is written", || {
        // The line of that last Event may have reached the log after the mark.
        cluster.writes_since(mark, CONTROLLER_USER).iter().all(|write| write.resource == "events")
    });
    scene.label(2, scene.name, None);
    scene.wait_for_counts(&json!({"selected": 1, "enabled": 1, "waitingToDisable": 1}));
}

#[test]
fn the_budget_holds_when_a_paused_leader_wakes_after_a_takeover() {
    let cluster = &api_server();
    let old = Controller::start(cluster, "old", 18080);
    let new = Controller::start(cluster, "new", 18081);
    new.wait_for_metric(cluster, "sandbar_controller_leader 0");
    let nodes = cluster.record("sandboxnode");
    let scene = Scene::new(cluster, "failover", 3, &json!({"canary": 0}));
    scene.wait_for_counts(&json!({"selected": 3, "unknown": 3}));
    for node in 1..=3 {
        scene.wait_for_spec(node, "a next version", |spec| spec["next"].is_object());
    }

    // The old leader will hear of node 3 first, and the new one picks by name.
    old.process.signal(Signal::SIGSTOP);
    scene.prepare(3);
    scene.prepare(2);
    scene.prepare(1);
    scene.granted(1);
    old.process.signal(Signal::SIGCONT);
    old.wait_for_metric(cluster, "sandbar_controller_leader 0");
    wait_until("the old leader to stand by", || old.get(cluster, "readyz"));

    new.process.signal(Signal::SIGTERM);
    new.process.wait_until_ended();
    assert_ne!(cluster.get("lease", "sandbar-system/sandbar-controller")["spec"]["holderIdentity"], "new");
    (1..=3).for_each(|node| scene.finish(node));
    cluster.wait_for_pool(scene.name, 3);
    nodes.wait_for(&scene.node(3), "its end", |node| node.text("/status/phase") == "Enabled");
    for moment in nodes.moments() {
        let changing =
            moment.values().filter(|it| it["spec"]["desired"]["grant"]["id"] != it["status"]["finished"]["grant"]);
        assert!(changing.count() <= 1, "{moment:#?}");
    }
}
