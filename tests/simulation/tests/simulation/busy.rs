//! A node keeps its promises while it waits for something else.

use std::path::Path;

use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Machine, World};
use serde_json::json;

use crate::support::{CONFIG, NODE, enabled, pass, read, standing, status, world};

fn only_payload(machine: &Machine) -> String {
    let names = machine.root.names(Path::new("/var/lib/sandbar/payloads")).unwrap();
    format!("/var/lib/sandbar/payloads/{}/files", names[0])
}

#[test]
fn a_repair_ends_while_the_next_download_hangs() {
    let (mut world, machine) = enabled("archive");
    let shim = only_payload(&machine) + "/usr/bin/containerd-shim-runsc-v1";
    world.nodes.get_mut(NODE).unwrap().hang_downloads(Some("two.tar"));
    world.set_extension(extension("archive", "two"));
    pass(&mut world, 1);
    machine.root.remove(Path::new(&shim)).unwrap();
    pass(&mut world, 1);
    assert!(machine.can_run("runsc") && world.nodes[NODE].is_open());
    assert_eq!(status(&world)["next"]["state"], "Preparing");

    world.nodes.get_mut(NODE).unwrap().hang_downloads(None);
    pass(&mut world, 1);
    assert!(standing(&world) == "Enabled AsExpected" && status(&world)["next"].is_null());
}

#[test]
fn a_lost_handler_gets_its_restart_while_the_next_version_fails_to_download() {
    let (mut world, machine) = world("archive", &json!({}));
    let original = read(&machine, CONFIG).unwrap();
    world.select(NODE, true);
    pass(&mut world, 1);
    machine.root.remove(Path::new("/srv/two.tar")).unwrap();
    world.set_extension(extension("archive", "two"));
    pass(&mut world, 1);
    machine.write(CONFIG, original);
    machine.restart_runtime();
    pass(&mut world, 2);
    assert!(machine.can_run("runsc") && world.nodes[NODE].is_open(), "{:#}", status(&world));
    assert_eq!(standing(&world), "Failed DownloadFailed");
}

#[test]
fn a_pass_compares_part_of_a_large_payload_and_its_audit_the_rest() {
    let (mut world, machine) = world("archive", &json!({}));
    let (mut spec, archive) =
        (extension("archive", "one"), objects::tar((0..1500).map(|it| format!("many/{it}")), "x"));
    machine.write("/srv/many.tar", &archive);
    let source = json!({"url": "file:///srv/many.tar", "digest": objects::digest(&archive)});
    spec["install"]["archive"]["sources"].as_array_mut().unwrap().push(source);
    world.set_extension(spec);
    world.select(NODE, true);
    pass(&mut world, 1);

    let files = only_payload(&machine);
    let manifest = String::from_utf8(read(&machine, &format!("{files}/../manifest")).unwrap()).unwrap();
    let last = manifest.lines().rev().find(|line| line.starts_with("./many/")).unwrap().split(' ').next().unwrap();
    let last = format!("{files}/{last}");
    machine.root.remove(Path::new(&last)).unwrap();
    let is_repaired = |world: &mut World| {
        pass(world, 1);
        read(&machine, &last).is_some()
    };
    assert!(!is_repaired(&mut world));
    world.clock.pass(std::time::Duration::from_hours(6));
    assert!(is_repaired(&mut world) && world.nodes[NODE].is_open());
}
