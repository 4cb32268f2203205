//! Each install method, runtime and container runtime, proved by a sandboxed pod.

mod crio;
mod kata;
mod lookalikes;
mod methods;
mod mirrors;
mod mixed;
mod rpm_ostree;
mod users;

use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, Pod, Snapshot, Value, json, objects, wait_until};

use crate::support::wait_for_failure;

/// A node with a pool and an extension of its own, both named after it, so that stories can run side by side.
struct Solo<'a> {
    cluster: &'a Cluster,
    node: Node<'a>,
}

impl<'a> Solo<'a> {
    fn new(cluster: &'a Cluster, node: &Node) -> Self {
        let own = json!({"spec": {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": node.name()}}}});
        cluster.apply(&objects::merge(objects::pool(node.name(), &[node.name()]), &own));
        Self { cluster, node: cluster.node(node.name()) }
    }

    /// Applies the extension with this spec, and a RuntimeClass named after each handler.
    fn offer(&self, version: &str, spec: &Value) {
        for handler in spec.items("/handlers") {
            self.cluster.apply(&objects::runtime_class(handler.text("/name"), handler.text("/name")));
        }
        self.cluster.apply(&json!({
            "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": self.node.name()},
            "spec": objects::merge(spec.clone(), &json!({"version": version})),
        }));
    }

    #[track_caller]
    fn enable(&self, version: &str, spec: &Value) -> Value {
        self.offer(version, spec);
        self.node.join();
        self.wait_until_serving(version)
    }

    #[track_caller]
    fn wait_until_serving(&self, version: &str) -> Value {
        let report = self.node.wait_for(&format!("version {version} to be served"), |report| {
            let desired = &report["spec"]["desired"];
            assert_ne!(report.condition("Degraded")["reason"], "ProbeFailed", "{}", report.summary());
            report.is_current()
                && desired["extensions"][0]["version"] == version
                && report["status"]["finished"]["grant"] == desired["grant"]["id"]
                && report["status"]["phase"] == "Enabled"
        });
        let handlers = report.items("/status/handlers");
        assert!(!handlers.is_empty() && handlers.iter().all(|it| it["verified"] == "Sandbox"), "{handlers:?}");
        report
    }

    /// Waits until the node reports that it cannot prepare, or has given up, and returns the message.
    #[track_caller]
    fn wait_until_failed(&self, reason: &str) -> String {
        wait_for_failure(&self.node, reason).condition("Degraded").text("/message").to_owned()
    }

    /// A pod of this handler that has seen another kernel.
    #[track_caller]
    fn run_sandbox(&self, name: &str, handler: &str) -> Pod<'a> {
        let sandboxed = json!({"spec": {"runtimeClassName": handler}});
        let pod = self.cluster.run_pod(&objects::merge(objects::pod(name, self.node.name()), &sandboxed));
        assert_eq!(pod.kernel(), GVISOR_KERNEL);
        pod
    }
}

/// An extension's spec for gVisor, installed in this way.
fn gvisor(install: &Value) -> Value {
    json!({"runtime": "GVisor", "install": install, "handlers": [{"name": "runsc", "config": objects::GVISOR_CONFIG}]})
}

/// Waits until a node that has left its pool is disabled, and checks that nothing of sandbar's stays.
#[track_caller]
fn assert_ends_clean(node: &Node, before: &Snapshot) {
    node.wait_for("to be released", |report| {
        report.is_current() && report["spec"]["pool"].is_null() && report["status"]["phase"] == "Disabled"
    });
    wait_until("sandbar's directory to go", || {
        node.try_sh("if [ -e /var/lib/sandbar ]; then find /var/lib/sandbar -maxdepth 2 >&2; exit 1; fi")
    });
    node.assert_unchanged_since(before);
    let object = node.object();
    let marks = json!([object["metadata"]["labels"], object["metadata"]["annotations"], object["spec"]]).to_string();
    assert!(!marks.contains("sandbar.dev/owned") && !marks.contains("handler.sandbar.dev"), "{marks}");
}
