//! A pool's past versions, going back to one, and the Events on the way.

use sandbar_controller::engine::Kind;
use serde_json::json;

use crate::world::{POOL, World};

fn outcomes(world: &World) -> Vec<&str> {
    world.status()["history"].as_array().unwrap().iter().map(|it| it["outcome"].as_str().unwrap()).collect()
}

/// Three nodes that have just verified one version, and a canary that soaks another.
fn soaking_canary() -> World {
    let mut world = World::enabled(3, json!({"soak": "10m"}));
    world.upgrade("bad = 1");
    assert_eq!(world.roll(), ["n1"]);
    world
}

#[test]
fn going_back_waits_for_no_canary_or_soak() {
    for restarts in [false, true] {
        let mut world = soaking_canary();
        if restarts {
            world.restart();
        }
        world.upgrade("");
        assert_eq!(world.roll(), ["n1"]);
        assert_eq!(world.summary(), "Ready Available");
        assert_eq!(outcomes(&world), ["Completed", "Superseded", "Completed"]);
        world.upgrade("bad = 1");
        assert_eq!(world.roll(), ["n1"], "a version that never got past its canary is new again");
    }
}

#[test]
fn going_back_keeps_the_budget() {
    let mut world = World::enabled(3, json!({}));
    world.upgrade("bad = 1");
    world.roll();
    world.pass(3600);
    world.edit(json!({"rollout": {"soak": "10m", "maxUnavailable": 2}}));
    world.upgrade("");
    assert_eq!(world.roll(), ["n1 n2", "n3"]);
}

#[test]
fn the_pool_says_which_node_soaks_and_until_when() {
    let world = soaking_canary();
    let finished = world.get(Kind::SandboxNode, "n1")["status"]["finished"]["at"].as_str().unwrap();
    let until = finished.parse::<jiff::Timestamp>().unwrap() + std::time::Duration::from_mins(10);
    assert!(world.message("Ready").ends_with(&format!("n1 soaks until {until}")), "{}", world.message("Ready"));
}

#[test]
fn a_version_is_recorded_with_its_release_author_and_specs() {
    let mut world = World::enabled(1, json!({}));
    let digest = format!("sha256:{}", "a".repeat(64));
    let install = json!({"preinstalled": null, "archive": {"sources": [{"url": "file:///a", "digest": digest}]}});
    let cause = json!({"f:annotations": {"f:kubernetes.io/change-cause": {}}});
    let managers = json!([
        {"manager": "helm", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {}}},
        {"manager": "kubectl-sandbar", "time": world.now, "fieldsV1": {"f:spec": {}, "f:metadata": cause}},
        {"manager": "sandbar-controller", "time": "2030-01-01T00:00:00Z", "fieldsV1": {"f:status": {}}},
    ]);
    let metadata = json!({"managedFields": managers, "annotations": {"kubernetes.io/change-cause": "a CVE"}});
    let at = world.now;
    world.put(Kind::Extension, "gvisor", json!({"metadata": metadata, "spec": {"version": "2", "install": install}}));
    world.settle();
    world.fail("n1");
    world.settle();
    let mut entry = world.status()["history"][0].clone();
    let saved = entry.as_object_mut().unwrap().remove("controllerRevision").unwrap();
    let expected = json!({
        "revision": 2, "configVersion": world.status()["configVersion"], "release": "gvisor 2", "digests": [digest],
        "at": at, "author": "kubectl-sandbar", "changeCause": "a CVE", "outcome": "Failed",
    });
    assert_eq!(entry, expected);
    assert_eq!(world.revisions[saved.as_str().unwrap()]["data"]["extensions"]["gvisor"]["version"], "2");
    let note = world.events("NewVersion").pop().unwrap();
    assert!(["gvisor 2", &digest[..19], "kubectl-sandbar"].iter().all(|it| note.contains(it)), "{note}");
}

#[test]
fn ten_versions_are_kept_and_a_new_address_is_none() {
    let mut world = World::new(0, json!({}));
    for n in 0..12 {
        world.upgrade(&format!("a = {n}"));
        world.settle();
    }
    world.restart();
    world.put(Kind::Extension, "gvisor", json!({"spec": {"version": "renamed"}}));
    world.settle();
    let history = world.status()["history"].as_array().unwrap();
    assert!(history.len() == 10 && history[0]["revision"] == 13 && history[0]["release"] == "gvisor renamed");
    let mut named: Vec<_> = history.iter().map(|it| it["controllerRevision"].as_str().unwrap()).collect();
    named.sort_unstable();
    assert_eq!(world.revisions.keys().collect::<Vec<_>>(), named);
}

#[test]
fn an_edit_and_a_hold_leave_an_event_and_a_restart_none() {
    let mut world = World::enabled(1, json!({}));
    world.published.clear();
    world.edit(json!({"rollout": {"paused": true, "canary": 2}}));
    world.annotate(Kind::Node, "n1", "hold", Some("bad disk"));
    world.settle();
    world.restart();
    world.annotate(Kind::Pool, POOL, "other", Some(""));
    world.settle();
    assert_eq!(world.events("Edited"), ["rollout.canary is now 2, rollout.paused is now true"]);
    assert_eq!(world.events("Held"), ["node n1 is held: bad disk"]);
    assert!(world.status()["attention"][0]["message"].as_str().unwrap().contains("bad disk"));
    world.annotate(Kind::Node, "n1", "hold", None);
    world.settle();
    assert_eq!(world.events("HoldRemoved"), ["node n1 is no longer held"]);
}
