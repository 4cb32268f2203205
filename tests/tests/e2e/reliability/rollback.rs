//! Changes that fail, with the agent alive and dead.

use sandbar_api::keys::RETRY_ANNOTATION;
use sandbar_tests::objects::{self, READY_LABEL};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, json, wait_until};

use crate::support::{apply_alone, apply_gvisor_with, current_version, for_all, is_open, wait_for_failure};

#[test]
fn a_payload_that_cannot_start_a_sandbox_reaches_one_node_which_rolls_back() {
    let cluster = Cluster::shared();
    let nodes = cluster.nodes();
    apply_gvisor_with(&cluster, &json!({"rollout": {"maxUnavailable": 3}}));
    nodes.iter().for_each(Node::join);
    let good = cluster.wait_for_pool("workers", 3)["status"]["configVersion"].take();
    let sandboxes: Vec<_> = nodes.iter().map(|node| node.run_sandbox(node.name())).collect();
    let (reports, objects) = (cluster.record("sandboxnode"), cluster.record("node"));

    let script = "printf '#!/bin/sh\\necho this build is broken >&2; exit 1\\n' >containerd-shim-runsc-v1";
    cluster.apply(&objects::gvisor_extension("gvisor", &cluster.publish_gvisor_with("broken", script)));
    let pool = cluster.wait_for_condition("sandboxpool", "workers", "Stalled");
    assert_eq!(
        (&pool["status"]["nodes"]["failedToEnable"], &pool["status"]["nodes"]["waitingToEnable"]),
        (&json!(1), &json!(2))
    );
    let canary = pool.text("/status/attention/0/node");
    let failed = cluster
        .node(canary)
        .wait_for("the old version to be proven again", |it| it.is("Available") && it.is("Degraded"));
    assert_eq!((current_version(&failed), failed.text("/status/phase")), (good.as_str().unwrap(), "Failed"));
    let failure = &failed["status"]["lastFailure"];
    assert!(
        failure["reason"] == "ProbeFailed" && failure.text("/logTail").contains("this build is broken"),
        "{failure}"
    );
    for other in nodes.iter().map(Node::name).filter(|name| *name != canary) {
        assert_eq!(reports.history(other, "/spec/desired/configVersion"), [good.as_str().unwrap()]);
    }
    assert!(objects.states(canary).iter().all(is_open));
    for_all(&sandboxes, |sandbox| sandbox.assert_undisturbed());

    cluster.apply(&objects::gvisor_extension("gvisor", &cluster.gvisor()));
    cluster.wait_for_pool("workers", 3);
}

#[test]
fn a_runtime_that_loses_its_cri_and_a_handler_that_is_runc_are_undone() {
    let cluster = Cluster::shared();
    let extension = objects::gvisor_extension("", &cluster.gvisor());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let node = cluster.node("node3");
            let before = node.snapshot();
            let handler = json!({"name": "runsc", "shim": "/usr/bin/containerd-shim-runc-v2"});
            let spec =
                json!({"runtime": "Custom", "install": {"archive": null, "preinstalled": {}}, "handlers": [handler]});
            apply_alone(&cluster, &node, objects::merge(extension.clone(), &json!({"spec": spec})));
            wait_for_failure(&node, "NotSandboxed");
            assert_eq!(node.object().label(READY_LABEL), None);
            wait_until("the host to be back", || Some(()).filter(|()| node.snapshot() == before).ok_or(String::new()));
        });

        let node = cluster.node("node2");
        apply_alone(&cluster, &node, extension.clone());
        let good = node.wait_for_phase("Enabled");
        let (sandbox, config) = (node.run_sandbox("tenant"), node.snapshot_of("/etc/containerd"));
        // From now on containerd starts, and is active, but serves no CRI while its config names the new handler.
        node.write("/run/no-cri.toml", "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n");
        let start = "grep -rqs poison /etc/containerd && exec containerd --config /run/no-cri.toml; exec containerd";
        node.write(
            "/run/systemd/system/containerd.service.d/cri.conf",
            format!("[Service]\nExecStart=\nExecStart=/bin/sh -c '{start}'\n"),
        );
        node.sh("systemctl daemon-reload");
        cluster.apply(&objects::runtime_class("poison", "poison"));
        let mut upgrade = extension.clone();
        upgrade["spec"]["handlers"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "poison", "config": objects::GVISOR_CONFIG}));
        apply_alone(&cluster, &node, upgrade);

        let failed = wait_for_failure(&node, "RuntimeRestartFailed");
        assert!(failed.text("/status/lastFailure/message").contains("serves no CRI"), "{}", failed.summary());
        assert_eq!(current_version(&failed), current_version(&good));
        assert_eq!(config.differences(&node.snapshot_of("/etc/containerd")), [""; 0]);
        sandbox.assert_undisturbed();

        node.sh("rm -r /run/systemd/system/containerd.service.d; systemctl daemon-reload");
        node.annotate(RETRY_ANNOTATION, Some("mended"));
        assert_eq!(node.wait_for_phase("Enabled").items("/status/handlers").len(), 2);
    });
}

/// While containerd's config has our handler, it does not start, and takes the agent with it.
const SABOTAGE: &str = "#!/bin/sh
grep -rqs sandbar /etc/containerd || exit 0
for pid in $(pidof /sandbar-agent); do kill -KILL $pid; done
touch /var/lib/sabotaged
echo 'containerd cannot digest this config'
exit 1
";

#[test]
fn the_guard_brings_back_a_node_whose_agent_is_dead_also_after_a_power_cut() {
    let cluster = Cluster::with_nodes(&["1.7", "2.1"]);
    cluster.install_chart("agent: {guardTimeout: 15s}");
    let extension = objects::gvisor_extension("", &cluster.gvisor());
    for_all(&cluster.nodes(), |node| {
        node.write("/usr/local/bin/sabotage", SABOTAGE);
        node.write(
            "/etc/systemd/system/containerd.service.d/sabotage.conf",
            "[Service]\nExecStartPre=/bin/sh /usr/local/bin/sabotage\n",
        );
        node.sh("systemctl daemon-reload");
        let before = node.snapshot();
        apply_alone(&cluster, node, extension.clone());
        wait_until("the agent's death", || node.try_sh("test -e /var/lib/sabotaged"));
        if node.name() == "node2" {
            node.cut_power();
            node.power_on();
        }

        let failed = wait_for_failure(node, "GuardReverted");
        assert!(failed.text("/status/lastFailure/logTail").contains("cannot digest"), "{}", failed.summary());
        assert!(node.sh("journalctl -q -t sandbar-guard").contains("the last good state is back"));
        wait_until("the guard to go", || node.try_sh("test ! -e /var/lib/sandbar/sandbar-guard"));
        node.assert_unchanged_since(&before);
        assert_eq!(node.sh("systemctl list-units --all --no-legend 'sandbar*'"), "");
        assert_ne!(node.run_pod(node.name()).kernel(), GVISOR_KERNEL);
    });
}
