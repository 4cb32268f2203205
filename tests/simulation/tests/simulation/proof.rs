//! Probes with no answer, proof that grows old, users' checks, and sandboxes that outlive their version.

use std::time::Duration;

use sandbar_simulation::objects::{NAME, extension};
use sandbar_simulation::{Fault, Kind, Obstacle, World};
use serde_json::{Value, json};

use crate::is;
use crate::support::{NODE, edit_pool, enabled, pass, standing, status, world};

fn pool(world: &World) -> Value {
    Value::clone(&world.get(Kind::Pool, NAME))
}

fn current(world: &World) -> String {
    status(world)["configVersion"]["current"].as_str().unwrap().to_owned()
}

fn stays_open(world: &mut World) {
    world.settle(Duration::from_mins(2), |world| assert!(world.nodes[NODE].is_open(), "{:#}", status(world)));
}

#[test]
fn no_pod_comes_before_the_kubelet_has_reconnected_to_a_restarted_runtime() {
    for milliseconds in [30, 110, 270, 950, 2700, 7200, 20_000] {
        let (mut world, machine) = world("archive", &json!({}));
        machine.become_slow(Duration::from_millis(milliseconds));
        for (is_selected, end) in [(true, "Enabled AsExpected"), (false, "Disabled AsExpected")] {
            world.select(NODE, is_selected);
            pass(&mut world, 2);
            assert_eq!((standing(&world).as_str(), machine.early_pods()), (end, 0), "down for {milliseconds} ms");
        }
    }
}

#[test]
fn a_sandbox_keeps_its_version_and_the_node_stays_open_through_upgrades_and_rollbacks() {
    let (mut world, machine) = enabled("archive");
    machine.set_sandboxes(&["default/old"]);
    let first = current(&world);
    let mut third = extension("archive", "two");
    third["handlers"][0]["config"] = "log_path = \"/third\"".into();
    for spec in [extension("archive", "broken"), extension("archive", "two"), third] {
        world.set_extension(spec);
        stays_open(&mut world);
        world.nodes.get_mut(NODE).unwrap().kill(Fault::Crash);
        machine.restart_runtime();
        stays_open(&mut world);
    }
    machine.set_sandboxes(&["default/old", "default/new"]);
    assert_eq!(machine.start_containers(), [first.clone(), current(&world)]);

    machine.set_sandboxes(&["default/new"]);
    pass(&mut world, 1);
    assert!(machine.snapshot().keys().all(|path| !path.contains(&first)));
}

#[test]
fn a_probe_with_no_answer_passes_and_blames_nothing_and_is_tried_again() {
    for (obstacle, named) in [(Obstacle::Quota, "exceeded quota"), (Obstacle::SlowNetwork, "an ordinary pod")] {
        let (mut world, machine) = enabled("archive");
        let (first, verified) = (current(&world), pool(&world)["status"]["lastVerified"].clone());
        machine.set_obstacle(Some(obstacle));
        for release in ["broken", "two"] {
            world.set_extension(extension("archive", release));
            stays_open(&mut world);
            let pool = pool(&world);
            assert!(!is(&pool, "Ready") && pool["status"]["conditions"].to_string().contains(named), "{pool:#}");
            assert_eq!((&current(&world), &pool["status"]["lastVerified"]), (&first, &verified));
            assert!(status(&world)["lastFailure"].is_null());
        }
        machine.set_obstacle(None);
        stays_open(&mut world);
        assert!(is(&pool(&world), "Ready") && current(&world) != first, "{:#}", status(&world));
    }
}

#[test]
fn nothing_restarts_for_a_probe_that_would_be_refused() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.set_obstacle(Some(Obstacle::Quota));
    let starts = machine.starts();
    world.select(NODE, true);
    pass(&mut world, 5);
    assert!(machine.starts() == starts && !world.nodes[NODE].is_open());
}

#[test]
fn a_full_node_is_no_canary_and_takes_what_another_has_proven() {
    let (mut world, machine) = enabled("archive");
    world.add_node("other", "1.7.27");
    world.select("other", true);
    pass(&mut world, 1);
    let first = current(&world);
    machine.set_obstacle(Some(Obstacle::Full));
    world.set_extension(extension("archive", "broken"));
    pass(&mut world, 3);
    assert!(current(&world) == first && machine.can_run("runsc") && !is(&pool(&world), "Ready"));

    world.set_extension(extension("archive", "two"));
    pass(&mut world, 3);
    assert!(current(&world) != first && world.nodes[NODE].is_open(), "{:#}", status(&world));
    assert_eq!(pool(&world)["status"]["nodes"]["unproven"], 1);
    machine.set_obstacle(None);
    pass(&mut world, 2);
    assert_eq!(pool(&world)["status"]["nodes"]["unproven"], 0);
}

#[test]
fn a_routine_probe_writes_nothing_and_one_that_keeps_failing_closes_the_node_until_it_passes() {
    let (mut world, machine) = enabled("archive");
    edit_pool(&world, &json!({"verification": {"interval": "10m"}}));
    pass(&mut world, 1);
    let (writes, probes) = (world.store().writes(), machine.probes());
    (0..10).for_each(|_| world.settle(Duration::from_mins(16), |_| ()));
    assert!(machine.probes() >= probes + 10 && world.store().writes() == writes);

    machine.set_obstacle(Some(Obstacle::DeadSandboxes));
    world.settle(Duration::from_mins(16), |_| ());
    assert!(!world.nodes[NODE].is_open() && is(&pool(&world), "Degraded"), "{:#}", status(&world));
    machine.set_obstacle(None);
    world.settle(Duration::from_mins(16), |_| ());
    assert!(world.nodes[NODE].is_open() && is(&pool(&world), "Ready"), "{:#}", status(&world));
}

#[test]
fn a_request_is_answered_by_a_probe() {
    let (mut world, machine) = enabled("archive");
    edit_pool(&world, &json!({"verification": {"interval": "0s"}}));
    world.settle(Duration::from_hours(48), |_| ());
    let probes = machine.probes();
    for (token, obstacle, expected) in
        [("1", None, "Enabled AsExpected"), ("2", Some(Obstacle::DeadSandboxes), "Failed ProbeFailed")]
    {
        machine.set_obstacle(obstacle);
        world.store().patch(Kind::Pool, NAME, &json!({"metadata": {"annotations": {"sandbar.dev/verify": token}}}));
        pass(&mut world, 1);
        assert_eq!(status(&world)["verifiedRequest"], world.get(Kind::SandboxNode, NODE)["spec"]["verify"]);
        assert_eq!((standing(&world).as_str(), machine.probes()), (expected, probes + 1));
    }
}

#[test]
fn a_check_gates_a_new_version_and_later_only_reports() {
    let (mut world, machine) = enabled("archive");
    let check = |command| json!({"verification": {"checks": [{"name": "egress", "image": "x", "command": [command]}]}});
    let first = current(&world);
    edit_pool(&world, &check("false"));
    world.set_extension(extension("archive", "two"));
    stays_open(&mut world);
    let failure = &status(&world)["lastFailure"];
    assert_eq!([&failure["reason"], &failure["logTail"]], ["CheckFailed", "no route to host"]);
    assert_eq!(current(&world), first);

    edit_pool(&world, &check("true"));
    stays_open(&mut world);
    assert!(is(&pool(&world), "Ready") && current(&world) != first, "{:#}", status(&world));

    machine.set_obstacle(Some(Obstacle::FailingChecks));
    world.clock.pass(Duration::from_hours(10));
    stays_open(&mut world);
    assert_eq!(standing(&world), "Failed CheckFailed");
    machine.set_obstacle(None);
    world.settle(Duration::from_mins(20), |_| ());
    assert_eq!(standing(&world), "Enabled AsExpected");
}

#[test]
fn a_restart_after_which_only_sandboxes_start_is_undone() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.set_obstacle(Some(Obstacle::DeadOrdinaryPods));
    world.select(NODE, true);
    pass(&mut world, 2);
    assert_eq!(standing(&world), "Failed RuntimeRestartFailed");
    assert_eq!(machine.served(), Some(["runc".to_owned()].into()));
}
