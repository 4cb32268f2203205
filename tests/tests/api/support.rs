//! Controllers to run, and nodes to play.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandbar_tests::{Cluster, NAMESPACE, Object, Process, Value, json, objects, wait_until};

/// For tests that keep to a [`Scene`] of their own. It ends with the process.
pub static SHARED: LazyLock<(Cluster, Controller)> = LazyLock::new(|| {
    let cluster = api_server();
    let controller = Controller::start(&cluster, "shared", 18080);
    (cluster, controller)
});

pub fn api_server() -> Cluster {
    let cluster = Cluster::api_only();
    cluster.apply_manifests();
    cluster
}

/// It is built beside the directory that holds the tests.
pub fn binary() -> PathBuf {
    let path = env::current_exe().unwrap().parent().and_then(Path::parent).unwrap().join("sandbar-controller");
    assert!(path.exists(), "there is no {}: run `cargo build -p sandbar-controller`", path.display());
    path
}

pub struct Controller {
    pub process: Process,
    port: u16,
}

impl Controller {
    /// Returns when it is ready.
    pub fn start(cluster: &Cluster, identity: &str, port: u16) -> Self {
        let token = cluster.kubectl(&["create", "token", "sandbar-controller", "--namespace", NAMESPACE]);
        let kubeconfig = format!("KUBECONFIG={}", cluster.kubeconfig_with_token(&token).display());
        let flags = [format!("--identity={identity}"), format!("--metrics-address=127.0.0.1:{port}")];
        let process = cluster.spawn(identity, &["env", &kubeconfig, binary().to_str().unwrap(), &flags[0], &flags[1]]);
        let controller = Self { process, port };
        wait_until("the controller to be ready", || controller.get(cluster, "readyz"));
        controller
    }

    pub fn get(&self, cluster: &Cluster, path: &str) -> Result<String, String> {
        cluster.http_get(&format!("http://127.0.0.1:{}/{path}", self.port))
    }

    #[track_caller]
    pub fn wait_for_metric(&self, cluster: &Cluster, line: &str) {
        wait_until(line, || {
            let text = self.get(cluster, "metrics")?;
            if text.lines().any(|it| it == line) { Ok(()) } else { Err(text) }
        });
    }
}

/// A pool, an extension, a handler, a RuntimeClass and a label of one name. Its nodes are `NAME-1` and on.
pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub name: &'static str,
}

impl<'a> Scene<'a> {
    pub fn new(cluster: &'a Cluster, name: &'static str, nodes: u32, rollout: &Value) -> Self {
        let scene = Self { cluster, name };
        (1..=nodes).for_each(|node| scene.add_node(node));
        cluster.apply(&objects::runtime_class(name, name));
        cluster.apply(&scene.extension());
        cluster.apply(&objects::merge(scene.pool(), &json!({"spec": {"rollout": rollout}})));
        scene
    }

    pub fn extension(&self) -> Value {
        json!({
            "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": self.name},
            "spec": {"runtime": "GVisor", "install": {"preinstalled": {}}, "handlers": [{"name": self.name}]},
        })
    }

    pub fn pool(&self) -> Value {
        let mut pool = objects::pool(self.name, &[self.name]);
        pool["spec"]["nodeSelector"] = json!({"matchLabels": {self.name: "true"}});
        pool
    }

    pub fn node(&self, node: u32) -> String {
        format!("{}-{node}", self.name)
    }

    /// Selected, Ready, and with a Ready agent pod.
    pub fn add_node(&self, node: u32) {
        let (name, ready) = (self.node(node), json!({"conditions": [{"type": "Ready", "status": "True"}]}));
        let metadata = json!({"name": name, "labels": {self.name: "true"}});
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}));
        self.cluster.patch_status("node", &name, &ready);
        let labels = json!({"app.kubernetes.io/name": "sandbar", "app.kubernetes.io/component": "agent"});
        self.cluster.apply(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
            "spec": {
                "nodeName": name, "serviceAccountName": "sandbar-agent", "containers": [{"name": "a", "image": "a"}],
            },
        }));
        self.cluster.patch_status("pod", &format!("{NAMESPACE}/{name}"), &ready);
    }

    pub fn label(&self, node: u32, key: &str, value: Option<&str>) {
        self.cluster.patch("node", &self.node(node), &json!({"metadata": {"labels": {key: value}}}));
    }

    pub fn spec(&self, node: u32) -> Value {
        self.cluster.get("sandboxnode", &self.node(node))["spec"].take()
    }

    #[track_caller]
    pub fn wait_for_spec(&self, node: u32, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.cluster.wait_for("sandboxnode", &self.node(node), what, |it| !it.is_null() && check(&it["spec"]))
    }

    pub fn report(&self, object: &Value, mut status: Value) {
        status["observedGeneration"] = object["metadata"]["generation"].clone();
        self.cluster.patch_status("sandboxnode", object.name(), &status);
    }

    /// Waits for `spec.next`, and asks for a grant.
    #[track_caller]
    pub fn prepare(&self, node: u32) {
        let object = self.wait_for_spec(node, "a next version", |spec| spec["next"].is_object());
        let next = json!({
            "configVersion": object["spec"]["next"]["configVersion"], "state": "Prepared",
            "disruption": "RuntimeRestart", "reason": "WaitingForGrant", "message": "",
        });
        self.report(&object, json!({"phase": object["status"]["phase"].as_str().unwrap_or("Disabled"), "next": next}));
    }

    #[track_caller]
    pub fn granted(&self, node: u32) -> Value {
        self.wait_for_spec(node, "a grant", |spec| spec["desired"].is_object() && spec["next"].is_null())
    }

    /// Waits for a grant, and reports success.
    #[track_caller]
    pub fn finish(&self, node: u32) {
        let object = self.granted(node);
        let (desired, at) = (&object["spec"]["desired"], &object["spec"]["desired"]["grant"]["at"]);
        let available = if desired["state"] == "Enabled" { "True" } else { "False" };
        let available =
            json!({"type": "Available", "status": available, "reason": "R", "message": "", "lastTransitionTime": at});
        let status = json!({
            "phase": desired["state"], "configVersion": {"current": desired["configVersion"]}, "next": null,
            "finished": {"grant": desired["grant"]["id"], "at": at}, "conditions": [available],
        });
        self.report(&object, status);
    }

    #[track_caller]
    pub fn roll(&self, nodes: &[u32]) {
        for &node in nodes {
            self.prepare(node);
            self.finish(node);
        }
    }

    /// Waits until these are the pool's counts, and all others but `serving` are zero.
    #[track_caller]
    pub fn wait_for_counts(&self, counts: &Value) -> Value {
        self.cluster.wait_for("sandboxpool", self.name, &counts.to_string(), |pool| {
            let all = pool["status"]["nodes"].as_object().filter(|all| all.len() == 14 && pool.is_current());
            all.is_some_and(|all| {
                all.iter().all(|(state, count)| state == "serving" || count == counts.get(state).unwrap_or(&json!(0)))
            })
        })
    }

    #[track_caller]
    pub fn wait_for_reason(&self, condition: &str, reason: &str) -> Value {
        let check = |pool: &Value| pool.is_current() && pool.condition(condition)["reason"] == reason;
        self.cluster.wait_for("sandboxpool", self.name, &format!("{condition} for the reason {reason}"), check)
    }
}
