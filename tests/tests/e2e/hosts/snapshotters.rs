//! Snapshotters, with their real programs. Devmapper needs a kernel of its own, so `make test-vm` has it.

use sandbar_tests::{Node, Object, Pod, assert_has, json, wait_until};

use super::{Solo, assert_ends_clean, crun};

const CONFIG: &str = "/etc/containerd/config.toml";
const UNIT: &str = "sandbar-snapshotter-nydus";

/// As on GKE: the layers of all images but busybox's are gone, and only a registry has them.
fn discard_layers(node: &Node) {
    node.mirror_images();
    let images = r#"plugins."io.containerd.cri.v1.images""#;
    let settings = format!(
        "[{images}]\ndiscard_unpacked_layers = true\n[{images}.registry]\nconfig_path = \"/etc/containerd/certs.d\"\n"
    );
    node.write(CONFIG, format!("{}\n{settings}", node.read(CONFIG)));
    node.sh("systemctl restart containerd; cd /lab/images; for image in pause.tar sandbar*.tar; do
        for blob in $(tar -tf $image | grep -oE '[0-9a-f]{64}'); do
            if [ \"$(tar -xOf $image --wildcards \"*$blob\" | head -c 1 | tr -d '\\0')\" != '{' ]; then
                echo sha256:$blob
            fi
        done
    done >/run/layers; ctr -n k8s.io content rm $(cat /run/layers)");
}

pub fn erofs_and_blockfile(solo: &Solo) {
    let Solo { cluster, node } = solo;
    discard_layers(node);
    let before = node.snapshot();
    let handlers =
        json!([{"name": "on-erofs", "snapshotter": "layers"}, {"name": "on-blocks", "snapshotter": "blocks"}]);
    let mut spec = crun(cluster, "snapshots", &handlers);
    spec["snapshotters"] =
        json!([{"name": "layers", "type": "Erofs"}, {"name": "blocks", "type": "Blockfile", "size": "256Mi"}]);

    let report = solo.enable("1", &spec);
    node.sh("for layer in $(cat /run/layers); do ctr -n k8s.io content get $layer >/dev/null; done");
    let node_wide =
        ["discard_unpacked_layers = false", "use_local_image_pull = true", r#"default = [\"erofs\", \"walking\"]"#];
    assert_has(&report["status"]["nodeWideSettings"].to_string(), &node_wide);
    let pods = [solo.run_pod("on-erofs", "on-erofs"), solo.run_pod("on-blocks", "on-blocks"), node.run_pod("as-ever")];
    assert_eq!(pods.each_ref().map(Pod::snapshotter), ["erofs", "blockfile", "overlayfs"]);
    for pod in pods {
        pod.delete();
    }

    node.leave();
    assert_ends_clean(node, &before);
    let containers = node.sh("ctr -n k8s.io containers list -q | xargs -n1 ctr -n k8s.io containers info");
    assert!(!containers.contains("\"blockfile\""), "a container's record has outlived its snapshotter");
    node.run_pod("afterwards").delete();
}

pub fn nydus(solo: &Solo) {
    let Solo { cluster, node } = solo;
    // A lab node's root is an overlay, on which no container's can sit.
    node.sh("mkdir /var/lib/{,containerd/}nydus; mount --bind /var/lib/{containerd/,}nydus");
    let before = node.snapshot();
    let script = format!(
        "mkdir bin; cp '{}'/usr/bin/containerd-nydus-grpc bin/; tar -cf \"$OUT\" bin",
        cluster.extras().display()
    );
    let program = cluster.publish_made_by("nydus.tar", &script).source();
    let plain = crun(cluster, "nydus", &json!([{"name": "on-nydus", "snapshotter": "nydus"}]));
    let spec = |config: &str, verify: &str| {
        let mut spec = plain.clone();
        spec["install"]["archive"]["sources"] = json!([spec["install"]["archive"]["sources"][0], program]);
        spec["handlers"][0]["verify"] = verify.into();
        spec["snapshotters"] = json!([{"name": "nydus", "type": "Nydus", "config": config}]);
        spec
    };
    let snapshots = "ctr -n lab snapshots --snapshotter nydus";

    // As it is set up for guest pull. Only a Kata guest could start a container from that.
    let report = solo.enable("proxy", &spec("", "Handler"));
    assert_has(report.text("/status/nodeWideSettings/0"), &["disable_snapshot_annotations = false"]);
    node.sh(&format!("{snapshots} prepare kept"));
    let starts = node.containerd_starts();

    solo.offer("broken", &spec("daemon.fs_driver = 'none of them'", "Handler"));
    assert_has(&solo.wait_until_failed("SnapshotterFailed"), &[UNIT]);
    assert_has(node.sandbox_node().text("/status/lastFailure/logTail"), &["none of them"]);
    wait_until("the last good snapshotter to answer", || node.try_sh(&format!("{snapshots} mounts /mnt kept")));

    // Without a driver it unpacks as overlayfs does, so a pod can prove it.
    let unpacking = spec("daemon.fs_driver = 'nodev'\nsnapshot.enable_kata_volume = false", "Pod");
    solo.enable("unpacking", &unpacking);
    assert_eq!(node.containerd_starts(), starts);
    let pod = solo.run_pod("on-nydus", "on-nydus");
    assert_eq!(pod.snapshotter(), "nydus");
    for harm in ["kill --signal=KILL", "stop"] {
        node.sh(&format!("systemctl {harm} {UNIT}"));
        wait_until("the snapshotter to come back", || node.try_sh(&format!("{snapshots} mounts /mnt kept")));
        node.wait_for("to be open again", |it| it.is("Available") && !it.is("Progressing"));
    }
    pod.assert_undisturbed();
    pod.delete();

    node.leave();
    assert_ends_clean(node, &before);
    assert!(node.try_sh(&format!("systemctl cat {UNIT} || pgrep -f 'nydus-grp[c] --config'")).is_err());
    // containerd still has its records of the snapshots, and those still lead somewhere.
    solo.enable("again", &unpacking);
    node.sh(&format!("{snapshots} mounts /mnt kept"));
}
