//! `make test-vm`: a node that is a virtual machine, with cgroup v2, the systemd cgroup driver and real power cuts.

use std::time::Instant;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, Snapshot, json};

fn main() {
    let began = Instant::now();
    let done = |what: &str| println!("[{:4}s] {what}", began.elapsed().as_secs());
    let cluster = Cluster::with_nodes(&["2.1"]);
    cluster.install_for_vm();
    let vm = cluster.start_vm("max");
    assert_eq!(vm.sh("stat -f -c %T /sys/fs/cgroup"), "cgroup2fs");
    let before = vm.snapshot();
    done("the virtual machine is Ready");

    cluster.apply_gvisor(&cluster.gvisor());
    vm.join();
    cluster.wait_for_pool("workers", 1);
    run_a_sandbox(&vm);
    assert!(vm.read("/var/lib/sandbar/active/runsc/config.toml").contains("systemd-cgroup = \"true\""));
    vm.leave();
    vm.wait_for_phase("Disabled");
    vm.assert_unchanged_since(&before);
    done("enabled, ran a sandbox, disabled");

    apply_kata(&cluster);
    let enabled = vm.wait_for_phase("Enabled");
    assert_eq!(enabled["status"]["host"]["kvm"], true);
    vm.sh("test -d /sys/module/vhost_vsock; grep -x vhost_net /etc/modules-load.d/sandbar.conf");
    cluster.delete("sandboxpool", "kata");
    cluster.wait_until_gone("sandboxpool", "kata");
    done("with KVM, Kata's checks pass and its modules load");

    for (phase, during) in
        [("Enabled", "Applying"), ("Disabled", "RestartingRuntime"), ("Enabled", "RestartingRuntime")]
    {
        cut_power(&cluster, &vm, phase, during, &before);
        done(&format!("{phase} after a power cut during {during}"));
    }
    run_a_sandbox(&vm);
    vm.leave();
    vm.wait_for_phase("Disabled");

    vm.cut_power();
    cluster.start_vm("max,-svm");
    apply_kata(&cluster);
    let report = vm.wait_for_phase("Ineligible");
    assert!(report.text("/status/next/message").contains("/dev/kvm"), "{}", report.summary());
    vm.assert_unchanged_since(&before);
    done("without KVM, the node is Ineligible and untouched");
}

fn run_a_sandbox(vm: &Node) {
    let sandbox = vm.run_sandbox("tenant");
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);
    sandbox.assert_undisturbed();
    sandbox.delete();
}

/// The archive is the stand-in, so no Kata pod is tried. The devices and the modules are real.
fn apply_kata(cluster: &Cluster) {
    cluster.apply(&objects::runtime_class("kata", "kata-qemu"));
    cluster.apply(&json!({
        "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": "kata"},
        "spec": {
            "runtime": "Kata",
            "install": {"archive": {"sources": [cluster.kata("4.1.0").source()]}},
            "handlers": [{"name": "kata-qemu", "verify": "Handler"}],
        },
    }));
    let selector = json!({"matchLabels": {"sandbox": null, "kubernetes.io/hostname": "vm1"}});
    cluster.apply(&merge(objects::pool("kata", &["kata"]), &json!({"spec": {"nodeSelector": selector}})));
}

fn cut_power(cluster: &Cluster, vm: &Node, phase: &str, during: &str, untouched: &Snapshot) {
    let reports = cluster.record("sandboxnode");
    vm.label(objects::MEMBER_LABEL, (phase == "Enabled").then_some("true"));
    reports.wait_for("vm1", during, |report| report.condition("Progressing")["reason"] == during);
    vm.cut_power();
    assert!(!vm.sandbox_node().is("Updated"), "the cut came too late");
    vm.power_on();
    vm.wait_until_ready();
    vm.wait_for_phase(phase);
    if phase == "Disabled" {
        vm.assert_unchanged_since(untouched);
    }
}
