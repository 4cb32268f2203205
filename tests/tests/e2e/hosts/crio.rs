//! The stand-ins for CRI-O and Kata, held to what `make test-real` asks of the real ones, and to their known faults.

use sandbar_tests::{Cluster, Node, Object, Release, Value, assert_has, json, objects};

use super::lookalikes::from_archive;
use super::other_runtimes::crun_under_crio;
use super::{Solo, assert_ends_clean};
use crate::support::side_by_side;

const CGROUPFS: (&str, &str) = ("/etc/crio/crio.conf.d/10-cgroupfs", "[crio.runtime]\ncgroup_manager = \"cgroupfs\"\n");

#[test]
fn kata_and_crio_live_through_upgrades_and_rollbacks_and_no_restart_takes_a_pod_unawares() {
    let cluster = Cluster::with_nodes(&["2.1"]);
    let (containerd, crio) = (cluster.node("node1"), cluster.add_crio_node(&[]));
    let cgroupfs = cluster.add_crio_node(&[CGROUPFS]);
    cluster.install_chart("{controller: {nodeSelector: {kubernetes.io/hostname: node1}}, probes: {timeout: 25s}}");
    side_by_side(&[
        &|| {
            containerd.pretend_kvm();
            Release::kata(cluster.kata("4.1.0"), "kata-qemu-nvidia-cpu-runtime-rs", "")
                .assert_lives_on(&containerd, "containerd");
        },
        &|| {
            Release::gvisor(cluster.gvisor(), objects::GVISOR_CONFIG).assert_lives_on(&crio, "crio");
            crun_under_crio(&Solo::new(&cluster, &crio));
            someone_elses_sandbox(&Solo::new(&cluster, &crio));
        },
        &|| kata_under_crio(&Solo::new(&cluster, &cgroupfs)),
    ]);
}

fn pause(solo: &Solo, paused: bool) {
    solo.cluster.patch("sandboxpool", solo.node.name(), &json!({"spec": {"rollout": {"paused": paused}}}));
}

fn wait_for_cost(node: &Node, cost: &str) {
    node.wait_for(&format!("a cost of {cost}"), |it| {
        it.is_current() && it["status"]["next"]["state"] == "Prepared" && it["status"]["next"]["disruption"] == cost
    });
}

/// Its shim is in CRI-O's unit. Ordinary pods' conmons are not.
fn someone_elses_sandbox(solo: &Solo) {
    const SHIM: &str = "/usr/local/bin/containerd-shim-runsc-v1";
    let Solo { cluster, node } = solo;
    let programs = cluster.publish_made_by("programs.tar", "cd \"$GVISOR\"; tar -cf \"$OUT\" -- *");
    node.write("/etc/runsc.toml", format!("{}systemd-cgroup = \"true\"\n", objects::GVISOR_CONFIG));
    let handler = format!("runtime_type = 'vm'\nruntime_path = '{SHIM}'\nruntime_config_path = '/etc/runsc.toml'\n");
    node.write("/etc/crio/crio.conf.d/20-theirs", format!("[crio.runtime.runtimes.theirs]\n{handler}"));
    node.sh(&format!("busybox wget -qO- {} | tar -xC /usr/local/bin; systemctl restart crio", programs.url));
    cluster.apply(&objects::merge(objects::runtime_class("theirs", "theirs"), &json!({"scheduling": null})));

    let annotated = |name: &str| {
        let mut spec = from_archive(cluster);
        spec["handlers"][0]["podAnnotations"] = json!([name]);
        spec
    };
    pause(solo, true);
    cluster.patch("sandboxpool", node.name(), &json!({"spec": {"disruption": {"barePods": "Evict"}}}));
    solo.offer("unknown", &annotated("device.crio.io"));
    node.join();
    assert_has(node.wait_for_phase("Ineligible").text("/status/next/message"), &["no annotation device.crio.io"]);
    solo.offer("known", &annotated("devices.crio.io"));
    wait_for_cost(node, "RuntimeRestart");
    let theirs = solo.run_sandbox("theirs", "theirs");
    wait_for_cost(node, "Drain");
    theirs.delete();
    wait_for_cost(node, "RuntimeRestart");

    pause(solo, false);
    let report = solo.wait_until_serving("known");
    // This node has the systemd driver, which runsc follows on cgroup v2 only.
    let is_v1 = node.sh("stat -f -c %T /sys/fs/cgroup") != "cgroup2fs";
    assert_eq!(report["status"]["handlers"][0]["limitsIgnored"] == true, is_v1);
    assert_eq!(report.condition("Available").text("/message").contains("limits do not reach"), is_v1);
}

/// With this cgroup manager every conmon is in CRI-O's unit, the agent's too.
fn kata_under_crio(solo: &Solo) {
    let Solo { cluster, node } = solo;
    node.pretend_kvm();
    let before = node.snapshot();
    let sources = [cluster.kata("3.32.0").source()];
    let spec: Value =
        json!({"runtime": "Kata", "install": {"archive": {"sources": sources}}, "handlers": [{"name": "kata-qemu"}]});
    node.set_kvm_broken(true);
    pause(solo, true);
    solo.offer("1", &spec);
    node.join();
    wait_for_cost(node, "Drain");
    pause(solo, false);

    let failure = &node.wait_for_phase("Failed")["status"]["lastFailure"];
    assert_has(&failure.to_string(), &["ProbeFailed", "failed to initialize kvm"]);
    assert_eq!(node.sh("find /run/vc -mindepth 2; pgrep -f 'shim-kata-v[2]' || true"), "");

    node.set_kvm_broken(false);
    node.annotate("sandbar.dev/retry", Some("with KVM"));
    node.wait_for_phase("Enabled");
    solo.run_sandbox("kata-under-crio", "kata-qemu").delete();
    node.leave();
    assert_ends_clean(node, &before);
    let sandboxes = "ctr -a /run/crio/containers.sock -n k8s.io containers list -q runtime.name==io.containerd.vm.v2";
    assert_eq!(node.sh(sandboxes), "");
}
