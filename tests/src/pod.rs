//! Running pods, ordinary and sandboxed.

use crate::{Cluster, Node, Object, Value, json, objects, wait_until};

/// What `uname -r` says in the lab's gVisor.
pub const GVISOR_KERNEL: &str = "4.4.0";

/// A pod that was seen running. Dropping it leaves it be.
pub struct Pod<'a> {
    cluster: &'a Cluster,
    started: Value,
}

impl Cluster {
    /// Applies a pod and waits until it is Ready.
    #[track_caller]
    pub fn run_pod(&self, pod: &Value) -> Pod<'_> {
        let name = self.apply(pod).full_name();
        Pod { cluster: self, started: self.wait_for("pod", &name, "Ready", |pod| pod.is("Ready")) }
    }
}

impl<'a> Node<'a> {
    /// An ordinary pod on this node.
    #[track_caller]
    pub fn run_pod(&self, name: &str) -> Pod<'a> {
        self.cluster.run_pod(&objects::pod(name, self.name()))
    }

    /// A pod of the RuntimeClass `gvisor` on this node.
    #[track_caller]
    pub fn run_sandbox(&self, name: &str) -> Pod<'a> {
        let sandboxed = json!({"spec": {"runtimeClassName": "gvisor"}});
        self.cluster.run_pod(&objects::merge(objects::pod(name, self.name()), &sandboxed))
    }
}

impl Pod<'_> {
    pub fn name(&self) -> &str {
        self.started.name()
    }

    /// Of its first container, as it runs now.
    #[track_caller]
    pub fn container_id(&self) -> String {
        let pod = self.cluster.get("pod", &self.started.full_name());
        pod.text("/status/containerStatuses/0/containerID").replace("containerd://", "")
    }

    /// As containerd has recorded it for that container.
    #[track_caller]
    pub fn snapshotter(&self) -> String {
        let node = self.cluster.node(self.started.text("/spec/nodeName"));
        let info = node.sh(&format!("ctr -n k8s.io containers info {}", self.container_id()));
        info.parse::<Value>().expect("JSON from ctr").text("/Snapshotter").to_owned()
    }

    /// The kernel release that a pod of [`objects::pod`] printed.
    #[track_caller]
    pub fn kernel(&self) -> String {
        wait_until("a pod to print its kernel", || {
            let log = self.cluster.try_kubectl(&["logs", "-n", self.namespace(), self.name()])?;
            log.lines().next().map(str::to_owned).ok_or_else(|| "an empty log".to_owned())
        })
    }

    /// Runs a shell script in the pod.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        // A kubelet needs a moment to find a container runtime that has restarted.
        wait_until("a pod to take commands", || self.exec("true"));
        crate::command::must(self.exec(script), &format!("run `{script}` in pod {}", self.name()))
    }

    /// Asserts that this is still the same run of the same container, and that it is alive.
    #[track_caller]
    pub fn assert_undisturbed(&self) {
        assert_eq!(self.sh("echo alive"), "alive");
        let now = self.cluster.get("pod", &self.started.full_name());
        let container =
            ["containerID", "restartCount", "state"].map(|field| format!("/status/containerStatuses/0/{field}"));
        for pointer in container.iter().map(String::as_str).chain(["/metadata/uid", "/metadata/deletionTimestamp"]) {
            assert_eq!(now.pointer(pointer), self.started.pointer(pointer), "{pointer} of pod {}", self.name());
        }
    }

    /// Ends the container of a pod of [`objects::pod`], and waits until the kubelet has started it again.
    #[track_caller]
    pub fn restart_container(&self) {
        let (name, container) = (self.started.full_name(), "/status/containerStatuses/0");
        let id = |pod: &Value| pod.text(&format!("{container}/containerID")).to_owned();
        let old = id(&self.cluster.get("pod", &name));
        self.sh("true");
        // It may end before it has answered.
        let _ = self.exec("kill 1");
        self.cluster.wait_for("pod", &name, "a new container", |pod| {
            id(pod) != old && pod.pointer(&format!("{container}/state/running")).is_some()
        });
    }

    /// The file `VERSION` of each payload that one of its processes runs from, sorted and with no repeats.
    #[track_caller]
    pub fn versions(&self) -> Vec<String> {
        let pod = self.cluster.get("pod", &self.started.full_name());
        // A cgroup's name may have underscores for the dashes.
        let uid = pod.text("/metadata/uid").replace('-', ".");
        let container = pod.text("/status/containerStatuses/0/containerID").rsplit('/').next().unwrap_or_default();
        // A shim is outside the pod's cgroup, but works in its bundle.
        let script = format!(
            r#"for process in /proc/[0-9]*; do
                program=$(readlink $process/exe) && [[ $program == */payloads/*/files/* ]] || continue
                grep -qasE '{uid}|{container}' $process/{{cgroup,cmdline,cwd/config.json}} || continue
                cat "${{program%%/files/*}}/files/VERSION"
            done | sort -u"#
        );
        self.cluster.node(pod.text("/spec/nodeName")).sh(&script).lines().map(str::to_owned).collect()
    }

    /// Returns when it is gone.
    #[track_caller]
    pub fn delete(self) {
        self.cluster.delete("pod", &self.started.full_name());
        self.cluster.wait_until_gone("pod", &self.started.full_name());
    }

    fn namespace(&self) -> &str {
        self.started.text("/metadata/namespace")
    }

    fn exec(&self, script: &str) -> Result<String, String> {
        self.cluster.try_kubectl(&["exec", "-n", self.namespace(), self.name(), "--", "sh", "-c", script])
    }
}
