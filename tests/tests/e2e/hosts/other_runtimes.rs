//! A plain OCI runtime, and Wasm through it: Debian's crun and WasmEdge.

use sandbar_tests::{assert_has, json, wait_until};

use super::{Solo, assert_ends_clean, crun};

const AS_WASM: &str = "module.wasm.image/variant";

/// CRI-O's restart harms none of its pods, as it would a shim's.
pub fn crun_under_crio(solo: &Solo) {
    let Solo { cluster, node } = solo;
    node.install_extras();
    let before = node.snapshot();
    solo.enable("1", &crun(cluster, "1", &json!([{"name": "own-crun"}])));
    let pod = solo.run_pod("own-crun", "own-crun");
    solo.enable("2", &crun(cluster, "2", &json!([{"name": "own-crun", "options": {"no_sync_log": true}}])));
    assert_has(&node.read("/etc/crio/crio.conf.d/99-sandbar-handlers.conf"), &["\"oci\"", "no_sync_log = true"]);
    pod.assert_undisturbed();
    pod.delete();
    node.leave();
    assert_ends_clean(node, &before);
}

pub fn crun_and_wasm(solo: &Solo) {
    let Solo { cluster, node } = solo;
    let (before, image) = (node.snapshot(), cluster.load_wasm_image());
    let container = json!({
        "name": "module", "image": image,
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let user = json!({"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}});
    cluster.apply(&json!({
        "apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "wasm", "namespace": "sandbar-probes"},
        "template": {
            "metadata": {"annotations": {AS_WASM: "compat"}},
            "spec": {"containers": [container], "securityContext": user},
        },
    }));
    let checks = json!([{"name": "wasm", "podTemplate": "wasm"}]);
    cluster.patch("sandboxpool", node.name(), &json!({"spec": {"verification": {"checks": checks}}}));

    // The probe is a Linux program, so only the check can tell that no annotation reaches crun.
    solo.offer("blind", &crun(cluster, "1", &json!([{"name": "crun-wasm"}])));
    node.join();
    assert_has(&solo.wait_until_failed("CheckFailed"), &["check wasm failed under handler crun-wasm"]);

    let handlers = json!([{"name": "crun-wasm", "podAnnotations": [AS_WASM], "options": {"NoNewKeyring": true}}]);
    solo.enable("1", &crun(cluster, "1", &handlers));
    assert_has(
        &node.read("/etc/containerd/config.toml"),
        &["BinaryName = \"/var/lib/sandbar/current/crun-wasm/crun\"", "NoNewKeyring = true"],
    );
    let (old, starts) = (solo.run_pod("old", "crun-wasm"), node.containerd_starts());
    cluster.patch("sandboxpool", node.name(), &json!({"spec": {"verification": {"checks": null}}}));
    // Two upgrades, so that the first version is not kept merely as the previous one.
    for version in ["2", "3"] {
        solo.enable(version, &crun(cluster, version, &handlers));
    }
    assert_eq!(node.containerd_starts(), starts);
    old.restart_container();
    let new = solo.run_pod("new", "crun-wasm");
    for (pod, version) in [(&old, "1"), (&new, "3")] {
        let id = pod.container_id();
        assert_eq!(
            node.sh(&format!("cat \"$(dirname \"$(realpath /run/sandbar/containers/{id}/crun)\")/VERSION\"")),
            version
        );
        assert!(node.exists(&format!("/run/containerd/sandbar-crun-wasm/k8s.io/{id}/status")), "crun did not make it");
    }

    old.delete();
    new.delete();
    wait_until("containers' links to go", || node.try_sh("[ -z \"$(ls /run/sandbar/containers)\" ]"));
    node.leave();
    assert_ends_clean(node, &before);
}
