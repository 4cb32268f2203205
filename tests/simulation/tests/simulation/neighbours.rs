//! Other operators, admission rules, and pods that do not leave quietly.

use std::time::Duration;

use sandbar_api::keys::{CLOSED_TAINT, ready_label};
use sandbar_simulation::objects::extension;
use sandbar_simulation::{Fault, Kind, World};
use serde_json::{Value, json};

use crate::support::{NODE, edit_pool, enabled, pass, read, standing, status, world};

fn node(world: &World) -> Value {
    Value::clone(&world.get(Kind::Node, NODE))
}

fn pod(name: &str, owner: Option<&str>, tolerations: &Value) -> Value {
    let owners = Vec::from_iter(owner.map(|kind| json!({"kind": kind, "controller": true})));
    let metadata = json!({
        "namespace": "a", "name": name, "creationTimestamp": "2026-01-01T00:00:00Z", "ownerReferences": owners,
    });
    json!({"metadata": metadata, "spec": {"tolerations": tolerations}})
}

#[test]
fn a_stuck_machine_config_update_is_named_and_lets_our_packages_go() {
    for state in ["Degraded", "Unreconcilable"] {
        let (mut world, machine) = enabled("rpmOstree");
        for (key, value) in [("state", state), ("reason", "needs libibverbs"), ("desiredConfig", "new")] {
            let annotations = json!({format!("machineconfiguration.openshift.io/{key}"): value});
            world.store().patch(Kind::Node, NODE, &json!({"metadata": {"annotations": annotations}}));
        }
        world.set_extension(extension("rpmOstree", "two"));
        pass(&mut world, 1);
        let next = &status(&world)["next"];
        assert_eq!([&next["state"], &next["reason"]], ["Blocked", "MachineConfigDegraded"]);
        assert!(next["message"].to_string().contains(&format!("{state}: needs libibverbs")), "{next}");

        world.select(NODE, false);
        pass(&mut world, 2);
        assert_eq!((standing(&world), read(&machine, "/usr/bin/runsc")), ("Disabled AsExpected".to_owned(), None));
    }
}

#[test]
fn a_deployment_that_someone_replaced_is_staged_again() {
    let (mut world, machine) = world("rpmOstree", &json!({"reboot": "Manual"}));
    world.select(NODE, true);
    pass(&mut world, 1);
    machine.update_os();
    pass(&mut world, 2);
    assert_eq!(standing(&world), "Enabling AsExpected");
    assert!(read(&machine, "/run/reboot-required").is_some());
    machine.begin_shutdown();
    pass(&mut world, 2);
    assert_eq!((standing(&world), &status(&world)["lastFailure"]), ("Enabled AsExpected".to_owned(), &Value::Null));
}

#[test]
fn bare_pods_are_named_before_the_cordon_and_evicted_if_the_pool_allows() {
    let (mut world, machine) = world("rpmOstree", &json!({}));
    machine.bind_pod(&pod("guard", None, &json!([])));
    world.select(NODE, true);
    world.settle(Duration::from_mins(1), |world| assert_ne!(node(world)["spec"]["unschedulable"], true));
    let next = &status(&world)["next"];
    assert_eq!([&next["state"], &next["reason"]], ["Blocked", "BarePodsRunning"]);
    assert!(next["message"].to_string().contains("a/guard"), "{next}");
    assert!(world.get(Kind::SandboxNode, NODE)["spec"]["desired"].is_null());

    edit_pool(&world, &json!({"disruption": {"barePods": "Evict"}}));
    pass(&mut world, 2);
    assert_eq!((standing(&world), machine.bound_pods().len()), ("Enabled AsExpected".to_owned(), 0));
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_once_also_across_agents() {
    let (mut world, machine) = world("rpmOstree", &json!({}));
    let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"});
    machine.bind_pod(&pod("named", Some("ReplicaSet"), &json!([cordon])));
    machine.bind_pod(&pod("all", Some("ReplicaSet"), &json!([{"operator": "Exists"}])));
    machine.bind_pod(&pod("other", Some("ReplicaSet"), &json!([{"operator": "Exists", "effect": "NoExecute"}])));
    world.select(NODE, true);
    // The drain rests for a moment after its first round.
    world.settle(Duration::from_millis(100), |_| ());
    assert_eq!(node(&world)["spec"]["unschedulable"], true);
    world.nodes.get_mut(NODE).unwrap().kill(Fault::Crash);
    pass(&mut world, 2);
    assert_eq!(standing(&world), "Enabled AsExpected");
    assert_eq!(machine.bound_pods(), ["named-again", "all-again"]);
}

#[test]
fn a_refused_key_holds_up_no_other() {
    let (mut world, machine) = world("archive", &json!({}));
    let taints = ["frozen", "free"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    world.store().patch(Kind::Node, NODE, &json!({"spec": {"taints": taints}}));
    let labels = json!({"a-frozen": "1", "b-free": "1"});
    edit_pool(&world, &json!({"startupTaints": ["frozen", "free"], "nodeMetadata": {"labels": labels}}));
    machine.freeze_keys(&["frozen", "a-frozen"]);
    world.select(NODE, true);
    pass(&mut world, 2);
    let (object, writes) = (node(&world), world.store().writes());
    assert_eq!(object["spec"]["taints"], json!([taints[0]]), "{CLOSED_TAINT} goes too");
    assert_eq!(object["metadata"]["labels"], json!({"sandbox": "true", "b-free": "1", ready_label("runsc"): "true"}));
    assert_eq!(standing(&world), "Failed NodeUpdateFailed");
    pass(&mut world, 3);
    assert_eq!(world.store().writes(), writes);

    machine.freeze_keys(&[]);
    world.settle(Duration::from_mins(6), |_| ());
    assert_eq!((standing(&world), &node(&world)["spec"]["taints"]), ("Enabled AsExpected".to_owned(), &json!([])));
    world.select(NODE, false);
    pass(&mut world, 2);
    assert_eq!(node(&world)["metadata"]["labels"], json!({}));
}

#[test]
fn a_refused_ready_label_keeps_the_startup_taint() {
    let (mut world, machine) = world("archive", &json!({}));
    let taints = json!([{"key": "new", "effect": "NoSchedule"}]);
    world.store().patch(Kind::Node, NODE, &json!({"spec": {"taints": taints}}));
    edit_pool(&world, &json!({"startupTaints": ["new"]}));
    machine.freeze_keys(&[&ready_label("runsc")]);
    world.select(NODE, true);
    pass(&mut world, 2);
    assert!(standing(&world).ends_with("NodeUpdateFailed") && node(&world)["spec"]["taints"] == taints);
    machine.freeze_keys(&[]);
    pass(&mut world, 2);
    assert_eq!(standing(&world), "Enabled AsExpected");
}
