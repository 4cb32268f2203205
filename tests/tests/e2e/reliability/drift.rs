//! Others change what the agent installed.

use sandbar_api::keys::{CLOSED_TAINT, RETRY_ANNOTATION};
use sandbar_tests::objects::READY_LABEL;
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, json, wait_until};

use crate::support::{apply_gvisor_with, is_open, wait_for_failure};

const CONFIG: &str = "/etc/containerd/config.toml";
const STATE: &str = "/var/lib/sandbar/state.json";

#[test]
fn drift_is_mended_and_a_fight_ends() {
    let cluster = Cluster::shared();
    let nodes = cluster.nodes();
    let originals: Vec<_> = nodes.iter().map(|node| node.read(CONFIG)).collect();
    apply_gvisor_with(&cluster, &json!({"rollout": {"maxUnavailable": 3, "canary": 0}}));
    nodes.iter().for_each(Node::join);
    cluster.wait_for_pool("workers", 3);

    std::thread::scope(|scope| {
        scope.spawn(|| a_fight_over_the_config_is_named(&nodes[0], &originals[0]));
        scope.spawn(|| a_restart_without_our_handler_waits_for_a_grant(&nodes[1], &originals[1]));
        files_labels_and_state_are_mended(&cluster, &nodes[2]);
    });
    cluster.wait_for_pool("workers", 3);

    // What an admin adds while the node is enabled outlives the disable.
    let note = "\n# an admin's note\n";
    for node in &nodes {
        node.write(CONFIG, node.read(CONFIG) + note);
        node.leave();
    }
    for (node, original) in nodes.iter().zip(&originals) {
        node.wait_for_phase("Disabled");
        assert_eq!(node.read(CONFIG), format!("{original}{note}"));
        node.write(CONFIG, original);
    }
}

fn a_fight_over_the_config_is_named(node: &Node, original: &str) {
    let starts = node.containerd_starts();
    let wait_for_repair = || wait_until("the config to be mended", || node.try_sh("grep -r runsc /etc/containerd"));
    for _ in 0..3 {
        node.write(CONFIG, original);
        wait_for_repair();
    }
    node.write(CONFIG, original);
    let fight = wait_for_failure(node, "DriftFight");
    assert!(fight.condition("Degraded").text("/message").contains(CONFIG) && node.read(CONFIG) == original);
    node.annotate(RETRY_ANNOTATION, Some("the other tool is gone"));
    wait_for_repair();
    assert_eq!(node.containerd_starts(), starts);
}

fn a_restart_without_our_handler_waits_for_a_grant(node: &Node, original: &str) {
    let sandbox = node.run_sandbox("tenant");
    node.annotate(sandbar_api::keys::HOLD_ANNOTATION, Some("true"));
    node.sh("systemctl stop containerd");
    node.sh("kill -STOP $(pidof /sandbar-agent)");
    node.write(CONFIG, original);
    node.sh("systemctl start containerd; kill -CONT $(pidof /sandbar-agent)");
    let asking = node.wait_for("a request", |it| it["status"]["next"]["disruption"] == "RuntimeRestart");
    assert!(!asking.is("Available") && asking.items("/status/handlers").is_empty());
    let closed = node.object();
    assert!(closed.has_taint(CLOSED_TAINT) && closed.label(READY_LABEL).is_some());

    node.annotate(sandbar_api::keys::HOLD_ANNOTATION, None);
    node.wait_for("the repair", |it| it.is("Available") && !it.is("Progressing"));
    assert!(is_open(&node.object()));
    sandbox.assert_undisturbed();
    sandbox.delete();
}

fn files_labels_and_state_are_mended(cluster: &Cluster, node: &Node) {
    let (starts, reports) = (node.containerd_starts(), cluster.record("sandboxnode"));
    let mended_after = |damage: &str| {
        let seen = reports.states(node.name()).len();
        node.sh(damage);
        wait_until(&format!("the repair after `{damage}`"), || {
            let states = reports.states(node.name()).split_off(seen);
            let noticed = states.iter().any(|it| !it.is("Available"));
            let last = states.last().cloned().unwrap_or_default();
            Some(()).filter(|()| noticed && last.is("Available") && !last.is("Progressing")).ok_or(last.summary())
        });
    };
    mended_after("rm /var/lib/sandbar/payloads/*/files/containerd-shim-runsc-v1");
    mended_after("echo broken >>/var/lib/sandbar/active/runsc/config.toml");

    node.label(READY_LABEL, None);
    cluster.wait_for("node", node.name(), "the ready label", is_open);

    // Nothing watches the OS's version, as a new one comes with a reboot and so with a new agent.
    let new_os = "sed -i 's/^VERSION_ID=\"/&9/' /usr/lib/os-release; kill $(pidof /sandbar-agent)";
    mended_after(new_os);

    node.write(STATE, "{\"formatVersion\": 2, \"state\": {}}");
    assert!(
        wait_for_failure(node, "StateUnreadable").condition("Degraded").text("/message").contains("format version 2")
    );
    assert!(is_open(&node.object()));
    node.sh(&format!("sed -i 's/^VERSION_ID=\"9/VERSION_ID=\"/' /usr/lib/os-release; rm {STATE}"));
    node.wait_for_phase("Enabled");

    assert_eq!(node.containerd_starts(), starts);
    let sandbox = node.run_sandbox("after-repairs");
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);
    sandbox.delete();
}
