//! Clusters that one test after another uses, because a reset costs less than a start.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::{Cluster, NAMESPACE, Object, Snapshot, Value, json, wait_until_within};

const MOST_AT_ONCE: usize = 2;
/// Past this, a new cluster is the quicker way.
const RESET_LIMIT: Duration = Duration::from_secs(40);

/// What is idle when the process ends is taken down by the lab itself.
static SHELF: Mutex<Shelf> = Mutex::new(Shelf { idle: Vec::new(), leased: 0 });
static RETURNED: Condvar = Condvar::new();

struct Shelf {
    idle: Vec<Reusable>,
    leased: usize,
}

/// One test's turn on a shared cluster.
pub struct Lease {
    reusable: Option<Reusable>,
    discard: AtomicBool,
}

impl Cluster {
    /// A cluster for this test alone, with `node1`, `node2` and `node3` on containerd 1.6, 1.7 and 2.1, sandbar
    /// installed from `manifests/`, and no pool.
    ///
    /// Tests need not clean up pools, extensions, RuntimeClasses, workloads in `default`, `/var/lib/sandbar`, or
    /// nodes' labels, annotations and taints. A cluster is thrown away if its test failed, or left other machines,
    /// other files in a [`crate::Node::snapshot`] or another spec for sandbar's pods. After any other lasting change,
    /// call [`Lease::discard`].
    pub fn shared() -> Lease {
        let shelf = SHELF.lock().unwrap_or_else(PoisonError::into_inner);
        let mut shelf =
            RETURNED.wait_while(shelf, |shelf| shelf.leased == MOST_AT_ONCE).unwrap_or_else(PoisonError::into_inner);
        shelf.leased += 1;
        let used = shelf.idle.pop();
        drop(shelf);

        // Made first, so that the turn is given back if the start fails.
        let mut lease = Lease { reusable: None, discard: AtomicBool::new(false) };
        lease.reusable = Some(used.filter(Reusable::try_reset).unwrap_or_else(Reusable::start));
        lease
    }
}

impl Lease {
    /// No later test gets this cluster.
    pub fn discard(&self) {
        self.discard.store(true, Ordering::Relaxed);
    }
}

impl Deref for Lease {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.reusable.as_ref().expect("a lease holds its cluster until it is dropped").cluster
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let kept = self.reusable.take().filter(|_| !thread::panicking() && !self.discard.load(Ordering::Relaxed));
        let mut clusters = SHELF.lock().unwrap_or_else(PoisonError::into_inner);
        clusters.idle.extend(kept);
        clusters.leased -= 1;
        RETURNED.notify_one();
    }
}

/// A cluster, and how it was when new.
struct Reusable {
    cluster: Cluster,
    nodes: Vec<(Value, Snapshot)>,
    runtime_classes: Vec<String>,
    workloads: [Value; 2],
}

impl Reusable {
    fn start() -> Self {
        let cluster = Cluster::with_nodes(&["1.6", "1.7", "2.1"]);
        cluster.install_sandbar();
        wait_for_reports(&cluster);
        Self {
            nodes: cluster.nodes().iter().map(|node| (node.object(), node.snapshot())).collect(),
            runtime_classes: cluster.list("runtimeclass", "").iter().map(Object::full_name).collect(),
            workloads: workloads(&cluster),
            cluster,
        }
    }

    fn try_reset(&self) -> bool {
        let reset = catch_unwind(AssertUnwindSafe(|| self.reset())).is_ok();
        if !reset {
            eprintln!("That was an earlier test's cluster, which could not be reset. This test gets a new one.");
        }
        reset
    }

    fn reset(&self) {
        let cluster = &self.cluster;
        assert_eq!(cluster.nodes().len(), self.nodes.len(), "a node was added");
        assert!(workloads(cluster) == self.workloads, "sandbar's pods were changed");
        for node in cluster.nodes() {
            node.heal();
            node.annotate(sandbar_api::keys::HOLD_ANNOTATION, None);
        }

        let in_default = |object: &Value| object.text("/metadata/namespace") == "default";
        for kind in ["deployment", "daemonset", "job", "poddisruptionbudget", "pod"] {
            self.delete_all(kind, in_default);
        }
        self.delete_all("sandboxpool", |_| true);
        self.delete_all("sandboxextension", |_| true);
        self.delete_all("runtimeclass", |class| !self.runtime_classes.contains(&class.full_name()));

        for (new, snapshot) in &self.nodes {
            let node = cluster.node(new.name());
            node.assert_unchanged_since(snapshot);
            node.sh("if mountpoint -q /var/lib/sandbar; then exit 1; fi; rm -rf /var/lib/sandbar/*");
            // A config that was put back by hand is a pending edit to the next agent.
            node.sh("[ -z \"$(find /etc/containerd -type f -cnewer /run/containerd/containerd.sock)\" ] || systemctl restart containerd");
            cluster.patch("node", new.name(), &restoring_patch(&node.object(), new));
        }
        // New agents and new SandboxNodes remember no failure, no repair and no log line of the last test.
        let agents = cluster.sandbar_pods("agent");
        self.delete_all("pod", |pod| agents.iter().any(|agent| agent.name() == pod.name()));
        for (new, _) in &self.nodes {
            cluster.delete("sandboxnode", new.name());
        }
        cluster.wait_for_sandbar();
        wait_for_reports(cluster);
    }

    fn delete_all(&self, kind: &str, doomed: impl Fn(&Value) -> bool) {
        wait_until_within(RESET_LIMIT, &format!("each {kind} of the last test to go"), || {
            let mut left = self.cluster.list(kind, "");
            left.retain(&doomed);
            for object in left.iter().filter(|object| object["metadata"]["deletionTimestamp"].is_null()) {
                self.cluster.delete(kind, &object.full_name());
            }
            left.first().map_or(Ok(()), |object| Err(object.summary()))
        });
    }
}

fn wait_for_reports(cluster: &Cluster) {
    for node in cluster.nodes() {
        node.wait_for("its agent's first report", Object::is_current);
    }
}

fn workloads(cluster: &Cluster) -> [Value; 2] {
    [("daemonset", "agent"), ("deployment", "controller")]
        .map(|(kind, name)| cluster.get(kind, &format!("{NAMESPACE}/sandbar-{name}"))["spec"].take())
}

/// A merge patch that gives a Node back the labels and annotations it began with, and opens it to pods.
fn restoring_patch(now: &Value, new: &Value) -> Value {
    let mut patch = json!({"spec": {"taints": null, "unschedulable": null}});
    for field in ["labels", "annotations"] {
        for node in [now, new] {
            for key in node["metadata"][field].as_object().into_iter().flat_map(|keys| keys.keys()) {
                patch["metadata"][field][key] = new["metadata"][field][key].clone();
            }
        }
    }
    patch
}
