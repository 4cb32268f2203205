//! What several topics need.

use std::thread;

use sandbar_api::keys::CLOSED_TAINT;
use sandbar_tests::objects::{self, READY_LABEL, merge};
use sandbar_tests::{Cluster, Node, Object, Value, json};

/// Runs `work` for each item at the same time.
pub fn for_all<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    thread::scope(|scope| {
        for item in items {
            scope.spawn(|| work(item));
        }
    });
}

pub fn side_by_side(stories: &[&(dyn Fn() + Sync)]) {
    for_all(stories, |story| story());
}

/// Gives a node a pool of its own name, with an extension of that name.
pub fn apply_alone(cluster: &Cluster, node: &Node, mut extension: Value) {
    extension["metadata"]["name"] = node.name().into();
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    cluster.apply(&extension);
    let selector = json!({"matchLabels": {"kubernetes.io/hostname": node.name()}});
    let mut pool = objects::pool(node.name(), &[node.name()]);
    pool["spec"]["nodeSelector"] = selector;
    cluster.apply(&pool);
}

pub fn edit_pool(cluster: &Cluster, spec: &Value) {
    cluster.patch("sandboxpool", "workers", &json!({"spec": spec}));
}

/// The pool `workers` with gVisor and this spec laid over the defaults.
pub fn apply_gvisor_with(cluster: &Cluster, spec: &Value) {
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    cluster.apply(&objects::gvisor_extension("gvisor", &cluster.gvisor()));
    cluster.apply(&merge(objects::pool("workers", &["gvisor"]), &json!({"spec": spec})));
}

/// Makes a new version of the extension `gvisor` that needs no download.
pub fn change_config(cluster: &Cluster, line: &str) {
    let handler = json!({"name": "runsc", "config": format!("{}{line}\n", objects::GVISOR_CONFIG)});
    cluster.patch("sandboxextension", "gvisor", &json!({"spec": {"handlers": [handler]}}));
}

#[track_caller]
pub fn wait_for_counts(cluster: &Cluster, counts: &Value) -> Value {
    let matches = |pool: &Value| counts.as_object().unwrap().iter().all(|(key, n)| pool["status"]["nodes"][key] == *n);
    cluster.wait_for("sandboxpool", "workers", &counts.to_string(), |pool| pool.is_current() && matches(pool))
}

/// Waits until the node has failed for this reason.
#[track_caller]
pub fn wait_for_failure(node: &Node, reason: &str) -> Value {
    node.wait_for(reason, |it| {
        it.is_current() && it["status"]["phase"] == "Failed" && it.condition("Degraded")["reason"] == reason
    })
}

/// Whether the scheduler would send a sandboxed pod to this Node.
pub fn is_open(node: &Value) -> bool {
    node.label(READY_LABEL).is_some() && !node.has_taint(CLOSED_TAINT)
}

pub fn current_version(report: &Value) -> &str {
    report.text("/status/configVersion/current")
}
