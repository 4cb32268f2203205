//! Hosts that lose their state file, their `/etc` or their disk space.

use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use sandbar_simulation::objects::extension;
use sandbar_simulation::{Fault, World};
use serde_json::json;

use crate::support::{CONFIG, NODE, edit_pool, enabled, pass, read, standing, status, world};

const STATE: &str = "/var/lib/sandbar/state.json";

fn stays_open(world: &mut World) {
    world.nodes.get_mut(NODE).unwrap().wake();
    world.settle(Duration::from_mins(2), |world| assert!(world.nodes[NODE].is_open(), "{:#}", status(world)));
}

#[test]
fn a_failed_grant_stays_failed_when_the_state_file_is_lost() {
    let (mut world, machine) = enabled("archive");
    machine.set_sandboxes(&["default/tenant"]);
    world.set_extension(extension("archive", "broken"));
    stays_open(&mut world);
    let (before, probes) = (status(&world), machine.probes());
    machine.root.remove(Path::new(STATE)).unwrap();
    stays_open(&mut world);
    let after = status(&world);
    assert_eq!([&after["configVersion"], &after["lastFailure"]], [&before["configVersion"], &before["lastFailure"]]);
    assert_eq!((standing(&world).as_str(), machine.probes()), ("Failed ProbeFailed", probes + 1));
}

#[test]
fn a_paused_pool_keeps_a_healthy_node_whose_state_file_is_lost_and_can_still_disable_it() {
    let (mut world, machine) = world("archive", &json!({}));
    let before = machine.snapshot();
    world.select(NODE, true);
    pass(&mut world, 1);
    edit_pool(&world, &json!({"rollout": {"paused": true}}));
    machine.root.remove(Path::new(STATE)).unwrap();
    stays_open(&mut world);
    assert_eq!(standing(&world), "Enabled AsExpected");

    edit_pool(&world, &json!({"rollout": {"paused": false}}));
    world.select(NODE, false);
    pass(&mut world, 1);
    assert_eq!((standing(&world).as_str(), machine.snapshot()), ("Disabled AsExpected", before));
}

#[test]
fn with_a_damaged_state_file_a_node_is_open_only_while_it_works() {
    let (mut world, machine) = enabled("archive");
    machine.write(STATE, "{");
    stays_open(&mut world);
    assert_eq!(standing(&world), "Failed StateUnreadable");
    machine.root.remove(Path::new("/var/lib/sandbar/payloads")).unwrap();
    pass(&mut world, 1);
    assert!(!world.nodes[NODE].is_open());

    machine.root.remove(Path::new(STATE)).unwrap();
    pass(&mut world, 2);
    assert!(world.nodes[NODE].is_open() && standing(&world) == "Enabled AsExpected", "{:#}", status(&world));
}

#[test]
fn handlers_that_each_boot_takes_come_back_in_a_paused_pool_and_are_no_fight() {
    let (mut world, machine) = world("archive", &json!({}));
    let original = read(&machine, CONFIG).unwrap();
    world.select(NODE, true);
    pass(&mut world, 1);
    edit_pool(&world, &json!({"rollout": {"paused": true}}));
    for _ in 0..5 {
        world.nodes.get_mut(NODE).unwrap().boot_with(CONFIG, &original);
        pass(&mut world, 1);
        assert!(world.nodes[NODE].is_open() && standing(&world) == "Enabled AsExpected", "{:#}", status(&world));
    }
}

#[test]
fn a_disable_goes_on_when_the_disk_has_room_again() {
    let (mut world, machine) = enabled("archive");
    machine.plan_fault(0, Fault::LastingError(Errno::ENOSPC as i32));
    world.select(NODE, false);
    pass(&mut world, 3);
    assert!(status(&world).to_string().contains("DiskFull"), "{:#}", status(&world));
    machine.heal();
    world.settle(Duration::from_mins(2), |_| ());
    assert_eq!(standing(&world), "Disabled AsExpected");
}

#[test]
fn only_system_extensions_that_a_sandbox_may_use_are_kept() {
    let (mut world, machine) = enabled("sysext");
    let payloads = || machine.root.names(Path::new("/var/lib/sandbar/payloads")).unwrap().len();
    machine.set_sandboxes(&["default/old"]);
    let mut third = extension("sysext", "two");
    third["handlers"][0]["config"] = "log_path = \"/third\"".into();
    for spec in [extension("sysext", "two"), third] {
        world.set_extension(spec);
        pass(&mut world, 2);
    }
    machine.set_sandboxes(&["default/old", "default/new"]);
    pass(&mut world, 1);
    assert_eq!(payloads(), 2);
    machine.set_sandboxes(&["default/new"]);
    pass(&mut world, 1);
    assert_eq!(payloads(), 1);
}
