//! A probe that cannot run is no success, and no fault of the version.

use sandbar_api::keys::PROBE_NAMESPACE;
use sandbar_tests::objects::{self, GVISOR_CONFIG};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, Value, assert_has, json, wait_until};

use super::{configured, wait_for_no_answer};
use crate::support::{apply_alone, current_version, is_open, side_by_side, wait_for_counts};

#[test]
fn a_probe_with_no_answer_proves_nothing_and_blames_nothing() {
    let cluster = Cluster::with_nodes(&["1.6", "1.7", "2.1"]);
    cluster.install_chart(
        "{controller: {nodeSelector: {kubernetes.io/hostname: node1}}, \
          probes: {timeout: 30s, resources: {requests: {cpu: 10m}}}}",
    );
    let (alone, reports) = (cluster.node("node1"), cluster.record("sandboxnode"));
    apply_alone(&cluster, &alone, configured(&cluster, GVISOR_CONFIG));
    cluster.apply_gvisor(&cluster.gvisor());
    cluster.nodes()[1..].iter().for_each(Node::join);
    cluster.wait_for_pool("workers", 2);
    alone.wait_for_phase("Enabled");

    side_by_side(&[&|| a_slow_network_plugin(&cluster, &alone), &|| an_image_out_of_reach_and_a_full_node(&cluster)]);
    a_quota(&cluster);
    a_webhook(&cluster);
    a_limit_range(&cluster);

    for change in reports.changes() {
        assert!(change.object["status"]["lastFailure"].is_null(), "{}", change.object.summary());
    }
}

/// A good version, told from the others by a word.
fn good(cluster: &Cluster, word: &str) -> Value {
    configured(cluster, &format!("log_path = \"/tmp/{word}.log\"\n{GVISOR_CONFIG}"))
}

/// Applies the extension, and gives the pool once it names a cause in these words. Nothing else may have moved.
#[track_caller]
fn assert_held_up(cluster: &Cluster, extension: &Value, words: &str) -> Value {
    let before = cluster.get("sandboxpool", "workers")["status"].take();
    cluster.apply(extension);
    let pool = cluster.wait_for("sandboxpool", "workers", words, |pool| {
        pool["status"]["configVersion"] != before["configVersion"]
            && pool.items("/status/attention").iter().any(|it| it.text("/message").contains(words))
    });
    assert!(!pool.is("Ready") && pool["status"]["lastVerified"] == before["lastVerified"], "{}", pool.summary());
    for node in &cluster.nodes()[1..] {
        assert_eq!(current_version(&node.sandbox_node()), before["lastVerified"]["configVersion"]);
        assert!(is_open(&node.object()));
    }
    pool
}

fn a_slow_network_plugin(cluster: &Cluster, node: &Node) {
    let old = node.sandbox_node();
    node.sh("cp -r /usr/lib/cni /run/cni-plugins; rm /usr/lib/cni/bridge");
    node.write(
        "/usr/lib/cni/bridge",
        "#!/bin/sh\nwhile [ -d /run/cni-plugins ]; do sleep 0.1; done\nexec /usr/lib/cni/bridge\n",
    );
    node.sh("chmod +x /usr/lib/cni/bridge");
    apply_alone(cluster, node, good(cluster, "network"));
    let waiting = wait_for_no_answer(node, "ProbePending", "");
    assert!(current_version(&waiting) == current_version(&old) && is_open(&node.object()));

    node.sh("cp --remove-destination /run/cni-plugins/bridge /usr/lib/cni/; rm -r /run/cni-plugins");
    node.wait_for("the new version", |it| current_version(it) != current_version(&old) && it.is("Updated"));
}

/// To the kubelet, a private image with no login is one that it cannot pull.
fn an_image_out_of_reach_and_a_full_node(cluster: &Cluster) {
    let [imageless, full] = ["node2", "node3"].map(|name| cluster.node(name));
    imageless.sh(
        "ctr -n k8s.io images tag localhost/sandbar:dev lab.test/kept:1; ctr -n k8s.io images rm localhost/sandbar:dev",
    );
    // Beside the agent's 5m, it leaves less than the probe's 10m.
    let cores: u32 = full.object().text("/status/allocatable/cpu").parse().unwrap();
    let mut filler = objects::pod("filler", full.name());
    filler["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": format!("{}m", cores * 1000 - 10)}});
    let filler = cluster.run_pod(&filler);

    assert_held_up(cluster, &good(cluster, "image"), "localhost/sandbar:dev");
    imageless.sh("ctr -n k8s.io images tag lab.test/kept:1 localhost/sandbar:dev");

    // Once the canary has proven the version, the full node takes it on that proof.
    wait_for_counts(cluster, &json!({"enabled": 2, "unproven": 1}));
    assert_eq!(full.sandbox_node()["status"]["unproven"], true);
    filler.assert_undisturbed();
    filler.delete();
    wait_for_counts(cluster, &json!({"enabled": 2, "unproven": 0}));
}

fn in_probe_namespace(kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "strict", "namespace": PROBE_NAMESPACE}, "spec": spec})
}

fn a_quota(cluster: &Cluster) {
    let quota = cluster.apply(&in_probe_namespace("ResourceQuota", &json!({"hard": {"pods": 0}}))).full_name();
    cluster.wait_for("resourcequota", &quota, "in force", |it| it["status"]["hard"]["pods"] == "0");
    let nonsense = configured(cluster, &format!("{GVISOR_CONFIG}platform = \"nonsense\"\n"));
    assert_held_up(cluster, &nonsense, "quota: strict");
    for node in &cluster.nodes()[1..] {
        assert_eq!(node.run_sandbox(node.name()).kernel(), GVISOR_KERNEL);
    }

    assert_held_up(cluster, &good(cluster, "quota"), "quota: strict");
    cluster.delete("resourcequota", &quota);
    cluster.wait_for_pool("workers", 2);
}

/// Its server is down, so the API server answers with an error of its own and not with a denial.
fn a_webhook(cluster: &Cluster) {
    cluster.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "strict"},
        "webhooks": [{
            "name": "strict.lab.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": "https://10.77.0.1:8443/"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": PROBE_NAMESPACE}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE"]}],
        }],
    }));
    wait_until("the webhook to be in force", || {
        let create = ["create", "configmap", "trial", "--namespace", PROBE_NAMESPACE, "--dry-run=server"];
        cluster.try_kubectl(&create).err().filter(|refusal| refusal.contains("strict.lab.test")).ok_or(String::new())
    });
    assert_held_up(cluster, &good(cluster, "webhook"), "strict.lab.test");
    cluster.delete("validatingwebhookconfiguration", "strict");
    cluster.wait_for_pool("workers", 2);
}

fn a_limit_range(cluster: &Cluster) {
    let limits = json!({"limits": [{"type": "Container", "default": {"memory": "900Ti"}}]});
    let range = cluster.apply(&in_probe_namespace("LimitRange", &limits)).full_name();
    let pool = assert_held_up(cluster, &good(cluster, "limits"), "LimitRange");
    assert_has(&pool["status"]["attention"].to_string(), &["memory"]);
    cluster.delete("limitrange", &range);
    cluster.wait_for_pool("workers", 2);
}
