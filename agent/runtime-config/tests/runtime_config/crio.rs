//! CRI-O.

use sandbar_runtime_config::{Flavor, Handler};

use crate::host::{Host, SELINUX, kata, runsc, wasm};

const MAIN: &str = "/etc/crio/crio.conf";
const OURS: &str = "/etc/crio/crio.conf.d/99-sandbar-handlers.conf";
const SITE: &str = "/etc/crio/crio.conf.d/10-site";
const KATA: &str =
    "[crio.runtime.runtimes.kata]\nruntime_type = 'vm'\nruntime_path = '/usr/bin/containerd-shim-kata-v2'\n";

fn crio(version: &'static str) -> Host {
    let crun = "[crio.runtime]\ndefault_runtime = 'crun'\n[crio.runtime.runtimes.crun]\nruntime_root = '/run/crun'\n";
    Host::new(Flavor::CriO, MAIN, version).with("/etc/crio/crio.conf.d/00-base", crun)
}

#[test]
fn one_drop_in_is_added() {
    crio("1.33.2").round_trip(&[OURS]);
    crio("1.33.2").with(MAIN, "\u{feff}[crio]\r\nlog_dir = '/srv/log'").round_trip(&[OURS]);
    Host::new(Flavor::CriO, MAIN, "1.33.2").round_trip(&[OURS]);
    crio("1.33.2").having(&[kata(), wasm()]).having(&[kata()]).assert_same(&crio("1.33.2").having(&[kata()]));
}

#[test]
fn the_drop_in_directory_can_be_elsewhere() {
    let mut host = crio("1.33.2");
    host.runtime.drop_in_dir = Some("/srv/crio".into());
    host.round_trip(&["/srv/crio/99-sandbar-handlers.conf"]);
}

#[test]
fn every_file_in_the_tree_counts() {
    for path in [MAIN, "/etc/crio/crio.conf.d/old.conf.bak", "/etc/crio/crio.conf.d/attic/.kata"] {
        crio("1.33.2").with(path, KATA).assert_conflict(path);
        crio("1.33.2").with(path, "[crio").assert_unsafe(&[path, "line 1", "CRI-O would not start"]);
    }
}

#[test]
fn our_drop_in_sorts_after_the_one_that_our_package_ships() {
    let last = "/etc/crio/crio.conf.d/zz-sandbar-handlers.conf";
    for (shipped, ours) in [("/etc/crio/crio.conf.d/50-kata", OURS), ("/etc/crio/crio.conf.d/kata.conf", last)] {
        let mut host = crio("1.33.2").with(shipped, KATA);
        host.shipped.push(shipped.into());
        host.round_trip(&[ours]);
    }
}

#[test]
fn a_handler_that_crio_would_drop_is_refused() {
    let refuses = |handler, cause| crio("1.36.1").assert_refuses(&[handler], "RuntimeUnsupported", &[cause]);
    refuses(runsc(), "before 1.37");
    refuses(Handler { shim: "/opt/sandbar/handlers/shim".into(), ..wasm() }, "containerd-shim-NAME");
    refuses(Handler { snapshotter: Some("devmapper".into()), ..kata() }, "snapshotter");
    assert!(crio("1.37.0").having(&[runsc()]).text(OURS).contains("runtimes.runsc]"));
}

#[test]
fn gvisor_is_refused_under_selinux() {
    let (host, set) = (crio("1.37.0").with(SELINUX, "1"), |value| format!("[crio.runtime]\nselinux = {value}\n"));
    host.assert_refuses(&[runsc()], "ConfigUnsafe", &[MAIN, "set selinux to false"]);
    host.clone().with(SITE, set(true)).assert_refuses(&[runsc()], "ConfigUnsafe", &[SITE, "line 2", "SELinux"]);
    host.round_trip(&[OURS]);
    host.with(SITE, set(false)).having(&[runsc()]);
    crio("1.37.0").with(SITE, set(true)).having(&[runsc()]);
}

#[test]
fn annotations_of_crios_own_are_allowed_if_it_knows_them() {
    let with = |name: &str| [Handler { pod_annotations: vec![name.into()], ..kata() }];
    for (version, name) in [("1.30.0", "cpu-quota.crio.io"), ("1.35.0", "devices.crio.io"), ("1.40.0", "new.crio.io")] {
        assert!(crio(version).having(&with(name)).text(OURS).contains(&format!("allowed_annotations = [\"{name}\"]")));
    }
    for (name, cause) in [("devices.crio.io", "from 1.35"), ("io.kubernetes.cri-o.Device", "would drop the handler")] {
        crio("1.34.2").assert_refuses(&with(name), "RuntimeUnsupported", &[name, cause]);
    }
}

#[test]
fn kata_gets_storage_whose_mounts_reach_its_shims() {
    const STORAGE: &str = "/etc/crio/crio.conf.d/99-sandbar-storage.conf";
    let host =
        crio("1.37.0").with("/srv/overlay/l", "").with(SITE, "[crio]\nroot = '/srv'\nstorage_option = ['a=b']\n");
    let enabled = host.round_trip(&[OURS, STORAGE]);
    assert!(enabled.text(STORAGE).ends_with("storage_option = [\"a=b\", \"overlay.skip_mount_home=true\"]\n"));
    assert_eq!(host.plan(&[kata()]).unwrap().shared_mount, Some("/srv/overlay".into()));
    enabled.having(&[runsc()]).assert_same(&host.having(&[runsc()]));

    host.clone().edited(SITE, |text| text.replace("a=b", "overlay.skip_mount_home=true")).round_trip(&[OURS]);
    host.with("/etc/containers/storage.conf", "[storage.options.overlay]\nskip_mount_home = 'true'")
        .round_trip(&[OURS]);
}

#[test]
fn the_cgroup_driver_is_systemd_unless_set() {
    assert!(crio("1.33.2").plan(&[]).unwrap().systemd_cgroup);
    assert!(!crio("1.33.2").with(SITE, "crio.runtime.cgroup_manager = 'cgroupfs'").plan(&[]).unwrap().systemd_cgroup);
}

#[test]
fn a_handler_that_was_made_the_default_is_not_removed() {
    let enabled = crio("1.33.2").having(&[kata()]).with(SITE, "[crio.runtime]\ndefault_runtime = 'kata'\n");
    enabled.assert_refuses(&[], "ConfigUnsafe", &[SITE, "default_runtime"]);
}

#[test]
fn a_garbled_drop_in_or_a_backup_of_it_is_cleared_away() {
    let enabled = crio("1.33.2").having(&[kata()]);
    enabled.clone().with(OURS, "[crio.run").having(&[kata()]).assert_same(&enabled);
    enabled.clone().with(&format!("{OURS}~"), enabled.text(OURS)).having(&[]).assert_same(&crio("1.33.2"));
}
