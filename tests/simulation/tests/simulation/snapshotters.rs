//! A snapshotter is part of the change.

use std::path::Path;

use sandbar_runtime_config::snapshotter_socket;
use sandbar_simulation::objects::{extension, offer_nydus, with_nydus};
use serde_json::json;

use crate::support::{CONFIG, NODE, enabled, pass, read, standing, status, world};

const UNIT: &str = "sandbar-snapshotter-nydus.service";

#[test]
fn it_is_repaired_without_a_restart_and_outlasts_the_sandboxes_that_use_it() {
    let (mut world, machine) = enabled("archive");
    let (config, socket) = (read(&machine, CONFIG), snapshotter_socket("nydus"));
    offer_nydus(&machine);
    world.set_extension(with_nydus(extension("archive", "one"), ""));
    pass(&mut world, 1);
    assert!(status(&world)["nodeWideSettings"][0].as_str().unwrap().ends_with("disable_snapshot_annotations = false"));
    let starts = machine.starts();
    machine.set_sandboxes(&["default/tenant"]);
    for harm in
        [&|| assert!(machine.stop_snapshotter(UNIT)), &|| machine.write(&format!("/etc/systemd/system/{UNIT}"), "")]
            as [&dyn Fn(); 2]
    {
        harm();
        pass(&mut world, 1);
        assert!(machine.is_listening(&socket) && world.nodes[NODE].is_open());
        assert_eq!((standing(&world), machine.starts()), ("Enabled AsExpected".into(), starts));
    }

    world.set_extension(extension("archive", "one"));
    pass(&mut world, 1);
    assert_eq!(status(&world)["next"]["blockedBy"], json!(["default/tenant"]));
    assert!(machine.is_listening(&socket) && !world.nodes[NODE].is_open());
    machine.set_sandboxes(&[]);
    pass(&mut world, 1);
    assert!(!machine.is_listening(&socket) && world.nodes[NODE].is_open());
    assert_eq!((read(&machine, CONFIG), status(&world).get("nodeWideSettings")), (config, None));
    assert!(machine.root.is_dir(Path::new("/var/lib/nydus")));
}

#[test]
fn what_it_lacks_or_would_overwrite_is_found_before_the_grant() {
    for (snapshotter, files, said) in [
        (
            json!({"type": "Erofs"}),
            &["/sys/module/erofs/x"][..],
            "erofs needs containerd 2.1 or later, and the node has 1.7.27",
        ),
        (json!({"type": "Blockfile"}), &["/dev/loop-control"], "the node has no mkfs.ext4; install e2fsprogs"),
        (json!({"type": "Nydus"}), &["/var/lib/images/mine"], "/var/lib/images holds files that are not Nydus's"),
        (json!({"type": "Nydus"}), &[], "there is no program containerd-nydus-grpc"),
        (json!({"type": "Nydus", "program": "a b;%n"}), &[], "has characters that a unit cannot run"),
        (json!({"type": "Devmapper", "device": "/dev/vdb"}), &["/sys/module/dm_thin_pool/x"], "/dev/vdb does not open"),
    ] {
        let (mut world, machine) = world("archive", &json!({}));
        for path in files {
            machine.write(path, "");
        }
        let (mut spec, starts) = (extension("archive", "one"), machine.starts());
        spec["snapshotters"] = json!([snapshotter]);
        (spec["snapshotters"][0]["name"], spec["handlers"][0]["snapshotter"]) = ("images".into(), "images".into());
        world.set_extension(spec);
        world.select(NODE, true);
        pass(&mut world, 1);
        assert!(status(&world)["next"]["message"].as_str().unwrap().contains(said), "{}", status(&world)["next"]);
        assert!(status(&world)["acceptedGrant"].is_null() && machine.starts() == starts);
    }
}

#[test]
fn ubuntus_mkfs_erofs_is_too_old() {
    let (mut world, _) = world("archive", &json!({}));
    world.delete_node(NODE);
    world.add_node(NODE, "2.1.4");
    world.nodes[NODE].machine.write("/sys/module/erofs/x", "");
    world.nodes[NODE]
        .machine
        .write("/usr/bin/mkfs.erofs", "mkfs.erofs (erofs-utils) 1.7.1\navailable compressors: lz4\n");
    let mut spec = extension("archive", "one");
    (spec["snapshotters"], spec["handlers"][0]["snapshotter"]) =
        (json!([{"name": "erofs", "type": "Erofs"}]), "erofs".into());
    world.set_extension(spec);
    world.select(NODE, true);
    pass(&mut world, 1);
    assert!(status(&world)["next"]["message"].as_str().unwrap().contains("is 1.7.1, and containerd needs 1.8.2"));
}
