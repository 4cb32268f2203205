//! Hosts that are slow, fragile or rebooted by others.

use std::path::Path;
use std::time::Duration;

use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Kind, Machine, World};
use serde_json::json;

use crate::is;
use crate::support::{CONFIG, NODE, pass, read, standing, world};

fn assert_rolled_back(world: &World, machine: &Machine, reason: &str) {
    assert_eq!(standing(world), format!("Failed {reason}"));
    assert_eq!(machine.served(), Some(["runc".to_owned()].into()));
    assert!(!machine.guard_is_armed() && !world.nodes[NODE].is_open());
}

#[test]
fn a_runtime_that_dies_of_the_probe_is_rolled_back() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.die_of_probes();
    world.select(NODE, true);
    pass(&mut world, 5);
    assert_rolled_back(&world, &machine, "RuntimeRestartFailed");
}

#[test]
fn a_runtime_that_starts_more_slowly_than_the_guard_allows_is_let_start_in_the_end() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.become_slow(Duration::from_mins(3));
    world.select(NODE, true);
    pass(&mut world, 40);
    assert_rolled_back(&world, &machine, "RuntimeRestartFailed");
}

#[test]
fn a_unit_that_is_still_starting_while_its_cri_answers_is_waited_for() {
    let (mut world, machine) = world("archive", &json!({}));
    let starts = machine.starts();
    machine.activate_slowly(Duration::from_mins(3));
    world.select(NODE, true);
    pass(&mut world, 10);
    assert_eq!((standing(&world), machine.starts()), ("Enabled AsExpected".to_owned(), starts + 1));
}

#[test]
fn a_kill_mode_that_changes_with_no_restart_changes_the_cost() {
    let (mut world, machine) = world("archive", &json!({}));
    world.store().patch(Kind::Pool, objects::NAME, &json!({"spec": {"rollout": {"paused": true}}}));
    world.select(NODE, true);
    for (mode, cost) in [("process", "RuntimeRestart"), ("control-group", "Drain")] {
        machine.set_kill_mode(mode);
        world.nodes.get_mut(NODE).unwrap().wake();
        pass(&mut world, 1);
        assert_eq!(world.get(Kind::SandboxNode, NODE)["status"]["next"]["disruption"], cost);
    }
}

#[test]
fn a_restart_waits_for_someone_elses_edit_unless_it_changes_nothing_or_the_node_is_new() {
    for (line, taints, is_blocked) in [
        ("oom_score = 1", json!([]), true),
        ("# A note.", json!([]), false),
        ("oom_score = 1", json!([{"key": "new", "effect": "NoSchedule"}]), false),
    ] {
        let (mut world, machine) = world("archive", &json!({}));
        world.store().patch(Kind::Pool, objects::NAME, &json!({"spec": {"startupTaints": ["new"]}}));
        world.store().patch(Kind::Node, NODE, &json!({"spec": {"taints": taints}}));
        pass(&mut world, 1);
        machine.write(CONFIG, [format!("{line}\n").into_bytes(), read(&machine, CONFIG).unwrap()].concat());
        world.select(NODE, true);
        pass(&mut world, 1);
        let report = world.get(Kind::SandboxNode, NODE);
        assert_eq!(report["status"]["next"]["reason"] == "PendingRuntimeEdit", is_blocked, "{report}");
        if is_blocked {
            assert!(report["spec"]["desired"].is_null());
            machine.restart_runtime();
            pass(&mut world, 1);
        }
        assert_eq!(standing(&world), "Enabled AsExpected");
    }
}

#[test]
fn manual_reboots_end_in_a_failure_or_a_finish_however_late_they_come() {
    let (mut world, machine) = world("rpmOstree", &json!({"reboot": "Manual"}));
    let reboot_days_later = |world: &mut World| {
        pass(world, 1);
        assert!(read(&machine, "/run/reboot-required").is_some());
        world.clock.pass(Duration::from_hours(48));
        machine.begin_shutdown();
        world.nodes.get_mut(NODE).unwrap().wake();
    };
    machine.lose_deployments(true);
    world.select(NODE, true);
    reboot_days_later(&mut world);
    pass(&mut world, 2);
    assert_rolled_back(&world, &machine, "DeploymentLost");
    assert_eq!(read(&machine, "/run/reboot-required"), None);

    machine.lose_deployments(false);
    world.store().patch(Kind::Node, NODE, &json!({"metadata": {"annotations": {"sandbar.dev/retry": "1"}}}));
    for release in ["one", "two"] {
        world.set_extension(extension("rpmOstree", release));
        reboot_days_later(&mut world);
        world.settle(Duration::from_mins(2), |world| {
            let report = world.get(Kind::SandboxNode, NODE);
            let (status, grant) = (&report["status"], &report["spec"]["desired"]["grant"]["id"]);
            // The controller takes an old grant that is neither released nor finished for an overdue one.
            assert!(release == "one" || status["releasedGrant"] == *grant || status["finished"]["grant"] == *grant);
        });
        assert!(is(&world.get(Kind::Pool, objects::NAME), "Ready"), "{}", world.get(Kind::SandboxNode, NODE));
    }
}

#[test]
fn a_config_that_is_not_utf_8_is_refused_before_any_grant() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.write(CONFIG, [b"# caf\xe9\n".to_vec(), read(&machine, CONFIG).unwrap()].concat());
    world.select(NODE, true);
    pass(&mut world, 1);
    assert_eq!(standing(&world), "Failed RuntimeConfigUnsafe");
    assert!(world.get(Kind::SandboxNode, NODE)["spec"]["desired"].is_null());
}

#[test]
fn a_node_whose_config_cannot_be_read_is_open_only_while_it_has_its_shim() {
    let (mut world, machine) = world("archive", &json!({}));
    world.select(NODE, true);
    pass(&mut world, 1);
    // The guard would be needed for a config that does not load, so this one only clashes.
    let clash = "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runsc]\nruntime_type = \"other\"\n";
    machine.write(CONFIG, format!("version = 2\n{clash}"));
    pass(&mut world, 1);
    assert!(standing(&world) == "Failed HandlerConflict" && world.nodes[NODE].is_open());
    machine.root.remove(Path::new("/var/lib/sandbar/versions")).unwrap();
    pass(&mut world, 1);
    assert!(!world.nodes[NODE].is_open());
}

#[test]
fn a_systemd_that_never_answers_is_no_excuse_for_ever() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.lose_bus();
    world.select(NODE, true);
    pass(&mut world, 3);
    assert_eq!(standing(&world), "Enabling AsExpected");
    pass(&mut world, 6);
    assert_rolled_back(&world, &machine, "HostWriteFailed");
}

#[test]
fn an_install_directory_with_others_files_is_refused_and_left_alone() {
    for theirs in
        ["/usr/local/bin/tool", "/usr/local/versions/1.0/tool", "/usr/local/payloads/tool", "/usr/local/current/tool"]
    {
        let (mut world, machine) = world("archive", &json!({}));
        machine.write(theirs, "theirs");
        let (before, node) = (machine.snapshot(), world.nodes.get_mut(NODE).unwrap());
        node.settings.install_dir = "/usr/local".into();
        node.kill(sandbar_simulation::Fault::Crash);
        world.select(NODE, true);
        pass(&mut world, 1);
        assert_eq!(standing(&world), "Failed InstallDirInUse");
        world.select(NODE, false);
        pass(&mut world, 1);
        assert_eq!((standing(&world), machine.snapshot()), ("Disabled AsExpected".to_owned(), before));
    }
}

#[test]
fn a_corrected_url_brings_a_program_that_had_the_wrong_name() {
    let (mut world, machine) = world("archive", &json!({}));
    let with_shim_at = |path: &str| {
        let source = |path: &str, content: &str| {
            machine.write(path, content);
            json!({"url": format!("file://{path}"), "digest": objects::digest(content.as_bytes())})
        };
        let sources = [source("/srv/runsc", "#!runsc"), source(path, "#!shim")];
        json!({"runtime": "GVisor", "install": {"archive": {"sources": sources}}, "handlers": [{"name": "runsc"}]})
    };
    world.set_extension(with_shim_at("/srv/download"));
    world.select(NODE, true);
    pass(&mut world, 1);
    assert_eq!(standing(&world), "Failed ShimNotFound");
    world.set_extension(with_shim_at("/srv/containerd-shim-runsc-v1"));
    pass(&mut world, 1);
    assert_eq!(standing(&world), "Enabled AsExpected");
}
