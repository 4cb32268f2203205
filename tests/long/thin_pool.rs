//! `make test-vm`: the devmapper snapshotter on a blank disk, through a real power cut in mid-change.

use std::time::Instant;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, assert_has, json, wait_until};

const DISK: &str = "/dev/vdb";

fn main() {
    let begun = Instant::now();
    let done = |step: &str| println!("[{:4}s] {step}", begun.elapsed().as_secs());
    let cluster = Cluster::with_nodes(&["2.1"]);
    cluster.install_for_vm();
    let vm = cluster.start_vm("max");
    let before = vm.snapshot();
    let ends = format!("head -c 8M {DISK} | sha256sum");
    let theirs = vm.sh(&format!("mkswap -q {DISK}; {ends}"));
    done("the virtual machine is Ready");

    let mut extension = objects::gvisor_extension("gvisor", &cluster.gvisor());
    extension["spec"]["handlers"][0]["snapshotter"] = "thin".into();
    let snapshotter = json!({"name": "thin", "type": "Devmapper", "device": DISK, "size": "512Mi"});
    cluster.apply(&merge(extension, &json!({"spec": {"snapshotters": [snapshotter]}})));
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    cluster.apply(&objects::pool("workers", &["gvisor"]));
    vm.join();
    let report = vm.wait_for("DeviceInUse", |it| it["status"]["next"]["reason"] == "DeviceInUse");
    assert_has(report.text("/status/next/message"), &["/dev/vdb holds data"]);
    assert_eq!(vm.sh(&ends), theirs);
    done("a disk with data is refused and untouched");

    let reports = cluster.record("sandboxnode");
    vm.sh(&format!("dd if=/dev/zero of={DISK} bs=1M count=1 conv=fsync status=none"));
    reports.wait_for("vm1", "the restart", |report| report.condition("Progressing")["reason"] == "RestartingRuntime");
    vm.cut_power();
    assert!(!vm.sandbox_node().is("Updated"), "the cut came too late");
    vm.power_on();
    vm.wait_until_ready();
    vm.wait_for_phase("Enabled");
    run_a_sandbox(&vm);
    done("enabled after a power cut, and ran a sandbox on the pool");

    vm.sh("systemctl stop 'sandbar-snapshotter-*'; rm /etc/systemd/system/sandbar-snapshotter-*");
    wait_until("the unit to be repaired", || {
        vm.try_sh("cd /etc/systemd/system; ls sandbar-snapshotter-*; systemctl is-active sandbar-snapshotter-*")
    });
    vm.wait_for("to be open again", |it| it.is("Available") && !it.is("Progressing"));
    done("repaired");

    vm.leave();
    vm.wait_for_phase("Disabled");
    wait_until("the pool to be unmapped", || vm.try_sh("! ls /dev/mapper/sandbar-*"));
    vm.assert_unchanged_since(&before);
    vm.join();
    vm.wait_for_phase("Enabled");
    run_a_sandbox(&vm);
    done("disabled, and enabled again on the snapshots that containerd still knew");
}

fn run_a_sandbox(vm: &Node) {
    let sandbox = vm.run_sandbox("tenant");
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);
    assert_eq!(sandbox.snapshotter(), "devmapper");
    sandbox.delete();
}
