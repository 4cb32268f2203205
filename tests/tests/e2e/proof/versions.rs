//! An upgrade, good or bad, touches no running pod, and one wrong edit closes no fleet.

use std::sync::Mutex;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, NAMESPACE, Node, Object, Payload, Pod, Value, json, wait_until};

use crate::support::{edit_pool, for_all, is_open, wait_for_counts, wait_for_failure};

/// The first start waits, so that the test decides how long the version is being tried.
const BROKEN_SHIM: &str = r#"#!/bin/sh
case "$*" in *start) mkdir /run/trying && until [ -e /run/tried ]; do sleep 0.1; done ;; esac
echo this build is broken >&2
exit 1
"#;

#[test]
fn a_pod_keeps_its_version_and_its_node_stays_open() {
    let cluster = Cluster::shared();
    let nodes = cluster.nodes();
    let [one, two, three] = ["1", "2", "3"].map(|it| cluster.publish_gvisor_with(it, &format!("echo {it} >VERSION")));
    cluster.apply_gvisor(&one);
    edit_pool(&cluster, &json!({"rollout": {"maxUnavailable": 3, "canary": 0}}));
    nodes.iter().for_each(Node::join);
    cluster.wait_for_pool("workers", 3);
    let objects = cluster.record("node");
    let pods = Mutex::new(Vec::new());
    let start_pods = |version: &'static str| {
        for_all(&nodes, |node| {
            let pod = node.run_sandbox(&format!("{}-{version}", node.name()));
            pods.lock().unwrap().push((pod, version));
        });
    };
    let assert_pinned = |when: &str| {
        for_all(&pods.lock().unwrap(), |(pod, version): &(Pod, _)| {
            pod.restart_container();
            assert_eq!(pod.versions(), [*version], "{} {when}", pod.name());
        });
    };

    start_pods("1");
    init_containers_start_while_a_broken_version_is_tried(&cluster);
    assert_pinned("after a failed upgrade");

    move_to(&cluster, &two);
    without_agents(&cluster, || {
        for_all(&nodes, |node| drop(node.sh("systemctl restart containerd")));
        start_pods("2");
        assert_pinned("after an upgrade and a restart of containerd, with no agent");
    });

    // The first version is now neither the current one nor the one before.
    move_to(&cluster, &three);
    start_pods("3");
    move_to(&cluster, &two);
    assert_pinned("after an upgrade and the way back");
    for change in objects.changes() {
        assert!(is_open(&change.object), "{} was closed: {}", change.object.name(), change.object["spec"]);
    }

    a_mistyped_selector_closes_no_more_than_the_budget(&cluster);
}

fn move_to(cluster: &Cluster, payload: &Payload) {
    let old = cluster.get("sandboxpool", "workers")["status"]["configVersion"].take();
    cluster.apply(&objects::gvisor_extension("gvisor", payload));
    cluster.wait_for("sandboxpool", "workers", "a new version", |it| {
        it["status"]["configVersion"] != old && it.is("Ready")
    });
}

fn without_agents(cluster: &Cluster, work: impl FnOnce()) {
    let require = |label: Value| {
        let selector = json!({"spec": {"template": {"spec": {"nodeSelector": {"absent": label}}}}});
        cluster.patch("daemonset", &format!("{NAMESPACE}/sandbar-agent"), &selector);
        cluster.wait_for_sandbar();
    };
    require("true".into());
    work();
    require(Value::Null);
}

/// As CI systems make their pods: one container that fails to start ends the pod for good.
fn init_containers_start_while_a_broken_version_is_tried(cluster: &Cluster) {
    let nodes = cluster.nodes();
    let step = |index: usize| {
        let script = if index == 0 { "until [ -e /tmp/go ]; do sleep 0.1; done" } else { "true" };
        json!({"name": format!("step{index}"), "image": objects::BUSYBOX, "command": ["sh", "-c", script]})
    };
    let spec = json!({
        "runtimeClassName": "gvisor", "restartPolicy": "Never",
        "initContainers": (0..12).map(step).collect::<Vec<_>>(), "containers": [step(12)],
    });
    for_all(&nodes, |node| {
        cluster.apply(&merge(objects::pod(node.name(), node.name()), &json!({"spec": spec})));
        cluster.wait_for("pod", node.name(), "its first step", |pod| {
            pod["status"]["initContainerStatuses"][0]["state"]["running"].is_object()
        });
    });

    let script = format!("cat >containerd-shim-runsc-v1 <<'END'\n{BROKEN_SHIM}END");
    cluster.apply(&objects::gvisor_extension("gvisor", &cluster.publish_gvisor_with("broken", &script)));
    for_all(&nodes, |node| {
        wait_until("the broken version to be tried", || node.try_sh("test -d /run/trying"));
        // The container may end before it has answered.
        let _ = cluster.try_kubectl(&["exec", node.name(), "-c", "step0", "--", "touch", "/tmp/go"]);
        let ended = cluster.wait_for("pod", node.name(), "its end", |pod| {
            pod.text("/status/phase") != "Pending" && pod.text("/status/phase") != "Running"
        });
        assert_eq!(ended["status"]["phase"], "Succeeded", "{}", ended.summary());
        cluster.delete("pod", node.name());
        node.sh("touch /run/tried");
        let failed = wait_for_failure(node, "ProbeFailed");
        assert!(failed.is("Available"), "{}", failed.summary());
        node.sh("rm -r /run/trying /run/tried");
    });
}

/// Every node runs sandboxes, so none can finish leaving.
fn a_mistyped_selector_closes_no_more_than_the_budget(cluster: &Cluster) {
    let open = || cluster.list("node", "").iter().filter(|node| is_open(node)).count();
    let objects = cluster.record("node");
    let typo = json!({"matchLabels": {"sandbox": "ture"}});
    edit_pool(cluster, &json!({"nodeSelector": typo, "rollout": {"paused": true, "maxUnavailable": 1}}));
    wait_for_counts(cluster, &json!({"waitingToDisable": 3}));
    for node in cluster.nodes() {
        node.wait_for("Blocked", |it| it.is_current() && it["status"]["next"]["state"] == "Blocked");
    }
    assert_eq!(open(), 3, "a paused pool closed a node");

    edit_pool(cluster, &json!({"rollout": {"paused": false}}));
    wait_until("one node to close", || Some(open()).filter(|open| *open < 3).ok_or(String::new()));
    edit_pool(cluster, &json!({"nodeSelector": {"matchLabels": {"sandbox": "true"}}}));
    cluster.wait_for_pool("workers", 3);
    assert_eq!(open(), 3);
    assert!(objects.moments().iter().all(|nodes| nodes.values().filter(|node| !is_open(node)).count() <= 1));
}
