//! Five things that well-known operators got wrong, each with real agents.

use sandbar_api::keys::CLOSED_TAINT;
use sandbar_tests::objects::{self, READY_LABEL, merge};
use sandbar_tests::{Cluster, NAMESPACE, Node, Object, Value, json};

use crate::support::{
    apply_gvisor_with, change_config, current_version, edit_pool, is_open, wait_for_counts, wait_for_failure,
};

#[test]
fn membership_shows_at_once() {
    let cluster = Cluster::shared();
    let [one, two, three] = ["node1", "node2", "node3"].map(|name| cluster.node(name));
    apply_gvisor_with(&cluster, &json!({"startupTaints": ["example.com/new"], "rollout": {"maxUnavailable": 2}}));
    let empty = cluster.wait_for_pool("workers", 0);
    assert_eq!(empty.condition("Ready")["reason"], "NoNodesSelected");
    one.join();
    assert_eq!(cluster.wait_for_pool("workers", 1)["metadata"]["generation"], empty["metadata"]["generation"]);

    // The pause holds both nodes where the pool must show them.
    edit_pool(&cluster, &json!({"rollout": {"paused": true}}));
    one.leave();
    two.join();
    let swapping =
        wait_for_counts(&cluster, &json!({"selected": 1, "enabled": 0, "waitingToEnable": 1, "waitingToDisable": 1}));
    let mut named: Vec<_> = swapping.items("/status/attention").iter().map(|it| it.text("/node")).collect();
    named.sort_unstable();
    assert!(named == ["node1", "node2"] && !swapping.is("Ready") && !swapping.is("Stalled"));

    // An autoscaler's node: born with the ready label and a startup taint, and enabled through the pause.
    let nodes = cluster.record("node");
    let flags =
        format!("--node-labels=sandbox=true,{READY_LABEL}=true --register-with-taints=example.com/new:NoSchedule");
    let new = cluster.add_node("2.1", &[("/etc/default/kubelet", &format!("KUBELET_EXTRA_ARGS={flags}\n"))]);
    wait_for_counts(&cluster, &json!({"selected": 2, "enabled": 1, "waitingToEnable": 1}));
    assert_eq!(new.sandbox_node()["spec"]["desired"]["grant"]["exempt"], true);
    nodes.wait_for(new.name(), "open", |node| is_open(node) && !node.has_taint("example.com/new"));
    assert!(nodes.states(new.name()).iter().all(|node| node.label(READY_LABEL).is_some()));

    new.cut_power();
    cluster.delete("node", new.name());
    wait_for_counts(&cluster, &json!({"selected": 1, "enabled": 0, "waitingToEnable": 1}));
    cluster.wait_until_gone("sandboxnode", new.name());

    let selector = json!({"matchLabels": null, "matchExpressions": [
        {"key": "kubernetes.io/hostname", "operator": "In", "values": [two.name(), three.name()]},
    ]});
    edit_pool(&cluster, &json!({"nodeSelector": selector}));
    wait_for_counts(&cluster, &json!({"selected": 2, "waitingToEnable": 2, "waitingToDisable": 1}));
    edit_pool(&cluster, &json!({"rollout": {"paused": false}}));
    cluster.wait_for_pool("workers", 2);
    assert_eq!(one.sandbox_node().text("/status/phase"), "Disabled");
    cluster.discard();
}

#[test]
fn order_is_spec_then_prepared_then_current() {
    let cluster = Cluster::shared();
    let (node, reports) = (cluster.node("node3"), cluster.record("sandboxnode"));
    let assert_order = |old: &str| {
        let settled = reports.wait_for("node3", "a new version", |it| current_version(it) != old);
        let new = current_version(&settled).to_owned();
        let mut states = reports.states("node3");
        let began = states.iter().rposition(|it| it.text("/spec/desired/configVersion") != new).unwrap();
        states.drain(..began);
        let first = |check: &dyn Fn(&Value) -> bool| states.iter().position(check).unwrap();
        let accepted = first(&|it| it.text("/status/configVersion/desired") == new);
        assert!(accepted > 1, "the spec must change in a write of its own");
        assert_eq!(first(&|it| it.is("UpdatePrepared")), accepted);
        let moved = first(&|it| current_version(it) == new);
        assert!(accepted < first(&|it| it.is("UpdateComplete")) && states[moved - 1].is("UpdateComplete"));
        assert!(states[accepted..moved].iter().all(|it| current_version(it) == old && !it.is("Updated")));
        assert!(settled.is("Updated") && !settled.is("UpdatePrepared") && !settled.is("UpdateComplete"));
        new
    };

    cluster.apply_gvisor(&cluster.gvisor());
    node.join();
    let enabled = assert_order("none");
    let described = cluster.kubectl(&["describe", "sandboxnode", "node3"]);
    let versions = described.split("Config Version:\n").nth(1).unwrap().lines().take(2).collect::<String>();
    assert!(versions.matches(&enabled).count() == 2 && described.contains("UpdatePrepared"), "{described}");
    change_config(&cluster, "debug = \"false\"");
    let upgraded = assert_order(&enabled);
    node.leave();
    assert_eq!(assert_order(&upgraded), "none");
}

#[test]
fn dependency_readiness_follows_extensions_and_runtime_classes() {
    let cluster = Cluster::shared();
    let node = cluster.node("node2");
    let wait_for_reason = |reason: &str| {
        let pool = cluster
            .wait_for("sandboxpool", "workers", reason, |it| it.condition("ExtensionsReady")["reason"] == reason);
        assert!(!pool.is("ExtensionsReady") && !pool.is("Ready"));
    };
    let (extension, class) =
        (objects::gvisor_extension("gvisor", &cluster.gvisor()), objects::runtime_class("gvisor", "runsc"));
    node.join();
    cluster.apply(&objects::pool("workers", &["gvisor"]));
    wait_for_reason("ExtensionNotFound");
    cluster.apply(&extension);
    wait_for_reason("RuntimeClassNotFound");
    cluster.apply(&merge(class.clone(), &json!({"scheduling": null})));
    wait_for_reason("RuntimeClassUnguarded");
    assert!(node.sandbox_node()["spec"]["desired"].is_null());
    cluster.apply(&class);
    cluster.wait_for_pool("workers", 1);

    // Whatever breaks now, the node keeps what it has.
    let orders = node.sandbox_node()["spec"]["desired"].take();
    change_config(&cluster, "this is not TOML");
    wait_for_reason("ExtensionInvalid");
    cluster.delete("sandboxextension", "gvisor");
    wait_for_reason("ExtensionNotFound");
    cluster.apply(&extension);
    cluster.wait_for_pool("workers", 1);
    cluster.delete("runtimeclass", "gvisor");
    wait_for_reason("RuntimeClassNotFound");
    assert!(node.sandbox_node()["spec"]["desired"] == orders && is_open(&node.object()));

    node.leave();
    node.wait_for_phase("Disabled");
}

#[test]
fn aggregation_never_takes_silence_or_failure_for_success() {
    let cluster = Cluster::shared();
    let [_, broken, silent] = ["node1", "node2", "node3"].map(|name| cluster.node(name));
    let daemon_set = format!("{NAMESPACE}/sandbar-agent");
    let needs_label = |value: Value| json!({"spec": {"template": {"spec": {"nodeSelector": {"agent": value}}}}});
    let (pools, good_config) = (cluster.record("sandboxpool"), broken.read("/etc/containerd/config.toml"));

    // The agent's DaemonSet has not reached one node, and another's config has a typo that waits for a restart.
    cluster.node("node1").label("agent", Some("yes"));
    broken.label("agent", Some("yes"));
    cluster.patch("daemonset", &daemon_set, &needs_label("yes".into()));
    cluster.wait_for_sandbar();
    broken.write("/etc/containerd/config.toml", format!("{good_config}[oops\n"));
    let starts = broken.containerd_starts();
    cluster.nodes().iter().for_each(Node::join);
    apply_gvisor_with(&cluster, &json!({"rollout": {"maxUnavailable": 2}}));
    let mut waiter = cluster.command("kubectl");
    let mut waiter =
        waiter.args(["wait", "--for=condition=Ready", "sandboxpool/workers", "--timeout=10m"]).spawn().unwrap();

    let pool = wait_for_counts(&cluster, &json!({"selected": 3, "enabled": 1, "failedToEnable": 1, "unknown": 1}));
    assert!(!pool.is("Available") && pool.is("Progressing") && pool.is("Degraded") && !pool.is("AgentsReady"));
    let failed = wait_for_failure(&broken, "RuntimeConfigUnsafe");
    assert!(failed.text("/status/next/message").starts_with("/etc/containerd/config.toml, line"));
    assert_eq!(broken.containerd_starts(), starts);

    broken.write("/etc/containerd/config.toml", &good_config);
    let pool = wait_for_counts(&cluster, &json!({"enabled": 2, "unknown": 1}));
    assert!(!pool.is("Available") && pool.is("Progressing") && !pool.is("Degraded"));
    assert!(waiter.try_wait().unwrap().is_none(), "kubectl wait returned early");

    silent.label("agent", Some("yes"));
    assert!(waiter.wait().unwrap().success());
    assert!(cluster.nodes().iter().all(|node| is_open(&node.object())));
    pools.wait_for("workers", "Ready", |pool| pool.is("Ready"));
    assert!(pools.states("workers").iter().all(|pool| !pool.is("Ready") || pool["status"]["nodes"]["enabled"] == 3));
    cluster.patch("daemonset", &daemon_set, &needs_label(Value::Null));
}

#[test]
fn label_propagation_reaches_existing_nodes_and_spares_other_keys() {
    let cluster = Cluster::shared();
    let node = cluster.node("node1");
    node.label("team", Some("theirs"));
    node.label("shared", Some("same"));
    cluster.kubectl(&["taint", "node", "node1", "theirs=x:PreferNoSchedule"]);
    cluster.apply_gvisor(&cluster.gvisor());
    node.join();
    cluster.wait_for_pool("workers", 1);
    let marks = || {
        let node = node.object();
        json!([node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"]["taints"]])
    };
    let (before, host, grant) =
        (marks(), node.snapshot_of("/etc /var/lib/sandbar"), node.sandbox_node()["spec"]["desired"].take());
    // Ready at the new generation must mean that the Node has it, so nothing else is waited for.
    let set = |metadata: Value| {
        edit_pool(&cluster, &json!({"nodeMetadata": metadata}));
        cluster.wait_for_pool("workers", 1);
        node.object()
    };

    let taint = |value| json!([{"key": "tier", "value": value, "effect": "PreferNoSchedule"}]);
    let labels = json!({"tier": "a", "team": "ours", "shared": "same"});
    let added = set(json!({"labels": labels, "annotations": {"example.com/note": "a"}, "taints": taint("a")}));
    assert_eq!([added.label("tier"), added.label("team")], [Some("a"), Some("theirs")]);
    assert!(added["metadata"]["annotations"]["example.com/note"] == "a" && added.has_taint("tier"));
    let conflict = node.sandbox_node().condition("MetadataApplied").clone();
    assert!(conflict["reason"] == "MetadataConflict" && conflict.text("/message").contains("label team"), "{conflict}");

    let changed = set(json!({"labels": {"tier": "b"}, "annotations": {"example.com/note": "b"}, "taints": taint("b")}));
    assert!(changed.label("tier") == Some("b") && changed["metadata"]["annotations"]["example.com/note"] == "b");
    assert!(changed.items("/spec/taints").contains(&taint("b")[0]) && !changed.has_taint(CLOSED_TAINT));

    set(Value::Null);
    assert_eq!(marks(), before);
    assert_eq!(node.sandbox_node()["spec"]["desired"], grant);
    assert_eq!(host.differences(&node.snapshot_of("/etc /var/lib/sandbar")), [""; 0]);
}
