//! From a CVE to no sandbox on the old release and back again, and a pod that does not start.

use std::fs;
use std::process::Command;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, Object, Payload, Value, assert_has, json, run, wait_until};

use super::program::Plugin;
use crate::support::edit_pool;

const RELEASES: [&str; 2] = ["20260921.0", "20260928.0"];

/// In the layout of the makers' server.
fn publish(cluster: &Cluster, release: &str) -> Payload {
    let payload = cluster.publish_gvisor_with(release, &format!("echo {release} >release"));
    let (files, path) = (cluster.directory().join("files"), format!("gvisor/{release}/x86_64/gvisor.tar.zstd"));
    fs::create_dir_all(files.join(&path).with_file_name("")).unwrap();
    fs::rename(files.join(format!("{release}.tar.zst")), files.join(&path)).unwrap();
    Payload { url: payload.url.replace(&format!("{release}.tar.zst"), &path), ..payload }
}

fn sandboxed(name: &str, spec: &Value) -> Value {
    merge(merge(objects::pod(name, "node2"), &json!({"spec": {"runtimeClassName": "gvisor"}})), &json!({"spec": spec}))
}

fn releases(plugin: Plugin, flags: &str) -> Vec<String> {
    let mut all = plugin
        .json(&format!("pods -A {flags}"))
        .items("")
        .iter()
        .map(|it| it.text("/release").to_owned())
        .collect::<Vec<_>>();
    all.sort();
    all
}

#[test]
fn an_operator_closes_a_cve_goes_back_and_finds_out_why_a_pod_does_not_start() {
    let cluster = Cluster::shared();
    let (plugin, [old, _]) = (Plugin(&cluster), RELEASES.map(|release| publish(&cluster, release)));
    let [named_old, named_new] = RELEASES.map(|release| format!("gvisor {release}"));
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    cluster.apply(&merge(objects::gvisor_extension("gvisor", &old), &json!({"spec": {"version": RELEASES[0]}})));
    cluster.apply(&merge(objects::pool("workers", &["gvisor"]), &json!({"spec": {"rollout": {"maxUnavailable": 2}}})));
    for node in ["node2", "node3"] {
        cluster.node(node).join();
    }
    plugin.says("wait --timeout 5m");
    let (pod, selector) = (sandboxed("web", &json!({"nodeSelector": null})), json!({"matchLabels": {"app": "web"}}));
    let template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    let spec = json!({"replicas": 2, "selector": selector, "template": template});
    cluster.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}));
    let spec = json!({"selector": selector, "minAvailable": 2});
    cluster.apply(
        &json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}),
    );
    let bare = cluster.node("node2").run_sandbox("bare");
    cluster.wait_for("deployment", "web", "its pods", |it| it["status"]["readyReplicas"] == 2);

    plugin.says(&format!("upgrade gvisor --version {}", RELEASES[1]));
    plugin.says("wait --timeout 5m");
    assert_has(&plugin.fails("wait --for sandboxes-current --timeout 0"), &["older version: 3 on"]);
    assert_eq!(releases(plugin, "--outdated"), [&*named_old; 3]);
    let held_up_by = |cause: &str| {
        cluster.wait_for("sandboxpool", "workers", cause, |it| {
            it.condition("SandboxesCurrent").text("/message").contains(cause)
        })
    };
    edit_pool(&cluster, &json!({"disruption": {"outdatedSandboxes": "Evict"}}));
    held_up_by("PodDisruptionBudget default/web");
    cluster.patch("poddisruptionbudget", "web", &json!({"spec": {"minAvailable": 1}}));
    held_up_by("older version: 1 on 1 node; node2: no controller would create");
    bare.assert_undisturbed();
    bare.delete();
    plugin.says("wait --for sandboxes-current --timeout 5m");
    assert_eq!(releases(plugin, ""), [&*named_new; 2]);

    edit_pool(&cluster, &json!({"disruption": {"outdatedSandboxes": "Keep"}}));
    fs::remove_dir_all(cluster.directory().join("files/gvisor")).unwrap();
    assert_has(&plugin.says("history workers"), &[&named_old, &named_new, &old.digest[..19], "upgrade gvisor"]);
    assert_has(&plugin.says("undo workers"), &[&named_old]);
    plugin.says("wait --timeout 5m");
    assert_eq!(releases(plugin, "--outdated"), [&*named_new; 2]);
    assert_has(&plugin.says("verify workers"), &["node2  passed", "node3  passed"]);

    a_pod_with_too_little_memory(plugin);
    debug_logs_end_by_themselves(plugin);
}

fn a_pod_with_too_little_memory(plugin: Plugin) {
    let mut pod = sandboxed("small", &json!({}));
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "6Mi"}});
    let uid = plugin.0.apply(&pod)["metadata"]["uid"].take();
    let why = wait_until("the runtime to complain", || {
        let why = plugin.json("why pod/small");
        if why.items("/events").is_empty() || !why["log"].to_string().contains("level=error") {
            Err(why.to_string())
        } else {
            Ok(why)
        }
    });
    assert_has(&why["findings"].to_string(), &["memory limit is 6Mi"]);
    assert!(!why["log"].to_string().contains("web-"), "{why}");
    assert_has(&plugin.says("logs node2 --runtime --since 10m"), &[uid.as_str().unwrap(), "web-"]);

    let bundle = plugin.0.directory().join("failing.tar.gz");
    assert_eq!(plugin.json(&format!("gather {} --max-nodes 1", bundle.display()))["missing"], json!([]));
    for (file, text) in [
        ("failing/events.yaml", "small"),
        ("hosts/node2/facts.yaml", "containerd"),
        ("hosts/node2/runtime-config.txt", "io.containerd.runsc.v1"),
        ("hosts/node2/runtime.log", "RunPodSandbox"),
    ] {
        assert_has(
            &run(Command::new("tar").arg("-xzOf").arg(&bundle).args(["--wildcards", &format!("*/{file}")])),
            &[text],
        );
    }
    plugin.0.delete("pod", "small");
}

fn debug_logs_end_by_themselves(plugin: Plugin) {
    let node = plugin.0.node("node2");
    let (before, logs) = (node.sandbox_node()["status"].take(), "/var/log/sandbar-debug");
    let wait_for_logs = |exist| {
        wait_until("debugging to change", || (node.exists(logs) == exist).then_some(()).ok_or_else(String::new));
    };
    plugin.says("debug node2 --for 1h");
    wait_for_logs(true);
    let traced = node.run_sandbox("traced");
    assert_has(&plugin.says("why pod/traced --tail 5000"), &["--debug=true", "level=debug"]);
    plugin.says("debug node2 --for 2s");
    wait_for_logs(false);
    assert_has(&plugin.says("logs node2"), &["to=DEBUG", "to=INFO"]);
    assert!(!node.run_sandbox("quiet").kernel().is_empty() && !node.exists(logs));
    traced.assert_undisturbed();
    let after = node.sandbox_node()["status"].take();
    assert_eq!(
        [&after["configVersion"], &after["acceptedGrant"]],
        [&before["configVersion"], &before["acceptedGrant"]]
    );
}
