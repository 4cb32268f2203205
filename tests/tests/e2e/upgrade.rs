//! This build takes over hosts and objects as release 0.1.0 left them.
//!
//! The files in `upgrade/` were recorded from that release on the lab's three nodes, and are never edited. What differs
//! between machines is an `@NAME@` there. Their payloads are no longer served, so a new download would fail.

use std::fs;
use std::path::Path;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, Node, Object, Value, json, repository, run, wait_until};

use crate::support::{current_version, for_all, is_open};

/// Of the payloads whose `VERSION` is 1 and 2.
const FIRST: &str = "4f3642a263";
const SECOND: &str = "06ee1908fe";

#[test]
fn released_hosts_are_taken_over_settled_and_in_mid_change() {
    let cluster = Cluster::with_nodes(&["1.6", "1.7", "2.1"]);
    cluster.kubectl(&["apply", "--server-side", "-f", "manifests/chart/crds"]);
    cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]);
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    let stories = [("node1", "enabling", FIRST), ("node2", "upgrading", SECOND), ("node3", "settled", FIRST)];
    let hosts = stories.map(|(name, story, version)| {
        let node = cluster.node(name);
        let untouched = node.snapshot();
        lay_out(&cluster, &node, story);
        let sandbox = (story != "enabling").then(|| {
            // It began before the upgrade that is under way, and so before the taint.
            let link = |version| node.sh(&format!("ln -sfn versions/{version} /var/lib/sandbar/current"));
            let placed = json!({"spec": {"runtimeClassName": "gvisor", "nodeName": name}});
            link(FIRST);
            let sandbox = cluster.run_pod(&merge(objects::pod(name, name), &placed));
            link(version);
            sandbox
        });
        (node.containerd_starts(), node, version, untouched, sandbox)
    });

    let nodes = cluster.record("node");
    cluster.install_sandbar();
    for_all(&hosts, |(starts, node, version, _, sandbox)| {
        // The recorded status is an answer to no question of this build's, so it must answer a new one.
        let labels = json!({"spec": {"nodeMetadata": {"labels": {"taken": "over"}}}});
        cluster.patch("sandboxpool", node.name(), &labels);
        assert_eq!(cluster.wait_for_pool(node.name(), 1)["status"]["configVersion"], *version);
        assert_eq!(current_version(&node.sandbox_node()), *version);
        assert!(node.object().label("taken").is_some() && is_open(&node.object()));
        assert_eq!(node.containerd_starts(), *starts, "{}", node.name());
        sandbox.iter().for_each(sandbar_tests::Pod::assert_undisturbed);
    });
    assert!(nodes.states("node3").iter().all(is_open), "the settled node was closed");

    // Their sandboxes began with no launcher, and stay on their version all the same.
    let third = cluster.publish_gvisor_with("third", "echo 3 >VERSION");
    for_all(&hosts, |(starts, node, version, _, sandbox)| {
        let Some(sandbox) = sandbox else { return };
        let sources = json!({"spec": {"install": {"archive": {"sources": [third.source()]}}}});
        cluster.patch("sandboxextension", node.name(), &sources);
        node.wait_for("an upgrade", |it| current_version(it) != *version && it.is("Updated"));
        sandbox.restart_container();
        assert_eq!(sandbox.versions(), ["1"], "{}", node.name());
        assert_eq!(node.containerd_starts(), *starts);
    });

    for_all(&hosts, |(_, node, _, untouched, _)| {
        cluster.delete("pod", node.name());
        cluster.delete("sandboxpool", node.name());
        cluster.wait_until_gone("sandboxpool", node.name());
        node.assert_unchanged_since(untouched);
        wait_until("the payloads to go", || node.try_sh("! find /var/lib/sandbar 2>/dev/null"));
    });
}

fn lay_out(cluster: &Cluster, node: &Node, story: &str) {
    let programs = Path::new(&run(&mut cluster.lab(&["path", "cache"]))).join("gvisor");
    let size = |program: &str| programs.join(program).metadata().unwrap().len().to_string();
    let object = node.object();
    let mut text = fs::read_to_string(repository(&format!("tests/tests/e2e/upgrade/{story}.json"))).unwrap();
    for (name, value) in [
        ("@NOW@", object.text("/metadata/creationTimestamp")),
        ("@NODE_UID@", object.text("/metadata/uid")),
        ("@KERNEL@", object.text("/status/nodeInfo/kernelVersion")),
        ("@CONTAINERD@", object.text("/status/nodeInfo/containerRuntimeVersion").trim_start_matches("containerd://")),
        ("@RUNSC_SIZE@", &size("runsc")),
        ("@SHIM_SIZE@", &size("containerd-shim-runsc-v1")),
    ] {
        text = text.replace(name, value);
    }
    let recorded: Value = serde_json::from_str(&text).unwrap();

    let mut script = Vec::new();
    for (path, file) in recorded["files"].as_object().unwrap() {
        if let Some(target) = file["link"].as_str() {
            script.push(format!("ln -s {target} {path}"));
            continue;
        }
        match file["program"].as_str() {
            // The release's own program is too large to keep. On a healthy host, it only waits.
            Some("guard") => node.write(path, "#!/bin/sh\nexec sleep infinity\n"),
            Some(program) => node.write(path, fs::read(programs.join(program)).unwrap()),
            None => node.write(path, file.text("/content")),
        }
        script.push(format!("chmod {} {path}", file.text("/mode")));
    }
    node.sh(&script.join("\n"));
    node.sh(r#"
        for payload in /var/lib/sandbar/payloads/*; do
            touch --date @1 "$payload"/files/*
            sum=$(sha256sum <"$payload/manifest")
            echo "end sha256:${sum%% *}" >>"$payload/manifest"
        done
        systemctl daemon-reload
        systemctl restart containerd
        [ ! -e /var/lib/sandbar/sandbar-guard ] || systemctl start sandbar-guard"#);

    cluster.patch("node", node.name(), &recorded["node"]);
    for object in recorded.items("/objects") {
        cluster.apply(object);
        cluster.patch_status(object.text("/kind"), object.name(), &object["status"]);
    }
}
