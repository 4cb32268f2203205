//! Parts of the cluster come and go in mid-rollout.

use sandbar_tests::{Cluster, NAMESPACE, Node, Object, Value, json, wait_until};

use crate::support::{apply_gvisor_with, wait_for_counts};

#[test]
fn a_rollout_keeps_its_budget_through_a_partition_an_outage_and_a_new_leader() {
    let cluster = Cluster::with_nodes(&["1.6", "1.7", "2.1"]);
    // The controllers stay clear of the node that is cut off.
    cluster.install_chart("controller: {replicas: 2, nodeSelector: {kubernetes.io/hostname: node3}}");
    let (nodes, reports) = (cluster.nodes(), cluster.record("sandboxnode"));
    let before: Vec<_> = nodes.iter().map(|node| (node.snapshot(), node.containerd_starts())).collect();
    let gate =
        "[Service]\nExecStartPre=/bin/sh -c 'touch /run/restarting; until [ -e /run/go-on ]; do sleep 0.1; done'\n";
    for node in &nodes[..2] {
        node.write("/run/systemd/system/containerd.service.d/gate.conf", gate);
        node.sh("systemctl daemon-reload");
    }
    let wait_at_gate = |node: &Node| wait_until("a restart of containerd", || node.try_sh("test -e /run/restarting"));
    nodes.iter().for_each(Node::join);
    apply_gvisor_with(&cluster, &json!({"rollout": {"paused": true}}));
    for node in &nodes {
        node.wait_for("Prepared", |it| it["status"]["next"]["state"] == "Prepared");
    }
    crate::support::edit_pool(&cluster, &json!({"rollout": {"paused": false}}));

    wait_at_gate(&nodes[0]);
    nodes[0].partition();
    nodes[0].sh("touch /run/go-on");
    let leader =
        || cluster.list("lease", "").into_iter().find(|it| it.text("/metadata/namespace") == NAMESPACE).unwrap();
    let old = leader().text("/spec/holderIdentity").to_owned();
    let pods = cluster.sandbar_pods("controller");
    cluster.delete("pod", &pods.iter().find(|pod| old.starts_with(pod.name())).unwrap().full_name());
    wait_until("a new leader", || {
        Some(leader()).filter(|it| ![&old, ""].contains(&it.text("/spec/holderIdentity"))).ok_or(old.clone())
    });
    wait_for_counts(&cluster, &json!({"enabling": 1, "waitingToEnable": 2}));
    nodes[0].heal();

    wait_at_gate(&nodes[1]);
    cluster.stop_api_server();
    nodes[1].sh("touch /run/go-on; systemctl start containerd");
    cluster.start_api_server();
    cluster.wait_for_pool("workers", 3);

    reports.wait_for("node3", "Enabled", |it| it.text("/status/phase") == "Enabled");
    let changing = |it: &&Value| it["spec"]["desired"]["grant"]["id"] != it["status"]["finished"]["grant"];
    assert!(reports.moments().iter().all(|fleet| fleet.values().filter(changing).count() <= 1));
    for (node, (_, starts)) in nodes.iter().zip(&before) {
        assert_eq!(node.containerd_starts(), starts + 1, "{}", node.name());
    }

    a_second_agent_waits_and_a_stopped_one_catches_up(&cluster, &nodes[0]);
    nodes[0].assert_unchanged_since(&before[0].0);
}

fn a_second_agent_waits_and_a_stopped_one_catches_up(cluster: &Cluster, node: &Node) {
    let first = node.agent();
    let first_pid = node.sh("pidof /sandbar-agent");
    let mut second = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "second", "namespace": NAMESPACE}});
    second["spec"] = first["spec"].clone();
    second["metadata"]["annotations"] = first["metadata"]["annotations"].clone();
    let second = cluster.apply(&second);
    let log = || cluster.try_kubectl(&["logs", "-n", NAMESPACE, second.name()]);
    wait_until("the second agent to wait", || log().and_then(|log| log.find("holds the host's lock").ok_or(log)));

    // The node is deselected while its agent does not run.
    node.sh(&format!("kill -STOP {first_pid}"));
    node.leave();
    wait_for_counts(cluster, &json!({"selected": 2, "waitingToDisable": 1}));
    assert!(!log().unwrap().contains("status changed"));
    cluster.delete("pod", &second.full_name());
    cluster.wait_until_gone("pod", &second.full_name());
    // The kubelet may have killed it by now.
    let _ = node.try_sh(&format!("kill -KILL {first_pid}"));
    node.wait_for_phase("Disabled");
}
