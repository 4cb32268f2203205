//! One pool over containerd, k3s and CRI-O, from an image in a private registry.

use std::thread;

use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, REGISTRY_PASSWORD, assert_has, json, objects, wait_until};

use super::{assert_ends_clean, mirrors};

const WRONG_PASSWORD: &str = "not-the-right-one";
/// `lab:` and that password in base64, as a request's header has them.
const WRONG_LOGIN: &str = "bGFiOm5vdC10aGUtcmlnaHQtb25l";
const K3S_DIR: &str = "/var/lib/rancher/k3s/agent/etc/containerd";
const K3S_TEMPLATE: &str = "{{ template \"base\" . }}\n{{ if .IsRunningInUserNS }}\nnot TOML\n{{ end }}\n";

#[test]
fn a_private_image_reaches_containerd_k3s_and_crio_in_one_pool() {
    let cluster = Cluster::with_nodes(&["1.7"]);
    cluster.install_chart(&cluster.registry_values(WRONG_PASSWORD).to_string());
    mirrors::a_copy_arrives_through_the_nodes_mirror_and_login(&cluster, &cluster.node("node1"));
    let extension = objects::gvisor_extension("gvisor", &cluster.gvisor());
    let from_image = json!({"spec": {"install": {"archive": {"sources": [{"image": cluster.push_gvisor()}]}}}});
    cluster.apply(&objects::merge(extension, &from_image));
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    let at_once = json!({"spec": {"rollout": {"maxUnavailable": 4}}});
    cluster.apply(&objects::merge(objects::pool("workers", &["gvisor"]), &at_once));

    let first = cluster.node("node1");
    let first_before = first.snapshot();
    a_wrong_password_is_reported_and_not_shown(&cluster, &first);
    cluster.registry_values(REGISTRY_PASSWORD);

    let template = format!("{K3S_DIR}/config-v3.toml.tmpl");
    let others = [
        (cluster.add_k3s_node(&[]), "k3s-agent", format!("{K3S_DIR}/config-v3.toml.d/50-sandbar-handlers.toml")),
        (cluster.add_k3s_node_without_imports(&[(&template, K3S_TEMPLATE)]), "k3s-agent", template.clone()),
        (cluster.add_crio_node(&[]), "crio", "/etc/crio/crio.conf.d/99-sandbar-handlers.conf".to_owned()),
    ];
    wait_until("the new password to reach the first agent", || {
        // A change to a pod makes the kubelet refresh its Secrets at once.
        let touch = json!({"metadata": {"annotations": {"touched": jiff::Timestamp::now().to_string()}}});
        cluster.patch("pod", &first.agent().full_name(), &touch);
        first.try_sh(&format!("grep -rq {REGISTRY_PASSWORD} /var/lib/kubelet/pods/*/volumes/kubernetes.io~secret"))
    });
    first.annotate("sandbar.dev/retry", Some("with the right password"));
    first.wait_for_phase("Enabled");
    let files = first.sh("cd /var/lib/sandbar/payloads/*/files; find . -type f | sort | xargs");
    assert_eq!(files, "./containerd-shim-runsc-v1 ./emptied/new ./runsc");
    assert_eq!(first.run_sandbox("on-containerd").kernel(), GVISOR_KERNEL);

    thread::scope(|scope| {
        for (node, unit, file) in &others {
            scope.spawn(move || joins_and_leaves(node, unit, file));
        }
    });
    assert_eq!(others[1].0.read(&template), K3S_TEMPLATE);
    cluster.delete("pod", "on-containerd");
    first.leave();
    assert_ends_clean(&first, &first_before);
}

fn a_wrong_password_is_reported_and_not_shown(cluster: &Cluster, node: &Node) {
    node.join();
    let report = node.wait_for_phase("Failed");
    assert_eq!(report["status"]["next"]["reason"], "DownloadFailed");
    assert_has(report.text("/status/next/message"), &[&cluster.private_registry(), "pull secret"]);
    let pool = cluster.wait_for_condition("sandboxpool", "workers", "Degraded");
    let shown = json!([report, pool, cluster.list("event", ""), node.agent_log()]).to_string();
    assert!(!shown.contains(WRONG_PASSWORD) && !shown.contains(WRONG_LOGIN), "{shown}");
}

/// `file` is where the handler belongs, and `unit` is what reads it.
fn joins_and_leaves(node: &Node, unit: &str, file: &str) {
    let own_files = || node.snapshot_of(if unit == "crio" { "/etc/crio" } else { K3S_DIR });
    let (before, own_before, starts) = (node.snapshot(), own_files(), node.starts_of(unit));
    let ordinary = node.run_pod(&format!("ordinary-{}", node.name()));
    node.join();
    assert_eq!(node.wait_for_phase("Enabled")["status"]["handlers"][0]["verified"], "Sandbox");
    assert_has(&node.read(file), &["/var/lib/sandbar/current/runsc/containerd-shim-runsc-v1"]);
    assert_eq!(node.starts_of(unit), starts + 1);
    let sandbox = node.run_sandbox(&format!("sandbox-{}", node.name()));
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);

    node.leave();
    let blocked = node.wait_for("to wait for its sandbox", |it| it["status"]["next"]["reason"] == "SandboxesRunning");
    assert_eq!(blocked["status"]["next"]["blockedBy"], json!([format!("default/{}", sandbox.name())]));
    sandbox.assert_undisturbed();
    sandbox.delete();
    assert_ends_clean(node, &before);
    assert_eq!(own_before.differences(&own_files()), [""; 0]);
    assert_eq!(node.starts_of(unit), starts + 2);
    ordinary.assert_undisturbed();
}
