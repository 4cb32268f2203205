//! An air gap: the plugin copies a release into a real registry, and a node fetches it as its pods would.

use std::fs;

use sandbar_tests::{Cluster, Node, Object, REGISTRY_PASSWORD, REGISTRY_USER, Value, assert_has, json, objects, run};

use super::{Solo, assert_ends_clean};
use crate::plugin::program::Plugin;

/// No DNS knows it, so only a mirror can serve it.
const UPSTREAM: &str = "sandboxes.invalid";
const PROVIDER: &str = "/etc/kubernetes/providers/cloud";

/// The node has containerd 1.7, and the chart has no login that works.
pub fn a_copy_arrives_through_the_nodes_mirror_and_login(cluster: &Cluster, node: &Node) {
    let registry = cluster.private_registry();
    let copy = mirror(cluster, &registry);
    assert_eq!(mirror(cluster, &registry), copy);
    let image = copy.text("/spec/install/archive/sources/0/image");
    assert!(image.starts_with(&format!("{registry}/copies/gvisor@sha256:")), "{copy}");
    assert_eq!(copy["spec"]["handlers"][0]["config"], objects::GVISOR_CONFIG);

    set_up(node, &registry);
    let (before, solo) = (node.snapshot(), Solo::new(cluster, node));
    cluster.patch("sandboxpool", node.name(), &json!({"spec": {"rollout": {"paused": true}}}));
    let mut spec = copy["spec"].clone();
    spec["install"]["archive"]["sources"][0]["image"] = image.replace(&registry, UPSTREAM).into();
    solo.offer("copy", &spec);
    node.join();
    let message = solo.wait_until_failed("DownloadFailed");
    assert_has(&message, &["the mirror localhost:5001", "credential provider \"cloud\"", "the registry sandboxes"]);

    node.sh("touch /run/has-a-role");
    node.annotate("sandbar.dev/retry", Some("with a role"));
    node.wait_for("Prepared", |report| report.is_current() && report["status"]["next"]["state"] == "Prepared");
    assert_eq!(node.sh("ls /var/lib/sandbar/payloads/*/files | xargs"), "containerd-shim-runsc-v1 runsc");
    assert_has(&node.read("/run/provider-was-asked"), &[&format!("\"{UPSTREAM}/copies/gvisor\"")]);
    assert!(!node.agent_log().contains(REGISTRY_PASSWORD));

    node.leave();
    assert_ends_clean(node, &before);
    cluster.delete("sandboxpool", node.name());
    cluster.wait_until_gone("sandboxpool", node.name());
    cluster.delete("runtimeclass", "runsc");
    cluster.delete("sandboxextension", node.name());
}

fn mirror(cluster: &Cluster, registry: &str) -> Value {
    let home = tempfile::tempdir().unwrap();
    let login = json!({"auths": {registry: {"username": REGISTRY_USER, "password": REGISTRY_PASSWORD}}});
    let (file, extension) = (home.path().join("gvisor.json"), objects::gvisor_extension("gvisor", &cluster.gvisor()));
    fs::write(&file, extension.to_string()).unwrap();
    let mut command = Plugin(cluster).command(&format!("mirror gvisor {registry}/copies -o json"));
    command.arg("-f").arg(file).arg("--ca-bundle").arg(cluster.directory().join("pki/ca.crt"));
    command.env("DOCKER_CONFIG", home.path()).env("NO_PROXY", "*");
    if !cluster.directory().join("private-registry/docker/registry/v2/repositories/copies").exists() {
        assert_has(&sandbar_tests::try_run(&mut command).unwrap_err(), &["wants a login", "docker login"]);
    }
    fs::write(home.path().join("config.json"), login.to_string()).unwrap();
    serde_json::from_str(&run(&mut command)).unwrap()
}

/// The first mirror is down, and the second listens on the node's own loopback, as Spegel and Dragonfly do.
fn set_up(node: &Node, registry: &str) {
    let hosts = "[host.\"http://localhost:5002\"]\n[host.\"https://localhost:5001\"]\nskip_verify = true\n";
    node.write(&format!("/etc/containerd/certs.d/{UPSTREAM}/hosts.toml"), hosts);
    let table = "[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = \"/etc/containerd/certs.d\"\n";
    node.write("/etc/containerd/config.toml", format!("{}\n{table}", node.read("/etc/containerd/config.toml")));

    let version = "credentialprovider.kubelet.k8s.io/v1";
    let provider = json!({
        "name": "cloud", "apiVersion": version, "matchImages": ["*.invalid"], "defaultCacheDuration": "1h",
        "env": [{"name": "ROLE", "value": "/run/has-a-role"}],
    });
    let config =
        json!({"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [provider]});
    node.write("/etc/kubernetes/providers.json", config.to_string());
    let answer = json!({
        "apiVersion": version, "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
        "auth": {UPSTREAM: {"username": REGISTRY_USER, "password": REGISTRY_PASSWORD}},
    });
    let is_in_the_nodes_network = "ss -Hltn | grep -q :5001";
    let script = format!("cat >/run/provider-was-asked\ntest -e \"$ROLE\"\n{is_in_the_nodes_network}\necho '{answer}'");
    node.write(PROVIDER, format!("#!/bin/sh -e\n{script}\n"));
    let flags = "--image-credential-provider-config=/etc/kubernetes/providers.json \
                 --image-credential-provider-bin-dir=/etc/kubernetes/providers";
    node.write("/etc/default/kubelet", format!("KUBELET_EXTRA_ARGS={flags}\n"));
    node.sh(&format!(
        "chmod +x {PROVIDER}
        systemd-run --socket-property=ListenStream=127.0.0.1:5001 /usr/lib/systemd/systemd-socket-proxyd {registry}
        systemctl restart containerd kubelet"
    ));
}
