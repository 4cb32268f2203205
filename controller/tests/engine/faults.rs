//! Stale caches, lost replies, broken lists and unreadable objects.

use sandbar_controller::engine::{Change, Kind, Outcome, Write};
use serde_json::json;

use crate::world::{POOL, World};

/// Three prepared nodes, and a grant to the second that is on its way.
fn granting() -> (World, Write) {
    let mut world = World::new(3, json!({"paused": true, "canary": 0}));
    world.request("n1", "Preparing", "None");
    world.edit(json!({"rollout": {"paused": false}}));
    let (mut grants, others): (Vec<_>, _) =
        world.core.step(world.now).writes.into_iter().partition(|write| write.granted_by.is_some());
    for write in others {
        let outcome = world.store(&write);
        world.core.written(&write, outcome, world.now);
    }
    world.request("n1", "Prepared", "RuntimeRestart");
    assert!(grants.len() == 1 && grants[0].name == "n2");
    (world, grants.remove(0))
}

#[test]
fn a_grant_that_the_watch_has_not_shown_keeps_its_slot() {
    for outcome in [Outcome::Stored, Outcome::Unknown(String::new())] {
        let (mut world, grant) = granting();
        world.lagging.insert(Kind::SandboxNode);
        world.store(&grant);
        world.core.written(&grant, outcome, world.now);
        world.pass(600);
        assert_eq!(world.changing(), "n2");
        world.catch_up();
        assert_eq!(world.roll(), ["n2", "n1", "n3"]);
    }
}

#[test]
fn a_grant_with_no_reply_is_shut_out_before_its_slot_is_given_away() {
    let (mut world, grant) = granting();
    world.core.written(&grant, Outcome::Unknown(String::new()), world.now);
    world.flush();
    assert_eq!(world.changing(), "");
    world.pass(2);
    assert_eq!((world.store(&grant), world.changing()), (Outcome::Conflict, "n1".to_owned()));
}

#[test]
fn a_refused_grant_is_reported_and_stops_no_other() {
    let (mut world, grant) = granting();
    world.now += std::time::Duration::from_secs(1);
    world.core.written(&grant, Outcome::Refused("a policy says no".into()), world.now);
    world.flush();
    assert_eq!((world.changing(), world.condition("Degraded")), ("n1".into(), "True WriteRefused".into()));
    assert_eq!(world.roll(), ["n1", "n2", "n3"]);
}

#[test]
fn a_restart_finds_the_slots_that_are_taken() {
    let (mut world, grant) = granting();
    world.store(&grant);
    world.restart();
    assert_eq!(world.roll(), ["n2", "n1", "n3"]);
}

#[test]
fn grant_ids_grow_though_the_object_is_made_again() {
    let mut world = World::enabled(1, json!({}));
    world.delete(Kind::SandboxNode, "n1");
    world.roll();
    world.upgrade("a = 1");
    world.settle();
    assert_eq!(world.grant("n1")["id"], 2);
}

#[test]
fn an_incomplete_list_is_not_absence() {
    for kind in Kind::ALL {
        let mut world = World::enabled(2, json!({}));
        let writes = world.log.len();
        for change in [Change::Listing, Change::Lost("410".into()), Change::Listed, Change::Listing] {
            world.tell(kind, change);
            world.pass(3600);
            assert!(!world.core.is_synced());
        }
        world.relist(kind);
        world.pass(2);
        assert_eq!((world.core.is_synced(), world.log.len()), (true, writes));
    }
}

#[test]
fn a_complete_list_shows_what_went_meanwhile() {
    let mut world = World::enabled(2, json!({}));
    world.lagging.insert(Kind::Node);
    world.delete(Kind::Node, "n1");
    world.lagging.clear();
    world.relist(Kind::Node);
    world.pass(2);
    assert_eq!(world.counts(), json!({"selected": 1, "enabled": 1}));
}

#[test]
fn an_unreadable_node_keeps_its_slot_and_stops_nothing() {
    let mut world = World::new(3, json!({"maxUnavailable": 2, "canary": 0}));
    world.put(Kind::SandboxNode, "n1", json!({"status": {"phase": "Future"}}));
    world.restart();
    world.settle();
    assert_eq!(world.changing(), "n1 n2");
    assert_eq!(world.status()["attention"][0]["reason"], "Unreadable");
    world.finish("n2");
    world.settle();
    assert_eq!(world.changing(), "n1 n3");
}

#[test]
fn an_unreadable_pool_keeps_its_nodes_and_is_not_ready() {
    let mut world = World::enabled(1, json!({}));
    let before = world.spec("n1").clone();
    world.edit(json!({"disruption": {"reboot": "Future"}}));
    world.add_pool("other", "sandbox");
    world.add_node("n2", json!({}));
    assert_eq!(world.roll(), ["n2"]);
    assert_eq!((world.spec("n1"), world.condition("Ready")), (&before, "False Unreadable".into()));
    world.edit(json!({"disruption": null}));
    world.settle();
    assert_eq!(world.spec("n1")["pool"], POOL);
    assert_eq!(world.counts(), json!({"selected": 2, "enabled": 1, "conflicted": 1}));
}

#[test]
fn an_unreadable_report_frees_no_slot_and_takes_none_that_was_free() {
    let mut world = World::new(3, json!({"canary": 0}));
    world.finish("n1");
    world.settle();
    for node in ["n1", "n2"] {
        let status = json!({"phase": "Future", "finished": {"grant": 1, "at": world.now}});
        world.put(Kind::SandboxNode, node, json!({"status": status}));
    }
    world.settle();
    assert_eq!(world.changing(), "");
    world.finish("n2");
    world.settle();
    assert_eq!(world.changing(), "n3");
}

#[test]
fn a_rollout_slows_down_for_an_api_server_that_is_behind_and_no_longer() {
    let mut world = World::new(0, json!({}));
    (1..=1500).for_each(|n| world.add_node(&format!("n{n}"), json!({})));
    // How many writes go out at once after so many rounds of answers that take so long.
    let mut at_once = |rounds: usize, millis: u64| {
        let round = |_| {
            let writes = world.core.step(world.now).writes;
            world.now += std::time::Duration::from_millis(millis);
            for write in &writes {
                let outcome = world.store(write);
                world.core.written(write, outcome, world.now);
            }
            writes.iter().filter(|write| write.kind == Kind::SandboxNode).count()
        };
        (0..rounds).map(round).collect::<Vec<_>>().pop()
    };
    assert_eq!(at_once(3, 200), Some(8), "a distant API server is not a busy one");
    assert_eq!(at_once(3, 400), Some(1));
    assert_eq!(at_once(60, 210), Some(8));
    assert_eq!(at_once(200, 350), Some(8), "a new webhook has made every write slower for good");
}

#[test]
fn a_write_that_keeps_failing_is_reported_as_such_and_stops_no_other() {
    for paused in [false, true] {
        let mut world = World::enabled(2, json!({"paused": true}));
        world.upgrade("a = 1");
        world.settle();
        world.failing = Some("n1");
        // Either its grant fails, or a plain change of its spec.
        world.edit(if paused { json!({"startupTaints": ["new"]}) } else { json!({"rollout": {"paused": false}}) });
        world.settle();
        world.pass(120);
        assert_eq!(world.roll().len(), usize::from(!paused));
        world.pass(3600);
        assert_eq!(world.condition("Degraded"), "True WriteRefused");
        assert!(world.message("Degraded").contains("HTTP 500") && world.counts()["unknown"].is_null());
        world.failing = None;
        world.edit(json!({"rollout": {"paused": false}}));
        world.pass(60);
        world.roll();
        assert_eq!(world.summary(), "Ready Available");
    }
}

#[test]
fn a_status_that_cannot_be_written_leaves_one_event() {
    let mut world = World::enabled(1, json!({}));
    world.failing = Some(POOL);
    world.set_ready("n1", "False");
    world.pass(600);
    assert_eq!(world.events("WriteRefused").len(), 1);
}

#[test]
fn a_pool_that_is_too_large_is_refused_unless_its_nodes_have_it_already() {
    let mut world = World::enabled(1, json!({}));
    let before = world.spec("n1").clone();
    world.upgrade(&format!("a = '{}'", "x".repeat(600_000)));
    world.settle();
    assert_eq!((world.condition("Ready"), world.spec("n1")), ("False PoolTooLarge".into(), &before));
    assert!(world.message("Ready").contains("512 KiB"));

    // As an earlier release left it.
    let mut extension = before["desired"]["extensions"][0].clone();
    extension["handlers"][0]["config"] = world.get(Kind::Extension, "gvisor")["spec"]["handlers"][0]["config"].clone();
    let large =
        json!({"state": "Enabled", "configVersion": world.status()["configVersion"], "extensions": [extension]});
    world.put(Kind::Pool, POOL, json!({"status": {"lastVerified": large}}));
    world.put(Kind::SandboxNode, "n1", json!({"spec": {"desired": large}}));
    world.finish("n1");
    world.restart();
    world.settle();
    assert_eq!(world.summary(), "Ready Available");
    world.upgrade("a = 1");
    assert_eq!(world.roll(), ["n1"]);
}
