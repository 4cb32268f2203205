//! Each install method, runtime and container runtime, proved by a sandboxed pod.

mod crio;
mod kata;
mod lookalikes;
mod methods;
mod mirrors;
mod mixed;
mod other_runtimes;
mod rpm_ostree;
mod snapshotters;
mod users;

use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, Pod, Snapshot, Value, json, objects, wait_until};

use crate::support::{side_by_side, wait_for_failure};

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
        let asked = report.items("/spec/desired/extensions/0/handlers");
        let is_as_asked =
            |it: &Value| asked.iter().any(|own| (&own["name"], &own["verify"]) == (&it["name"], &it["verified"]));
        assert!(!handlers.is_empty() && handlers.iter().all(is_as_asked), "{handlers:?}");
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
        let pod = self.run_pod(name, handler);
        assert_eq!(pod.kernel(), GVISOR_KERNEL);
        pod
    }

    #[track_caller]
    fn run_pod(&self, name: &str, handler: &str) -> Pod<'a> {
        let of_class = json!({"spec": {"runtimeClassName": handler}});
        self.cluster.run_pod(&objects::merge(objects::pod(name, self.node.name()), &of_class))
    }
}

/// An extension's spec for gVisor, installed in this way.
fn gvisor(install: &Value) -> Value {
    json!({"runtime": "GVisor", "install": install, "handlers": [{"name": "runsc", "config": objects::GVISOR_CONFIG}]})
}

/// An extension's spec for these handlers, which all run Debian's crun. `version` is in the payload's file `VERSION`.
fn crun(cluster: &Cluster, version: &str, handlers: &Value) -> Value {
    let script =
        format!("cp '{}/usr/bin/crun' .; echo {version} >VERSION; tar -cf \"$OUT\" .", cluster.extras().display());
    let source = cluster.publish_made_by(&format!("crun-{version}.tar"), &script).source();
    let handler = |own: &Value| objects::merge(json!({"ociRuntime": "crun", "verify": "Pod"}), own);
    let handlers: Vec<_> = handlers.items("").iter().map(handler).collect();
    json!({"runtime": "Custom", "install": {"archive": {"sources": [source]}}, "handlers": handlers})
}

#[test]
fn other_runtimes_and_snapshotters_come_and_go_with_their_handlers() {
    let cluster = Cluster::shared();
    cluster.discard();
    let solo = |name| {
        cluster.node(name).install_extras();
        Solo::new(&cluster, &cluster.node(name))
    };
    side_by_side(&[
        &|| other_runtimes::crun_and_wasm(&solo("node1")),
        &|| snapshotters::nydus(&solo("node2")),
        &|| snapshotters::erofs_and_blockfile(&solo("node3")),
    ]);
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
