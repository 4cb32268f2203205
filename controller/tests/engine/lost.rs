//! Someone deletes a SandboxNode.

use sandbar_controller::engine::Kind;
use serde_json::{Value, json};

use crate::world::{POOL, World};

/// Each way in which the controller may meet the loss: running, down meanwhile, or restarted before the report.
const RESTARTS: [(bool, bool); 4] = [(false, false), (true, false), (false, true), (true, true)];

/// Returns the status that the agent will work out from its state file.
fn lose(world: &mut World, node: &str, (was_down, restarts): (bool, bool)) -> Value {
    let mut status = world.get(Kind::SandboxNode, node)["status"].clone();
    status["acceptedGrant"] = world.grant(node).clone();
    status["configVersion"]["desired"] = world.spec(node)["desired"]["configVersion"].clone();
    status["observedGeneration"] = json!(0);
    world.delete(Kind::SandboxNode, node);
    for restart in [was_down, restarts] {
        if restart {
            world.restart();
        }
        world.pass(30);
    }
    status
}

fn report_again(world: &mut World, node: &str, status: &Value) {
    world.put(Kind::SandboxNode, node, json!({"status": status}));
    world.settle();
}

#[test]
fn a_failed_canary_keeps_the_version_from_the_next_node() {
    for (way, budget) in RESTARTS.into_iter().flat_map(|way| [(way, 1), (way, 2)]) {
        let mut world = World::enabled(2, json!({"maxUnavailable": budget}));
        world.upgrade("bad = 1");
        world.settle();
        world.fail("n1");
        world.settle();
        let desired = world.spec("n1")["desired"].clone();
        let status = lose(&mut world, "n1", way);
        assert!(world.grant("n2")["id"] == 1 && world.status()["attention"][0]["reason"] == "ReportLost", "{way:?}");
        report_again(&mut world, "n1", &status);
        assert!(world.grant("n2")["id"] == 1 && world.spec("n1")["desired"] == desired, "{way:?}");
        assert_eq!(world.condition("Stalled"), "True NodesFailed");
        world.annotate(Kind::Pool, POOL, "retry", Some("1"));
        assert_eq!(world.roll(), ["n1", "n2"]);
    }
}

#[test]
fn a_leaving_node_goes_on_leaving() {
    for way in RESTARTS {
        let mut world = World::enabled(1, json!({}));
        world.busy = true;
        world.delete_pool();
        world.settle();
        let status = lose(&mut world, "n1", way);
        assert_eq!(world.counts(), json!({"waitingToDisable": 1}), "{way:?}");
        report_again(&mut world, "n1", &status);
        assert!(world.spec("n1")["next"]["state"] == "Disabled" && world.having("withdraw") == "n1", "{way:?}");
        world.request("n1", "Prepared", "RuntimeRestart");
        assert_eq!(world.roll(), ["n1"]);
        assert!(world.get(Kind::Pool, POOL).is_null() && world.grant("n1")["id"] == 2);
    }
}

#[test]
fn a_settled_node_gets_back_what_it_had_also_in_a_paused_pool() {
    for way in RESTARTS {
        let mut world = World::enabled(1, json!({"paused": true}));
        world.upgrade("a = 1");
        world.settle();
        let before = world.spec("n1").clone();
        let status = lose(&mut world, "n1", way);
        report_again(&mut world, "n1", &status);
        assert_eq!((world.spec("n1"), world.summary()), (&before, "Available Progressing".into()), "{way:?}");
    }
}

#[test]
fn a_soaking_canary_soaks_on() {
    for way in RESTARTS {
        let mut world = World::new(2, json!({"soak": "10m"}));
        world.put(Kind::Node, "n1", json!({"metadata": {"annotations": {"sandbar.dev/owned": "{}"}}}));
        world.finish("n1");
        world.settle();
        let status = lose(&mut world, "n1", way);
        report_again(&mut world, "n1", &status);
        assert!(world.grant("n2").is_null(), "{way:?}");
        world.pass(600);
        assert_eq!(world.changing(), "n2");
    }
}

#[test]
fn a_dead_node_that_had_no_slot_gains_none() {
    for way in RESTARTS {
        let mut world = World::enabled(2, json!({}));
        world.put(Kind::Node, "n1", json!({"metadata": {"annotations": {"sandbar.dev/owned": "{}"}}}));
        world.set_ready("n1", "False");
        world.settle();
        lose(&mut world, "n1", way);
        world.upgrade("a = 1");
        world.flush();
        world.request("n2", "Prepared", "None");
        world.flush();
        assert_eq!(world.grant("n2")["id"], 2, "{way:?}");
    }
}
