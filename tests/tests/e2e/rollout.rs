//! Rollouts with real agents. Their timing rules are tested on the controller alone.

use sandbar_tests::objects::{self, merge};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Object, assert_has, json};

use crate::plugin::program::Plugin;
use crate::support::{apply_gvisor_with, edit_pool, is_open, wait_for_counts};

#[test]
fn extensions_share_a_node_pools_hand_it_over_and_deletion_evicts_only_sandboxes() {
    let cluster = Cluster::shared();
    let node = cluster.node("node2");
    let (before, plain) = (node.snapshot(), node.run_pod("plain"));
    let mut second = objects::gvisor_extension("second", &cluster.gvisor());
    second["spec"]["handlers"][0]["name"] = "second".into();
    cluster.apply(&second);
    cluster.apply(&objects::runtime_class("second", "second"));
    apply_gvisor_with(&cluster, &json!({"extensions": ["gvisor", "second"]}));

    node.join();
    cluster.wait_for_pool("workers", 1);
    let handlers = node.sandbox_node()["status"]["handlers"].take();
    assert_eq!([&handlers[0]["verified"], &handlers[1]["verified"]], ["Sandbox"; 2]);
    let sandbox = node.run_sandbox("tenant");

    edit_pool(&cluster, &json!({"extensions": ["gvisor"]}));
    cluster.wait_for_pool("workers", 1);
    assert_eq!(node.object().label("handler.sandbar.dev/second"), None);
    assert_eq!(node.sh("grep -r second /etc/containerd || ls /var/lib/sandbar/current"), "runsc");

    // A label that flaps before the grant changes nothing on the host.
    let (host, starts) = (node.snapshot_of("/etc /var/lib/sandbar"), node.containerd_starts());
    node.leave();
    wait_for_counts(&cluster, &json!({"waitingToDisable": 1}));
    node.join();
    cluster.wait_for_pool("workers", 1);

    let spec = json!({"nodeSelector": {"matchLabels": {"sandbox": null, "heir": "true"}}, "disruption": {"runningSandboxes": "Evict"}});
    node.label("heir", Some("true"));
    cluster.apply(&merge(objects::pool("heir", &["gvisor"]), &json!({"spec": spec})));
    cluster.wait_for("sandboxpool", "heir", "a conflict", |pool| {
        pool["status"]["attention"][0]["reason"] == "NodeConflict"
    });
    node.leave();
    cluster.wait_for_pool("heir", 1);
    assert_eq!(host.differences(&node.snapshot_of("/etc /var/lib/sandbar")), [""; 0]);
    assert!(node.containerd_starts() == starts && is_open(&node.object()));
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);

    cluster.apply(&json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "keep-tenant"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "tenant"}}},
    }));
    cluster.delete("sandboxpool", "heir");
    node.wait_for("the pod and its budget to be named", |it| {
        let message = it.condition("Drained").text("/message");
        message.contains("default/tenant") && message.contains("PodDisruptionBudget keep-tenant")
    });
    assert_has(&Plugin(&cluster).says("why node2"), &["kubectl -n default edit poddisruptionbudget keep-tenant"]);
    sandbox.assert_undisturbed();
    assert!(node.object()["spec"]["unschedulable"].is_null());
    cluster.delete("poddisruptionbudget", "keep-tenant");
    cluster.wait_until_gone("sandboxpool", "heir");
    assert!(cluster.get("pod", "tenant").is_null());
    node.assert_unchanged_since(&before);
    plain.assert_undisturbed();
}
