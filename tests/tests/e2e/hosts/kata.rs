//! Kata's release layouts, with a stand-in for its shims and for the hardware that it needs.

use sandbar_api::keys;
use sandbar_tests::{Cluster, Node, Object, Payload, SysextForm, Value, assert_has, json};

use super::{Solo, assert_ends_clean};
use crate::support::side_by_side;

const MODULES_FILE: &str = "/etc/modules-load.d/sandbar.conf";
const KEY_SLOTS: &str = "sev-snp.amd.com/esids";
/// As an editor on Windows saves it, and with a path of the release in it.
const USERS_CONFIG: &str = "\u{feff}[hypervisor.qemu]\r\ndefault_memory = 512 # MiB\r\n\
                            kernel = \"/opt/kata/share/kata-containers/vmlinux-6.12.47-173\"\r\n";

#[test]
fn kata_releases_install_upgrade_and_uninstall_where_there_is_kvm() {
    let cluster = Cluster::shared();
    cluster.discard();
    let (three, four) = (cluster.kata("3.20.0"), cluster.kata("4.1.0"));
    let solo = |name| Solo::new(&cluster, &cluster.node(name));
    side_by_side(&[
        &|| {
            let solo = solo("node1");
            ineligible_until_it_has_all(&solo, &four);
            special_hardware_and_peer_pods(&solo, &four);
        },
        &|| from_three_to_four(&solo("node2"), &three, &four),
        &|| as_a_system_extension(&solo("node3"), &three),
    ]);
}

fn kata(method: &str, sources: &[&Payload], handlers: &Value) -> Value {
    let sources: Vec<_> = sources.iter().map(|payload| payload.source()).collect();
    json!({"runtime": "Kata", "install": {method: {"sources": sources}}, "handlers": handlers})
}

/// The shim's flavor and version, and the hypervisor, that a pod was started with.
fn started_with(node: &Node, pod: &str) -> String {
    let settings = node.kata_settings(pod);
    let hypervisor = settings.keys().find_map(|key| key.strip_prefix("hypervisor.")?.strip_suffix(".kernel"));
    format!("{} {} {}", settings["shim.flavor"], settings["shim.version"], hypervisor.unwrap_or("none"))
}

fn from_three_to_four(solo: &Solo, three: &Payload, four: &Payload) {
    let node = &solo.node;
    node.pretend_kvm();
    let before = node.snapshot();
    let handlers = json!([{"name": "kata-qemu", "config": USERS_CONFIG}, {"name": "kata-dragonball"}]);
    let assert_laid_over = |pod| {
        let settings = node.kata_settings(pod);
        assert_eq!(settings["hypervisor.qemu.default_memory"], "512");
        assert_eq!(settings["hypervisor.qemu.default_vcpus"], "1");
        assert_has(&settings["hypervisor.qemu.kernel"], &["/var/lib/sandbar/payloads/", "vmlinux-6.12.47-173"]);
    };

    solo.enable("3.20.0", &kata("archive", &[three], &handlers));
    assert_eq!(node.loaded_modules(), ["vhost_net", "vhost_vsock"]);
    assert_has(&node.read(MODULES_FILE), &["\nvhost_net\nvhost_vsock\n"]);
    assert!(!node.exists("/opt/kata"));
    let (old, starts) = (solo.run_sandbox("old", "kata-qemu"), node.containerd_starts());
    assert_eq!(started_with(node, "old"), "go 3.20.0 qemu");
    assert_laid_over("old");

    solo.enable("4.1.0", &kata("archive", &[four], &handlers));
    assert_eq!(node.containerd_starts(), starts);
    old.assert_undisturbed();
    let pods = [old, solo.run_sandbox("new", "kata-qemu"), solo.run_sandbox("built-in", "kata-dragonball")];
    assert_eq!(started_with(node, "new"), "rust 4.1.0 qemu");
    assert_eq!(started_with(node, "built-in"), "rust 4.1.0 dragonball");
    assert_laid_over("new");

    for pod in pods {
        solo.cluster.delete("pod", pod.name());
    }
    node.leave();
    assert_ends_clean(node, &before);
}

fn ineligible_until_it_has_all(solo: &Solo, four: &Payload) {
    let Solo { cluster, node } = solo;
    let wait_until_ineligible = |reason: &str| {
        let report = node.wait_for(reason, |it| it.is_current() && it["status"]["next"]["reason"] == reason);
        assert_eq!(report["status"]["phase"], "Ineligible");
        assert!(report["spec"]["desired"].is_null() && !node.exists("/var/lib/sandbar"));
        report.text("/status/next/message").to_owned()
    };
    let (before, starts, object) = (node.snapshot(), node.containerd_starts(), node.object());
    // The Go shim has had an archive of its own since 4.1.
    let handlers = json!([{"name": "kata-fc"}, {"name": "kata-clh-runtime-rs"}, {"name": "kata-qemu-snp-runtime-rs"}]);
    solo.offer("both", &kata("archive", &[four, &cluster.kata_go("4.1.0")], &handlers));
    // One key slot, which a probe and a pod both need.
    cluster.patch_status("node", node.name(), &json!({"capacity": {KEY_SLOTS: "1"}}));
    cluster.patch("runtimeclass", "kata-fc", &json!({"overhead": {"podFixed": {KEY_SLOTS: "1"}}}));
    node.join();
    assert_has(&wait_until_ineligible("DeviceMissing"), &["/dev/kvm"]);
    cluster.wait_for("sandboxpool", node.name(), "its count", |pool| pool["status"]["nodes"]["ineligible"] == 1);
    node.assert_unchanged_since(&before);
    assert_eq!((node.containerd_starts(), &node.object()["spec"]), (starts, &object["spec"]));
    assert_eq!(node.object().label("handler.sandbar.dev/kata-fc"), None);

    node.pretend_kvm();
    node.set_module_missing("vhost_net", true);
    node.annotate("sandbar.dev/retry", Some("with KVM"));
    assert_has(&wait_until_ineligible("KernelModuleMissing"), &["vhost_net"]);

    node.set_module_missing("vhost_net", false);
    node.annotate("sandbar.dev/retry", Some("with the module"));
    let status = &solo.wait_until_serving("both")["status"];
    assert_eq!(status.text("/omittedHandlers/0/name"), "kata-qemu-snp-runtime-rs");
    assert_eq!(node.object().label("handler.sandbar.dev/kata-qemu-snp-runtime-rs"), None);
    assert!(
        status["diskSavedBytes"].as_u64() > Some(0) && node.sh("find /var/lib/sandbar -name 'qemu-system*'").is_empty()
    );
    assert_eq!(node.loaded_modules(), ["vhost_net"]);
    solo.run_sandbox("fc", "kata-fc").delete();
    solo.run_sandbox("clh", "kata-clh-runtime-rs").delete();
    assert_eq!([started_with(node, "fc"), started_with(node, "clh")], ["go 4.1.0 firecracker", "rust 4.1.0 clh"]);
}

/// The agent looks from its pod, so the node's `/sys` and `/run` must reach it.
fn special_hardware_and_peer_pods(solo: &Solo, four: &Payload) {
    const SNP: &str = "kata-qemu-snp-runtime-rs";
    let Solo { cluster, node } = solo;
    let wait_until_open = |handler: &str, is_open: bool| {
        let label = keys::ready_label(handler);
        cluster.wait_for("node", node.name(), &label, |it| it.label(&label).is_some() == is_open);
    };
    node.sh("mount -t tmpfs -o mode=755 tmpfs /sys/module");
    node.write("/sys/module/kvm_amd/parameters/sev_snp", "Y\n");
    let config = "hypervisor.qemu.extra_kernel_params = 'agent.log=debug'";
    let handlers =
        json!([{"name": SNP, "config": config}, {"name": "kata-qemu-tdx-runtime-rs"}, {"name": "kata-remote"}]);
    let report = solo.enable("special", &kata("archive", &[four], &handlers));
    let omitted = report.items("/status/omittedHandlers").iter().map(|it| (it.text("/name"), it.text("/reason")));
    assert_eq!(
        omitted.collect::<Vec<_>>(),
        [("kata-qemu-tdx-runtime-rs", "FileMissing"), ("kata-remote", "WaitingForDependency")]
    );
    solo.run_sandbox("snp", SNP);
    assert_eq!(node.kata_settings("snp")["hypervisor.qemu.kernel_params"], "cgroup_no_v1=all agent.log=debug");

    node.sh("systemd-run -q --unit=adaptor systemd-socket-activate --accept -l /run/peerpod/hypervisor.sock true");
    wait_until_open("kata-remote", true);
    // Its socket's file stays.
    node.sh("systemctl stop adaptor");
    wait_until_open("kata-remote", false);
    wait_until_open(SNP, true);
}

/// As Flatcar's bakery packs it: the release in `/opt/kata`, and a link to its shim in `/usr/bin`.
fn as_a_system_extension(solo: &Solo, three: &Payload) {
    let Solo { cluster, node } = solo;
    node.pretend_kvm();
    let before = node.snapshot();
    let release = cluster.directory().join("files").join(three.url.rsplit('/').next().unwrap_or_default());
    let script = format!("tar -xf '{}'; ln -s /opt/kata/bin/containerd-shim-kata-v2 usr/bin/", release.display());
    let image = cluster.publish_sysext("kata-containers", SysextForm::Squashfs, &script);

    solo.enable("baked", &kata("sysext", &[&image], &json!([{"name": "kata-clh"}])));
    solo.run_sandbox("baked", "kata-clh").delete();
    assert_eq!(started_with(node, "baked"), "go 3.20.0 clh");
    assert_eq!(node.kata_settings("baked")["hypervisor.clh.path"], "/opt/kata/bin/cloud-hypervisor");

    node.leave();
    assert_ends_clean(node, &before);
}
