//! Ready means that a sandbox ran, and a version serves nobody until it has.

mod fresh;
mod no_answer;
mod versions;

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Node, Object, Value, json};

/// gVisor with this `config`, which makes a version that needs no download of its own.
fn configured(cluster: &sandbar_tests::Cluster, config: &str) -> Value {
    let handlers = json!({"spec": {"handlers": [{"name": "runsc", "config": config}]}});
    merge(objects::gvisor_extension("gvisor", &cluster.gvisor()), &handlers)
}

/// Waits until the node says, for this reason and in these words, that it has no answer.
#[track_caller]
fn wait_for_no_answer(node: &Node, reason: &str, words: &str) -> Value {
    node.wait_for(&format!("{reason}: {words}"), |report| {
        let says = |it: &Value| it["reason"] == reason && it.text("/message").contains(words);
        report.is_current() && (says(&report["status"]["next"]) || says(report.condition("Progressing")))
    })
}
