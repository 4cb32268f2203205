//! The shared API server, and what the controller and the agents would have written to it.

use std::sync::LazyLock;

use sandbar_api::{SandboxExtensionSpec, Target};
use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, NAMESPACE, Payload, Value, json};

use crate::program::Plugin;

/// With `manifests/` applied. It ends with the process.
pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::api_only();
    cluster.apply_manifests();
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    cluster
});

pub fn plugin() -> Plugin<'static> {
    Plugin(&CLUSTER)
}

pub fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({
        "type": type_, "status": status, "reason": reason, "message": "", "observedGeneration": 1,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    })
}

/// A pool and an extension, both of the name that the pool's nodes have as their label `test`.
pub struct Scene {
    name: &'static str,
    pub extension: Value,
    pub pool: Value,
    target: Target,
}

impl Scene {
    /// The pool has no status yet.
    pub fn new(name: &'static str) -> Self {
        let url = "https://mirror.example/gvisor.tar?signature=hunter2".to_owned();
        let extension = objects::gvisor_extension(name, &Payload { url, digest: format!("sha256:{:064}", 1) });
        let selector = json!({"spec": {"nodeSelector": {"matchLabels": {"sandbox": null, "test": name}}}});
        let pool = merge(objects::pool(name, &[name]), &selector);
        CLUSTER.apply(&extension);
        CLUSTER.patch_status("sandboxextension", name, &json!({"observedGeneration": 1}));
        CLUSTER.apply(&pool);
        let spec: SandboxExtensionSpec = serde_json::from_value(extension["spec"].clone()).unwrap();
        Self { name, extension, pool, target: Target::new(vec![spec.freeze(name).unwrap()]) }
    }

    pub fn report(&self, counts: &Value, true_condition: &str) {
        let ready = if true_condition == "Ready" { "ExtensionsReady" } else { "Ready" };
        let conditions = [condition(true_condition, "True", "AsSaid"), condition(ready, "Unknown", "AsSaid")];
        let version = &self.target.config_version;
        let status =
            json!({"observedGeneration": 1, "configVersion": version, "nodes": counts, "conditions": conditions});
        CLUSTER.patch_status("sandboxpool", self.name, &status);
    }

    /// A Ready Node with a ready agent. It has no address, so there is no kubelet to ask for a log. Returns its UID.
    pub fn add_node(&self, name: &str) -> Value {
        let metadata = json!({"name": name, "labels": {"test": self.name}});
        let mut node = CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}));
        let labels = json!({"app.kubernetes.io/name": "sandbar", "app.kubernetes.io/component": "agent"});
        CLUSTER.apply(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
            "spec": {
                "nodeName": name, "serviceAccountName": "sandbar-agent",
                "containers": [{"name": "agent", "image": "none"}],
            },
        }));
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        CLUSTER.patch_status("node", name, &ready);
        CLUSTER.patch_status("pod", &format!("{NAMESPACE}/{name}"), &ready);
        node["metadata"]["uid"].take()
    }

    pub fn add_enabled(&self, name: &str) {
        let at = "2026-01-01T00:00:00Z";
        let desired = merge(json!(self.target), &json!({"grant": {"id": 1, "at": at, "allows": "RuntimeRestart"}}));
        let status = json!({
            "phase": "Enabled", "configVersion": {"current": self.target.config_version},
            "finished": {"grant": 1, "at": at}, "conditions": [condition("Available", "True", "Verified")],
            "serving": true, "host": {"os": "Debian", "osVersion": "13", "architecture": "amd64", "kvm": false},
        });
        self.add(name, json!({"desired": desired}), status);
    }

    pub fn add_with_wrong_digest(&self, name: &str) {
        let next = json!({
            "configVersion": self.target.config_version, "state": "Failed", "reason": "DigestMismatch",
            "message": "gvisor.tar is \u{1b}[2Jsomething else",
        });
        let status = json!({"phase": "Failed", "configVersion": {"current": "none"}, "next": next});
        self.add(name, json!({"next": self.target}), status);
    }

    fn add(&self, name: &str, spec: Value, status: Value) {
        let spec = merge(
            spec,
            &json!({"nodeUID": self.add_node(name), "pool": self.name, "runtimeClasses": {"runsc": "gvisor"}}),
        );
        let metadata = json!({"name": name});
        CLUSTER.apply(
            &json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode", "metadata": metadata, "spec": spec}),
        );
        CLUSTER.patch_status("sandboxnode", name, &merge(status, &json!({"observedGeneration": 1})));
    }
}
