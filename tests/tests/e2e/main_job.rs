//! Label a node and get a sandbox; unlabel it and get the host back.

use std::time::Duration;

use sandbar_api::keys::{CLOSED_TAINT, OWNED_ANNOTATION};
use sandbar_tests::objects::{self, READY_LABEL};
use sandbar_tests::{
    AGENT_USER, CONTROLLER_USER, Cluster, GVISOR_KERNEL, NAMESPACE, Node, Object, Payload, Value, assert_holds_for,
    json, wait_until,
};

use crate::support::{apply_alone, apply_gvisor_with, current_version, for_all, is_open, wait_for_failure};

#[test]
fn containerd_1_6_1_7_and_2_1_are_enabled_upgraded_and_given_back() {
    let cluster = Cluster::shared();
    let nodes = cluster.nodes();
    let before: Vec<_> = nodes.iter().map(|node| (node.snapshot(), node.containerd_starts())).collect();
    let assert_restarts = |count| {
        for (node, (_, starts)) in nodes.iter().zip(&before) {
            assert_eq!(node.containerd_starts(), starts + count, "{}", node.name());
        }
    };
    let plain: Vec<_> = nodes.iter().map(|node| node.run_pod(&format!("plain-{}", node.name()))).collect();

    apply_gvisor_with(&cluster, &json!({"rollout": {"maxUnavailable": 3, "canary": 0}}));
    cluster.wait_for_pool("workers", 0);
    let mark = cluster.audit_mark();
    nodes.iter().for_each(Node::join);
    let first = cluster.wait_for_pool("workers", 3)["status"]["configVersion"].take();
    for (node, runtime) in nodes.iter().zip(["1.6.", "1.7.", "2.1."]) {
        let status = node.sandbox_node()["status"].take();
        assert_eq!(status["handlers"], json!([{"name": "runsc", "verified": "Sandbox", "guestKernel": GVISOR_KERNEL}]));
        assert!(status.text("/host/containerRuntime").contains(runtime) && is_open(&node.object()), "{status}");
        assert_eq!(node.sh("find /etc/systemd /var/lib/sandbar -name '*sandbar-guard*'"), "");
        let mut writes = cluster.writes_since(mark, AGENT_USER);
        writes.extend(cluster.writes_since(mark, CONTROLLER_USER));
        writes.retain(|write| (write.node == node.name() && write.user == AGENT_USER) || write.name == node.name());
        // A write that lost a race, or a probe that the kubelet turned away, is chance and not design.
        let probes = writes.iter().filter(|write| write.resource == "pods").count();
        let stored = writes.iter().filter(|write| write.code < 300).count();
        assert!(stored - probes + 2 <= 15, "{writes:#?}");
    }
    assert_restarts(1);
    let sandboxes: Vec<_> = nodes.iter().map(|node| node.run_sandbox(&format!("tenant-{}", node.name()))).collect();
    for_all(&sandboxes, |sandbox| assert_eq!(sandbox.kernel(), GVISOR_KERNEL));

    the_node_tells_its_story(&cluster, &nodes[2]);
    dying_changes_nothing(&cluster);

    let upgrade = cluster.publish_gvisor_with("upgrade", "echo 2 >VERSION");
    cluster.apply(&objects::gvisor_extension("gvisor", &upgrade));
    cluster.wait_for("sandboxpool", "workers", "the upgrade", |it| {
        it["status"]["configVersion"] != first && it.is("Ready")
    });
    for node in &nodes {
        assert_eq!(node.sh("cat $(dirname $(readlink -f /var/lib/sandbar/active/runsc/*shim*))/VERSION"), "2");
    }
    assert_restarts(1);
    for_all(&sandboxes, |sandbox| sandbox.assert_undisturbed());

    nodes.iter().for_each(Node::leave);
    for (node, sandbox) in nodes.iter().zip(&sandboxes) {
        let blocked = node.wait_for("Blocked", |it| it["status"]["next"]["state"] == "Blocked");
        assert_eq!(blocked["status"]["next"]["blockedBy"], json!([format!("default/{}", sandbox.name())]));
        cluster.wait_for("node", node.name(), "no ready label", |it| it.label(READY_LABEL).is_none());
        sandbox.assert_undisturbed();
        cluster.delete("pod", sandbox.name());
    }
    for (node, (files, _)) in nodes.iter().zip(&before) {
        assert_eq!(current_version(&node.wait_for_phase("Disabled")), "none");
        node.assert_unchanged_since(files);
        wait_until("the payloads to go", || {
            node.try_sh("[ ! -e /var/lib/sandbar ] || { find /var/lib/sandbar; false; }")
        });
        let object = node.object();
        assert!(!object.has_taint(CLOSED_TAINT) && object["metadata"]["annotations"][OWNED_ANNOTATION].is_null());
    }
    assert_restarts(2);
    for_all(&plain, |pod| pod.assert_undisturbed());
}

fn the_node_tells_its_story(cluster: &Cluster, node: &Node) {
    let (log, version) = (node.agent_log(), current_version(&node.sandbox_node()).to_owned());
    for step in ["Stage", "ArmGuard", "EditConfig", "RestartRuntime", "Verify"] {
        // The cluster is shared, so the log may begin with another test's changes.
        let parts = [&format!("step=\"{step}\""), &version, "cause=", "duration="];
        assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{step}: {log}");
    }
    assert!(log.contains("config changed") && log.contains("runtime_path"), "{log}");
    let events = cluster.kubectl(&["events", "--for", &format!("sandboxnode/{}", node.name())]);
    assert!(events.contains("UpdateStarted") && events.contains("UpdateFinished"), "{events}");

    let in_pod =
        ["exec", "-n", NAMESPACE, node.agent().name(), "--", "/sandbar-agent", "inspect", "-o=json"].map(String::from);
    let seen: Value = serde_json::from_str(&cluster.kubectl(&in_pod.each_ref().map(String::as_str))).unwrap();
    let installed = json!({"configVersion": version, "extensions": ["gvisor"], "differences": [], "unmet": []});
    assert_eq!(seen["installed"], installed);
    let on_node = node.sh("/proc/$(pidof -s /sandbar-agent)/exe inspect");
    assert!(on_node.contains("default/tenant-node3 on runsc") && on_node.contains("containerd.service"), "{on_node}");

    node.sh("kill -USR1 $(pidof /sandbar-agent)");
    wait_until("the log level to change", || node.agent_log().find("to=DEBUG").ok_or(String::new()));
}

fn dying_changes_nothing(cluster: &Cluster) {
    let nodes = cluster.nodes();
    let hosts =
        || nodes.iter().map(|it| (it.snapshot_of("/etc /var/lib/sandbar"), it.containerd_starts())).collect::<Vec<_>>();
    let (before, mark) = (hosts(), cluster.audit_mark());

    nodes[0].kill("agent");
    cluster.node(cluster.sandbar_pods("controller")[0].text("/spec/nodeName")).kill("controller");
    for node in &nodes[1..] {
        cluster.delete("pod", &node.agent().full_name());
    }
    wait_until("the killed agent to return", || {
        Some(nodes[0].agent())
            .filter(|it| it["status"]["containerStatuses"][0]["restartCount"] == 1)
            .ok_or(String::new())
    });
    cluster.delete("pod", &cluster.sandbar_pods("controller")[0].full_name());
    cluster.wait_for_sandbar();
    cluster.wait_for_pool("workers", 3);

    assert!(hosts() == before, "a host has changed");
    assert_eq!(cluster.writes_since(mark, AGENT_USER), []);
    let log = nodes[0].agent_log();
    assert_holds_for(Duration::from_secs(1), "an idle agent is silent", || nodes[0].agent_log() == log);
}

#[test]
fn bad_payloads_are_reported_and_change_nothing() {
    let cluster = Cluster::shared();
    let good = cluster.gvisor();
    let tar = |name, script| cluster.publish_made_by(name, &format!("echo x >file; {script}"));
    let cases = [
        vec![
            (Payload { digest: format!("sha256:{:064}", 0), ..good.clone() }, "DigestMismatch", "sha256"),
            (Payload { url: format!("{}.absent", good.url), ..good.clone() }, "DownloadFailed", "404"),
            (tar("no-shim.tar", "tar -cf $OUT file"), "ShimNotFound", "containerd-shim-runsc-v1"),
        ],
        vec![
            (tar("up.tar", "tar -P --transform s,^,../, -cf $OUT file"), "ArchiveInvalid", "../file"),
            (cluster.cut_off(&good), "DownloadFailed", "gvisor.tar.zst"),
            (tar("absolute.tar", "tar -P --transform s,^,/etc/, -cf $OUT file"), "ArchiveInvalid", "/etc/file"),
        ],
        vec![
            (tar("link.tar", "ln -s ../../../../../../etc out; tar -cf $OUT out"), "ArchiveInvalid", "out"),
            (tar("huge.tar", "truncate -s 17G file; tar -Scf $OUT file"), "ArchiveTooLarge", "GiB"),
            (
                cluster
                    .publish_made_by("big.tar.zst", "head -c 80M /dev/urandom >file; tar -c file | zstd -1 -qo $OUT"),
                "DiskFull",
                "free",
            ),
        ],
    ];
    for_all(&cluster.nodes().into_iter().zip(cases).collect::<Vec<_>>(), |(node, cases)| {
        let (before, starts, agent) = (node.snapshot(), node.containerd_starts(), node.agent());
        for (payload, reason, detail) in cases {
            if *reason == "DiskFull" {
                node.mount_small_disk(70);
            }
            apply_alone(&cluster, node, objects::gvisor_extension("", payload));
            let report = wait_for_failure(node, reason);
            assert!(report.text("/status/next/message").contains(detail), "{}", report.summary());
            assert!(report["spec"]["desired"].is_null() && !is_open(&node.object()));
        }
        cluster.delete("sandboxpool", node.name());
        node.wait_for_phase("Disabled");
        wait_until("the downloads to go", || node.try_sh("[ -z \"$(ls -A /var/lib/sandbar)\" ]"));
        node.sh("! mountpoint -q /var/lib/sandbar || umount /var/lib/sandbar");
        node.assert_unchanged_since(&before);
        assert_eq!(node.containerd_starts(), starts);
        assert_eq!(node.agent()["status"]["containerStatuses"], agent["status"]["containerStatuses"]);
    });
}
