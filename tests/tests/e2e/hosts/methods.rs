//! sysext, preinstalled and Custom, on real systemd and containerd.

use sandbar_tests::{Cluster, Payload, SysextForm, Value, assert_has, json};

use super::{Solo, assert_ends_clean, gvisor};
use crate::support::side_by_side;

#[test]
fn system_extensions_preinstalled_files_and_custom_shims_run_sandboxes() {
    let cluster = Cluster::shared();
    let solo = |name| Solo::new(&cluster, &cluster.node(name));
    let (first, second, third) = (solo("node1"), solo("node2"), solo("node3"));
    let upgrade = || sysext_upgraded_and_rebooted(&third);
    side_by_side(&[&|| preinstalled_then_custom(&first), &|| sysext_beside_another(&second), &upgrade]);
}

fn sysext(payload: &Payload) -> Value {
    gvisor(&json!({"sysext": {"sources": [payload.source()]}}))
}

fn sysext_upgraded_and_rebooted(solo: &Solo) {
    let Solo { cluster, node } = solo;
    let before = node.snapshot();
    let release = |name, form| {
        sysext(&cluster.publish_sysext("gvisor", form, &format!("cp \"$GVISOR\"/* usr/bin/; touch usr/bin/{name}")))
    };
    solo.enable("tree", &release("tree", SysextForm::Tree));
    let (old, starts) = (solo.run_sandbox("from-tree", "runsc"), node.containerd_starts());

    let image = release("image", SysextForm::Squashfs);
    solo.enable("image", &image);
    assert!(node.exists("/usr/bin/image") && !node.exists("/usr/bin/tree"));
    assert_eq!(node.containerd_starts(), starts);
    old.assert_undisturbed();
    old.delete();

    solo.offer("alien", &sysext(&cluster.publish_sysext("gvisor", SysextForm::Tree, "echo ID=another >$MARKER")));
    assert_has(&solo.wait_until_failed("InstallFailed"), &["left gvisor out", "ID=_any"]);
    assert!(node.exists("/usr/bin/image"));
    solo.enable("image", &image);

    node.reboot();
    assert!(node.exists("/usr/bin/image"));
    solo.run_sandbox("from-image", "runsc").delete();

    node.leave();
    assert_ends_clean(node, &before);
    assert_eq!(node.sh("findmnt --noheadings --source sysext || true"), "");
}

fn sysext_beside_another(solo: &Solo) {
    const THEIRS: &str = "/var/lib/extensions/theirs";
    let Solo { cluster, node } = solo;
    node.write(&format!("{THEIRS}/usr/lib/extension-release.d/extension-release.theirs"), "ID=_any\n");
    node.write(&format!("{THEIRS}/usr/share/theirs"), "merged");
    node.sh("systemd-sysext merge");
    let (before, starts) = (node.snapshot(), node.containerd_starts());
    let assert_only_theirs = || {
        assert_eq!(node.read("/usr/share/theirs"), "merged");
        assert_eq!(node.sh("ls -A /var/lib/extensions"), "theirs");
    };

    let cut_short = "head -c 64k /dev/urandom >file; mksquashfs file whole -quiet; head -c 4k whole >\"$OUT\"";
    solo.offer("damaged", &sysext(&cluster.publish_made_by("damaged.raw", cut_short)));
    node.join();
    assert_has(&solo.wait_until_failed("ArchiveInvalid"), &["does not mount"]);
    assert_only_theirs();

    // systemd fails the whole refresh over a hierarchy that is no directory.
    solo.offer("unmergeable", &sysext(&cluster.publish_sysext("unmergeable", SysextForm::Tree, "touch opt")));
    assert_has(&solo.wait_until_failed("InstallFailed"), &["systemd-sysext refresh"]);
    assert_only_theirs();
    assert_eq!(node.containerd_starts(), starts);

    solo.enable("good", &sysext(&cluster.gvisor_sysext("good", SysextForm::Erofs)));
    assert_eq!(node.read("/usr/share/theirs"), "merged");
    solo.run_sandbox("beside-theirs", "runsc").delete();

    node.leave();
    assert_ends_clean(node, &before);
    assert_only_theirs();
    assert!(!node.exists("/usr/bin/runsc"));
    node.sh(&format!("systemd-sysext unmerge; rm -r {THEIRS}"));
}

fn preinstalled_then_custom(solo: &Solo) {
    let Solo { cluster, node } = solo;
    let (before, preinstalled) = (node.snapshot(), gvisor(&json!({"preinstalled": {}})));
    solo.offer("absent", &preinstalled);
    node.join();
    assert_has(&solo.wait_until_failed("ShimNotFound"), &["containerd-shim-runsc-v1", "on the host"]);
    node.assert_unchanged_since(&before);

    let programs = cluster.publish_made_by("programs.tar", "cd \"$GVISOR\"; tar -cf \"$OUT\" -- *");
    node.sh(&format!("busybox wget -qO- {} | tar -xC /usr/local/bin", programs.url));
    solo.enable("present", &preinstalled);
    solo.run_sandbox("preinstalled", "runsc").delete();

    // To sandbar this is an unknown shim. It runs gVisor's, with a runsc that has the lab's network flag built in.
    let script = r#"mkdir bin libexec; mv runsc libexec/engine; mv containerd-shim-runsc-v1 libexec/
        here='#!/bin/sh\nhere=$(dirname "$(realpath "$0")")\n'
        printf "$here"'exec "$here/engine" --network=host "$@"\n' >libexec/runsc
        printf "$here"'PATH=$here/../libexec:$PATH exec containerd-shim-runsc-v1 "$@"\n' >bin/containerd-shim-boxed-v1
        chmod +x bin/* libexec/*"#;
    let enable_boxed = |version: &str| {
        let boxed = cluster.publish_gvisor_with(version, &format!("echo {version} >VERSION; {script}"));
        let (handler, install) = (
            json!({"name": "boxed", "shim": "containerd-shim-boxed-v1"}),
            json!({"archive": {"sources": [boxed.source()]}}),
        );
        solo.enable(version, &json!({"runtime": "Custom", "install": install, "handlers": [handler]}));
    };
    enable_boxed("custom");
    let config = node.read("/etc/containerd/config.toml");
    assert!(config.contains("containerd-shim-boxed-v1") && !config.contains("runsc"), "{config}");
    // This fails if sandbar has removed files that were not its own.
    node.sh("rm /usr/local/bin/{runsc,containerd-shim-runsc-v1}");
    let old = solo.run_sandbox("custom", "boxed");
    enable_boxed("newer");
    old.restart_container();
    assert_eq!(old.versions(), ["custom"]);
    old.delete();

    node.leave();
    assert_ends_clean(node, &before);
}
