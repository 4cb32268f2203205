//! Installing sandbar as a user does, and finding its pods.

use std::env;
use std::path::PathBuf;

use crate::command::{input, must, repository, run};
use crate::{Cluster, Node, Object, Payload, Value, objects, wait_until};

pub const NAMESPACE: &str = "sandbar-system";

impl Cluster {
    /// `kubectl apply --server-side -k manifests`, with the image loaded and the pods waited for.
    pub fn install_sandbar(&self) {
        self.load_sandbar_image();
        self.apply_manifests();
        self.wait_for_sandbar();
    }

    /// Installs or upgrades the release `sandbar` from `manifests/chart`, with values in YAML or JSON.
    /// The image is loaded and the pods are waited for.
    pub fn install_chart(&self, values: &str) {
        self.load_sandbar_image();
        let release = ["helm", "upgrade", "--install", "sandbar", "manifests/chart", "--values", "-"];
        run(self.lab(&release).args(["--namespace", NAMESPACE, "--create-namespace"]).stdin(input(values.as_bytes())));
        self.wait_for_sandbar();
    }

    /// The chart, with the controller on `node1` and with time for a node under software emulation.
    pub fn install_for_vm(&self) {
        self.install_chart(
            "{controller: {nodeSelector: {kubernetes.io/hostname: node1}}, \
              agent: {guardTimeout: 5m}, probes: {timeout: 10m}}",
        );
    }

    /// The objects alone, which is all that an API-only cluster can take. Returns when the CRDs are served.
    pub fn apply_manifests(&self) {
        self.kubectl(&["apply", "--server-side", "-k", "manifests"]);
        for kind in ["sandboxextension", "sandboxpool", "sandboxnode"] {
            wait_until(&format!("{kind}s to be served"), || self.try_list(kind, ""));
        }
    }

    pub fn load_sandbar_image(&self) {
        let image = env::var_os("SANDBAR_IMAGE").map_or_else(|| repository("target/image/sandbar.tar"), PathBuf::from);
        assert!(image.exists(), "there is no {}: run `make image PROFILE=dev`", image.display());
        self.load_image(&image);
    }

    /// Waits until all agents and controllers are Ready, and no old one is left.
    #[track_caller]
    pub fn wait_for_sandbar(&self) {
        let count = |object: &Value, pointer: &str| object.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        for (kind, component, wanted, updated) in [
            ("daemonset", "agent", "/status/desiredNumberScheduled", "/status/updatedNumberScheduled"),
            ("deployment", "controller", "/spec/replicas", "/status/updatedReplicas"),
        ] {
            wait_until(&format!("every {component} to be Ready"), || {
                let owner = self.try_get(kind, &format!("{NAMESPACE}/sandbar-{component}"))?;
                let pods = self.try_list("pod", &selector(component))?;
                let rolled_out = owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
                    && [count(&owner, updated), pods.len() as u64] == [count(&owner, wanted); 2];
                if !owner.is_null() && rolled_out && pods.iter().all(is_serving) {
                    Ok(())
                } else {
                    Err(owner.summary())
                }
            });
        }
    }

    /// Applies the extension and the RuntimeClass `gvisor`, and the pool `workers`, which nodes [`Node::join`].
    pub fn apply_gvisor(&self, payload: &Payload) {
        self.apply(&objects::runtime_class("gvisor", "runsc"));
        self.apply(&objects::gvisor_extension("gvisor", payload));
        self.apply(&objects::pool("workers", &["gvisor"]));
    }

    /// Waits until a pool is Ready with this many nodes, all enabled. The count tells the new Ready from the old.
    #[track_caller]
    pub fn wait_for_pool(&self, name: &str, enabled: u64) -> Value {
        self.wait_for("sandboxpool", name, &format!("Ready with {enabled} nodes"), |pool| {
            let nodes = &pool["status"]["nodes"];
            pool.is_current() && pool.is("Ready") && nodes["selected"] == enabled && nodes["enabled"] == enabled
        })
    }

    /// The pods of `agent` or `controller`.
    #[track_caller]
    pub fn sandbar_pods(&self, component: &str) -> Vec<Value> {
        self.list("pod", &selector(component))
    }
}

impl Node<'_> {
    /// Waits until it has a Ready agent, and returns that pod.
    #[track_caller]
    pub fn agent(&self) -> Value {
        wait_until(&format!("a Ready agent on {}", self.name()), || {
            let mut pods = self.cluster.try_list("pod", &selector("agent"))?;
            pods.retain(|pod| pod.text("/spec/nodeName") == self.name() && is_serving(pod));
            pods.pop().ok_or_else(|| "none".to_owned())
        })
    }

    /// The logs of all agent containers that the node still keeps, oldest first. Needs no API server or runtime.
    #[track_caller]
    pub fn agent_log(&self) -> String {
        must(self.try_log("agent"), "read the agent's log")
    }

    /// SIGKILL to this node's `agent` or `controller`. The kubelet starts it again.
    #[track_caller]
    pub fn kill(&self, component: &str) {
        // Only processes in the node's pid namespace can be seen from there.
        self.sh(&format!("pids=$(pidof /sandbar-{component} sandbar-{component}); kill -KILL $pids"));
    }

    pub(crate) fn try_log(&self, component: &str) -> Result<String, String> {
        let files = format!("/var/log/pods/{NAMESPACE}_sandbar-{component}-*/*/*.log");
        self.try_sh(&format!("shopt -s nullglob; sort -s -k 1,1 {files} /dev/null | cut -d ' ' -f 4-"))
    }
}

fn selector(component: &str) -> String {
    format!("app.kubernetes.io/name=sandbar,app.kubernetes.io/component={component}")
}

fn is_serving(pod: &Value) -> bool {
    pod.is("Ready") && pod["metadata"]["deletionTimestamp"].is_null()
}
