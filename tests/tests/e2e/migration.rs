//! The recipe in `docs/migration.md`, on a host as kata-deploy leaves it. Kata itself is the stand-in.

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, Object, json, wait_until};

use crate::support::wait_for_failure;

const CONFIG: &str = "/etc/containerd/config.toml";
const THEIR_HANDLER: &str = r#"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.kata-qemu]
runtime_type = "io.containerd.kata-qemu.v2"
runtime_path = "/opt/kata/bin/containerd-shim-kata-v2"
privileged_without_host_devices = true
pod_annotations = ["io.katacontainers.*"]

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.kata-qemu.options]
ConfigPath = "/opt/kata/share/defaults/kata-containers/configuration-qemu.toml"
"#;

#[test]
fn moving_from_kata_deploy_kills_no_pod() {
    let cluster = Cluster::with_nodes(&["1.7"]);
    let (node, kata) = (cluster.node("node1"), cluster.kata("3.20.0"));
    node.pretend_kvm();
    let before = node.snapshot();
    node.sh(&format!(
        "busybox wget -qO- {} | busybox unxz | tar -x --no-overwrite-dir -C /; cp -p {CONFIG} {CONFIG}.bak",
        kata.url
    ));
    node.write(CONFIG, node.read(CONFIG) + THEIR_HANDLER);
    node.sh("systemctl restart containerd");
    node.label("katacontainers.io/kata-runtime", Some("true"));
    let their_selector = json!({"scheduling": {"nodeSelector": {"katacontainers.io/kata-runtime": "true"}}});
    cluster.apply(&merge(
        merge(objects::runtime_class("kata-qemu", "kata-qemu"), &json!({"scheduling": null})),
        &their_selector,
    ));
    cluster.install_sandbar();
    let run = |name| {
        cluster.run_pod(&merge(objects::pod(name, "node1"), &json!({"spec": {"runtimeClassName": "kata-qemu"}})))
    };
    let (old, plain) = (run("old"), node.run_pod("plain"));

    let apply = |handler: &str| {
        cluster.apply(&objects::runtime_class(&format!("new-{handler}"), handler));
        let base = "/opt/kata/share/defaults/kata-containers/configuration-qemu.toml";
        cluster.apply(&json!({
            "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": "kata"},
            "spec": {
                "runtime": "Kata",
                "install": {"archive": {"sources": [kata.source()]}},
                "handlers": [{"name": handler, "baseConfig": base}],
            },
        }));
    };
    apply("kata-qemu");
    cluster.apply(&objects::pool("workers", &["kata"]));
    node.join();
    assert!(wait_for_failure(&node, "HandlerConflict").text("/status/next/message").contains(CONFIG));
    apply("sandbar-qemu");
    cluster.wait_for_pool("workers", 1);

    cluster.delete("runtimeclass", "kata-qemu");
    cluster.apply(&objects::runtime_class("kata-qemu", "sandbar-qemu"));
    let new = run("new");
    assert!(node.kata_settings("new").values().all(|value| !value.starts_with("/opt/kata")));
    old.assert_undisturbed();
    old.delete();

    // kata-deploy's uninstall puts back a config from before either of us.
    let grant = node.sandbox_node()["status"]["finished"].take();
    node.sh(&format!(
        "systemctl stop containerd; mv {CONFIG}.bak {CONFIG}; rm -r /opt/kata; systemctl start containerd"
    ));
    node.label("katacontainers.io/kata-runtime", None);
    wait_until("the config to be mended", || node.try_sh(&format!("grep sandbar-qemu {CONFIG}")));
    node.wait_for("the repair", |it| it["status"]["finished"] != grant && it.is("Available"));
    new.assert_undisturbed();
    run("newer").delete();

    new.delete();
    node.leave();
    node.wait_for_phase("Disabled");
    node.assert_unchanged_since(&before);
    plain.assert_undisturbed();
}
