//! Handlers that go, and the pods that use them.

use std::time::Duration;

use sandbar_simulation::Kind;
use sandbar_simulation::objects::{extension, poisoned};
use serde_json::json;

use crate::support::{NODE, edit_pool, enabled, pass, standing, status};

#[test]
fn a_pod_that_is_bound_and_has_no_sandbox_yet_is_waited_for_or_evicted() {
    let (mut world, machine) = enabled("archive");
    machine.set_pending_pods(&["default/late"]);
    world.select(NODE, false);
    pass(&mut world, 3);
    assert!(machine.can_run("runsc"));
    assert_eq!(status(&world)["next"]["blockedBy"], json!(["default/late"]));

    edit_pool(&world, &json!({"disruption": {"runningSandboxes": "Evict"}}));
    pass(&mut world, 2);
    assert_eq!(standing(&world), "Disabled AsExpected");
}

#[test]
fn a_node_that_waits_for_sandboxes_makes_no_pass_until_they_end() {
    let (mut world, machine) = enabled("archive");
    machine.set_sandboxes(&["default/tenant"]);
    world.select(NODE, false);
    pass(&mut world, 1);
    let passes = world.nodes[NODE].passes;
    world.settle(Duration::from_mins(4), |_| ());
    assert_eq!((world.nodes[NODE].passes, &status(&world)["next"]["state"]), (passes, &json!("Blocked")));

    machine.set_sandboxes(&[]);
    world.settle(Duration::from_mins(1), |_| ());
    assert_eq!(standing(&world), "Disabled AsExpected");
}

#[test]
fn a_handler_that_a_failed_version_dropped_is_probed_and_then_left_in_peace() {
    let (mut world, _) = enabled("archive");
    let mut renamed = poisoned(extension("archive", "one"));
    renamed["handlers"].as_array_mut().unwrap().remove(0);
    world.set_extension(renamed);
    pass(&mut world, 5);
    assert_eq!(standing(&world), "Failed RuntimeRestartFailed");
    assert_eq!(status(&world)["handlers"], json!([{"name": "runsc", "verified": "Sandbox", "guestKernel": "4.4.0"}]));

    let node = world.get(Kind::Node, NODE);
    pass(&mut world, 20);
    assert!(world.nodes[NODE].is_open() && world.get(Kind::Node, NODE) == node);
}
