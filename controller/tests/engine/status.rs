//! What pools and extensions say.

use std::time::Duration;

use sandbar_controller::engine::{Action, Kind};
use serde_json::json;

use crate::world::{POOL, World};

type Upset = fn(&mut World);

#[test]
fn broken_dependencies_show_and_cost_no_node_anything() {
    let cases: [(&str, Upset); _] = [
        ("ExtensionNotFound", |world| world.delete(Kind::Extension, "gvisor")),
        ("ExtensionInvalid", |world| world.upgrade("not toml")),
        ("ExtensionInvalid", |world| world.upgrade("oci-seccomp = 'true'\n[runsc_config]")),
        ("Unreadable", |world| world.put(Kind::Extension, "gvisor", json!({"spec": {"runtime": "Future"}}))),
        ("ExtensionTerminating", |world| {
            world.put(Kind::Extension, "gvisor", json!({"metadata": {"deletionTimestamp": world.now}}));
        }),
        ("RuntimeClassNotFound", |world| world.delete(Kind::RuntimeClass, "gvisor")),
        ("RuntimeClassUnguarded", |world| world.put(Kind::RuntimeClass, "gvisor", json!({"scheduling": null}))),
        ("HandlerConflict", |world| {
            world.add_extension("twin");
            world.edit(json!({"extensions": ["gvisor", "twin"]}));
        }),
    ];
    for (reason, upset) in cases {
        let mut world = World::enabled(2, json!({}));
        let before = world.spec("n1").clone();
        upset(&mut world);
        world.label("n2", json!({"sandbox": null}));
        world.add_node("n3", json!({}));
        assert_eq!(world.roll(), ["n2"], "{reason}");
        assert_eq!(
            [world.condition("ExtensionsReady"), world.condition("Ready")],
            [0; 2].map(|_| format!("False {reason}"))
        );
        assert_eq!(*world.spec("n1"), before);
        assert_eq!(world.condition("Stalled"), "False AsExpected");
    }
}

#[test]
fn pools_show_an_edit_before_the_extension_does() {
    let mut world = World::enabled(1, json!({}));
    assert_eq!(world.condition_of(Kind::Extension, "gvisor", "Ready"), "True Usable");
    world.upgrade("a = 1");
    let mut writes = world.core.step(world.now).writes;
    assert!(writes.iter().all(|write| write.kind != Kind::Extension));
    assert!(world.core.step(world.now).writes.is_empty());
    for write in writes.drain(..) {
        let outcome = world.store(&write);
        world.core.written(&write, outcome, world.now);
    }
    assert_eq!(world.summary(), "Available Progressing");
    world.flush();
    assert_eq!(world.get(Kind::Extension, "gvisor")["status"]["observedGeneration"], 2);
}

#[test]
fn silence_is_unknown_and_then_degraded_also_after_a_restart() {
    let cases: [(&str, Upset); 3] = [
        ("NodeNotReady", |world| world.set_ready("n1", "False")),
        ("AgentNotRunning", |world| world.delete(Kind::AgentPod, "n1")),
        ("NoReport", |world| world.put(Kind::SandboxNode, "n1", json!({"status": null}))),
    ];
    for (reason, upset) in cases {
        let mut world = World::enabled(2, json!({"nodeDeadline": "1h"}));
        upset(&mut world);
        world.pass(2);
        assert_eq!(world.summary(), "Progressing");
        assert_eq!(world.condition("AgentsReady").starts_with("False"), reason == "AgentNotRunning");
        // With its report gone, a node's old grant counts as unfinished.
        let state = if reason == "NoReport" { "enabling" } else { "unknown" };
        assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, state: 1}));
        assert_eq!(world.status()["attention"][0]["reason"], reason);
        world.pass(3600);
        assert_eq!(world.condition("Degraded"), "True NodeDeadlineExceeded");
        let writes = world.log.len();
        world.restart();
        world.pass(60);
        assert_eq!(world.log.len(), writes);
    }
}

#[test]
fn a_failed_preparation_degrades_but_holds_no_slot() {
    let mut world = World::new(2, json!({"paused": true}));
    world.request("n1", "Failed", "None");
    world.edit(json!({"rollout": {"paused": false}}));
    assert_eq!(world.roll(), ["n2"]);
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "failedToEnable": 1}));
    assert_eq!(world.summary(), "Degraded Stalled");
    let reasons: Vec<_> = world.log.iter().flat_map(|(_, write)| &write.events).map(|it| &it.reason[..]).collect();
    assert!(reasons.ends_with(&["NodesFailed", "Stalled"]), "{reasons:?}");
}

#[test]
fn ineligible_nodes_degrade_only_if_all_are_or_one_is_outdated() {
    let mut world = World::new(2, json!({"paused": true}));
    world.request("n1", "Ineligible", "None");
    world.edit(json!({"rollout": {"paused": false}}));
    world.roll();
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "ineligible": 1}));
    assert!(world.summary() == "Ready Available" && world.status()["attention"][0]["state"] == "Ineligible");

    world.upgrade("a = 1");
    world.flush();
    world.request("n1", "Ineligible", "None");
    world.request("n2", "Ineligible", "None");
    world.pass(2);
    assert_eq!(world.condition("Degraded"), "True IneligibleNodeOutdated");
    world.delete(Kind::Node, "n2");
    world.pass(2);
    assert_eq!(world.condition("Ready"), "False AllNodesIneligible");
}

#[test]
fn a_settled_or_steadily_failing_pool_writes_nothing() {
    let mut failing = World::new(2, json!({}));
    failing.fail("n1");
    for mut world in [World::enabled(2, json!({})), failing] {
        world.settle();
        let writes = world.log.len();
        world.put(Kind::Node, "n1", json!({"status": {"images": ["one more"]}}));
        world.pass(86_400);
        world.restart();
        world.pass(60);
        assert_eq!((world.flush(), world.log.len()), (None, writes));
    }
}

#[test]
fn the_status_is_small_and_worst_first() {
    let mut world = World::new(60, json!({"maxUnavailable": 19, "canary": 0}));
    for node in world.changing().split(' ') {
        world.fail(node);
    }
    world.settle();
    let states: Vec<_> = world.status()["attention"].as_array().unwrap().iter().map(|it| &it["state"]).collect();
    assert_eq!(states, [vec!["FailedToEnable"; 19], vec!["WaitingToEnable"]].concat());
    assert!(world.status().to_string().len() < 16 << 10);
}

#[test]
fn the_status_is_written_twice_a_second_at_most_and_ready_ends_at_once() {
    let mut world = World::enabled(1, json!({}));
    for tick in 0..600 {
        world.now += Duration::from_millis(50);
        let is_down = tick % 60 > 35 && tick % 3 > 0;
        world.set_ready("n1", if is_down { "False" } else { "True" });
        world.flush();
        assert!(!is_down || world.condition("Ready").starts_with("False"));
    }
    let is_status = |write: &sandbar_controller::engine::Write| {
        write.name == POOL && matches!(write.action, Action::PatchStatus(_))
    };
    let times: Vec<_> = world.log.iter().filter(|(_, write)| is_status(write)).map(|(time, _)| *time).collect();
    assert!(times.len() > 20 && times.windows(3).all(|three| three[0] + Duration::from_secs(1) <= three[2]));
}

#[test]
fn a_label_shows_within_a_quarter_second_however_busy_the_rollout_is() {
    let mut world = World::new(2, json!({"paused": true}));
    for tick in 1..600 {
        world.now += Duration::from_millis(50);
        world.set_ready("n1", if tick % 3 == 0 { "False" } else { "True" });
        let is_member = tick / 29 % 2 == 0;
        world.label("n2", json!({"sandbox": is_member.then_some("true")}));
        world.flush();
        assert!(tick % 29 < 5 || world.counts()["selected"] == 1 + i32::from(is_member), "at tick {tick}");
    }
}
