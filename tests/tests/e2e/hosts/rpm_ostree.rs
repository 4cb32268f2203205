//! Layered packages, with real cordons, evictions and reboots, against a stand-in for rpm-ostree.

use sandbar_api::keys::CLOSED_TAINT;
use sandbar_tests::{
    Cluster, Node, Object, REGISTRY_PASSWORD, REGISTRY_USER, RpmOstree, Value, assert_has, json, objects, wait_until,
};

use super::{Solo, assert_ends_clean, gvisor};
use crate::support::side_by_side;

const SENTINEL: &str = "/run/reboot-required";
const AUTOSCALER_HOLDS: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

#[test]
fn packages_are_layered_and_removed_around_drains_and_reboots() {
    // The controller stays on node1, which nothing disturbs.
    let cluster = Cluster::with_nodes(&["2.1"]);
    cluster.install_sandbar();
    let nodes = [cluster.add_crio_node(&[]), cluster.add_node("1.7", &[]), cluster.add_node("2.1", &[])];
    let host = |index: usize, repository: &[(&str, &str)]| Host {
        solo: Solo::new(&cluster, &nodes[index]),
        os: nodes[index].install_rpm_ostree(repository),
    };
    side_by_side(&[
        &|| kata_on_coreos(&host(0, &[("kata-containers", "3.26.0")])),
        &|| setbacks(&host(1, &[("gvisor", "1.0"), ("strace", "6.1")])),
        &|| manual_reboots(&host(2, &[("strace", "6.1")])),
    ]);
}

struct Host<'a> {
    solo: Solo<'a>,
    os: RpmOstree<'a>,
}

fn kata_on_coreos(host: &Host) {
    let Host { solo: solo @ Solo { cluster, node }, os } = host;
    node.pretend_kvm();
    let (before, first_boot, workload) = (node.snapshot(), boot_id(node), host.run_guarded_workload());
    let mco = |key: &str, value| node.annotate(&format!("machineconfiguration.openshift.io/{key}"), Some(value));

    os.begin_foreign_transaction();
    let install = json!({"rpmOstree": {"packages": ["kata-containers"]}});
    solo.offer("1", &json!({"runtime": "Kata", "install": install, "handlers": [{"name": "kata"}]}));
    node.join();
    host.wait_until_held_by("OSBusy", "transaction");
    // Let go, their transaction stages an update.
    os.stall_transactions(false);
    host.wait_until_held_by("OSBusy", "someone else has staged");
    assert_eq!(os.status()["deployments"][0]["version"], "99");
    mco("currentConfig", "old");
    mco("desiredConfig", "new");
    node.sh("rpm-ostree cleanup -p");
    host.wait_until_held_by("NodeBusy", "Machine Config Operator");
    assert!(host.our_calls().is_empty() && !is_cordoned(node));
    mco("currentConfig", "new");

    host.wait_until_held_by("Draining", &format!("{workload} cannot be evicted"));
    assert_has(node.sandbox_node().condition("Drained").text("/message"), &[&format!("budget-{}", node.name())]);
    assert!(is_cordoned(node) && holds(node) == AUTOSCALER_HOLDS);
    assert_eq!((os.staged(), boot_id(node)), (Some(vec!["kata-containers".into()]), first_boot.clone()));

    // A new agent takes the drain up where it was.
    let (reports, nodes) = (cluster.record("sandboxnode"), cluster.record("node"));
    node.kill("agent");
    wait_until("a new agent to evict", || {
        let log = node.agent_log();
        let newest = log.split("serving metrics").nth(2).unwrap_or_default();
        if newest.contains("cannot be evicted") { Ok(()) } else { Err(log) }
    });
    host.drop_budget();
    solo.wait_until_serving("1");
    let second_boot = boot_id(node);
    assert!(second_boot != first_boot && cluster.get("pod", &workload).is_null());
    assert_eq!(os.booted(), ["kata-containers"]);
    assert!(!is_cordoned(node) && holds(node).is_empty());
    for open in nodes.states(node.name()).iter().filter(|object| object["spec"]["unschedulable"] != true) {
        assert!(open.label("handler.sandbar.dev/kata").is_some() && !open.has_taint(CLOSED_TAINT), "{open}");
    }
    let steps = ["Cordoned", "Drained", "AppliedFilesAndOS", "RebootedNode", "Resumed", "Uncordoned", "UpdateComplete"];
    reports.wait_for(node.name(), "the end", |report| report["status"]["phase"] == "Enabled");
    assert!(reports.states(node.name()).iter().any(|report| steps.iter().all(|step| report.is(step))));
    solo.run_sandbox("layered", "kata").delete();
    assert_has(&node.kata_settings("layered")["shim.config"], &["/var/lib/sandbar/versions/"]);

    cluster.kubectl(&["cordon", node.name()]);
    node.leave();
    host.wait_for_boot_after(&second_boot);
    assert_ends_clean(node, &before);
    assert!(os.booted().is_empty() && is_cordoned(node) && holds(node).is_empty());
    assert_eq!(host.our_calls(), ["install --idempotent kata-containers", "uninstall --idempotent kata-containers"]);
}

fn setbacks(host: &Host) {
    let Host { solo: solo @ Solo { node, .. }, os } = host;
    let (before, first_boot, workload) = (node.snapshot(), boot_id(node), host.run_guarded_workload());
    let assert_as_before = |boot: &str| {
        assert_eq!((os.booted(), os.staged(), boot_id(node)), (vec![], None, boot.to_owned()));
        assert!(!is_cordoned(node) && holds(node).is_empty());
        assert_eq!(node.sandbox_node()["status"]["configVersion"]["current"], "none");
        // The guard goes a moment after a failure is reported.
        wait_until("the host to be as before", || match before.differences(&node.snapshot()).join("\n") {
            none if none.is_empty() => Ok(()),
            differences => Err(differences),
        });
    };
    let offer = |package| solo.offer(package, &gvisor(&json!({"rpmOstree": {"packages": [package]}})));

    offer("misspelt");
    node.join();
    assert_has(&solo.wait_until_failed("InstallFailed"), &["Packages not found: misspelt"]);
    assert_as_before(&first_boot);

    offer("gvisor");
    host.wait_until_held_by("Draining", &workload);
    // The API server answers the eviction of a pod with two budgets with an internal error.
    solo.cluster.apply(&budget("second", &format!("workload-{}", node.name())));
    host.wait_until_held_by("Draining", "HTTP 500");
    node.leave();
    assert_ends_clean(node, &before);
    assert_as_before(&first_boot);

    solo.cluster.delete("poddisruptionbudget", "second");
    let bare = node.run_pod("bare");
    node.join();
    host.wait_until_held_by("BarePodsRunning", "default/bare");
    assert!(!is_cordoned(node) && os.staged().is_none());
    bare.assert_undisturbed();
    host.set_disruption(&json!({"drainTimeout": "3s", "barePods": "Evict"}));
    assert_has(&solo.wait_until_failed("DrainTimeout"), &[&workload, &format!("budget-{}", node.name())]);
    assert_as_before(&first_boot);
    assert!(solo.cluster.get("pod", &workload).is("Ready"));
    solo.cluster.wait_until_gone("pod", "bare");

    host.set_disruption(&json!({"drainTimeout": "10m"}));
    host.drop_budget();
    os.lose_staged_deployments(true);
    node.annotate("sandbar.dev/retry", Some("with no budget"));
    solo.wait_until_failed("DeploymentLost");
    assert_as_before(&host.wait_for_boot_after(&first_boot));
    assert_eq!(boots(node), 2);

    os.lose_staged_deployments(false);
    // That it has no shim shows only after the reboot, so going back takes another.
    offer("strace");
    solo.wait_until_failed("ShimNotFound");
    assert_as_before(&boot_id(node));
    assert_eq!(boots(node), 4);
}

/// The packages are files here, and someone else layers one of their own.
fn manual_reboots(host: &Host) {
    let Host { solo: solo @ Solo { cluster, node }, os } = host;
    let (ours, first_boot) = ("gvisor-1.0-1.x86_64", boot_id(node));
    let wait_until_staged = || {
        host.wait_until_held_by("WaitingForReboot", "reboot");
        wait_until("the sentinel", || node.try_sh(&format!("cat {SENTINEL}")));
        let report = node.sandbox_node();
        assert_eq!(report["status"]["releasedGrant"], report["spec"]["desired"]["grant"]["id"]);
        assert!(!is_cordoned(node));
    };
    host.set_disruption(&json!({"reboot": "Manual"}));
    let ordinary = node.run_pod("not-evicted");

    let files = cluster.publish_rpms("extensions", &[("gvisor", "1.0"), ("unwanted", "2.0")]);
    solo.offer("1.0", &gvisor(&json!({"rpmOstree": {"packages": ["gvisor"], "sources": [files.source()]}})));
    node.join();
    wait_until_staged();
    assert_eq!((os.staged(), boot_id(node)), (Some(vec![ours.into()]), first_boot));
    ordinary.assert_undisturbed();
    node.sh("rpm-ostree install strace");
    node.reboot();
    solo.wait_until_serving("1.0");
    assert!(!node.exists(SENTINEL));

    node.leave();
    wait_until_staged();
    assert_eq!(os.staged(), Some(vec!["strace".into()]));
    node.join();
    solo.wait_until_serving("1.0");
    assert_eq!((os.booted(), os.staged()), (vec!["strace".into(), ours.into()], None));
    assert!(!node.exists(SENTINEL));

    // An upgrade may wait for days, and the old version serves meanwhile.
    solo.offer("1.1", &gvisor(&json!({"rpmOstree": {"packages": ["gvisor"], "nodeExtensionsImage": true}})));
    node.wait_for("to miss its MachineConfig", |report| report["status"]["next"]["reason"] == "NoMatchingSource");
    host.name_extensions_image(&cluster.push_rpms(&[("gvisor", "1.1")]));
    node.annotate("sandbar.dev/retry", Some("with a MachineConfig"));
    wait_until_staged();
    solo.run_sandbox("before-the-upgrade", "runsc").delete();
    node.reboot();
    solo.wait_until_serving("1.1");
    assert_eq!(os.booted(), ["strace", "gvisor-1.1-1.x86_64"]);
    assert_eq!(boots(node), 3);
}

impl Host<'_> {
    /// Runs a Deployment's pod that a budget keeps from being evicted, and returns its full name.
    fn run_guarded_workload(&self) -> String {
        let Solo { cluster, node } = &self.solo;
        let name = format!("workload-{}", node.name());
        let (pod, selector) = (objects::pod(&name, node.name()), json!({"matchLabels": {"app": name}}));
        cluster.apply(&json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"selector": selector, "template": {"metadata": {"labels": {"app": name}}, "spec": pod["spec"]}},
        }));
        cluster.apply(&budget(&format!("budget-{}", node.name()), &name));
        wait_until("the workload", || {
            let pods = cluster.try_list("pod", &format!("app={name}"))?;
            pods.iter().find(|pod| pod.is("Ready")).map(Object::full_name).ok_or_else(|| "no Ready pod".to_owned())
        })
    }

    /// As OpenShift does, along with the registry's login and authority.
    fn name_extensions_image(&self, image: &str) {
        let Solo { cluster, node } = &self.solo;
        let login = json!({"username": REGISTRY_USER, "password": REGISTRY_PASSWORD});
        node.write("/var/lib/kubelet/config.json", json!({"auths": {cluster.private_registry(): login}}).to_string());
        node.write("/etc/pki/tls/certs/ca-bundle.crt", node.read("/etc/kubernetes/ca.crt"));
        let config = json!({"kind": "MachineConfig", "spec": {"baseOSExtensionsContainerImage": image}});
        node.write("/etc/machine-config-daemon/currentconfig", config.to_string());
    }

    fn drop_budget(&self) {
        self.solo.cluster.delete("poddisruptionbudget", &format!("budget-{}", self.solo.node.name()));
    }

    fn set_disruption(&self, policy: &Value) {
        let Solo { cluster, node } = &self.solo;
        cluster.patch("sandboxpool", node.name(), &json!({"spec": {"disruption": policy}}));
    }

    #[track_caller]
    fn wait_until_held_by(&self, reason: &str, words: &str) {
        self.solo.node.wait_for(&format!("{reason}: {words}"), |report| {
            let progressing = report.condition("Progressing");
            report.is_current() && progressing["reason"] == reason && progressing.text("/message").contains(words)
        });
    }

    #[track_caller]
    fn wait_for_boot_after(&self, old: &str) -> String {
        let Solo { cluster, node } = &self.solo;
        cluster.wait_for("node", node.name(), "another boot", |object| object["status"]["nodeInfo"]["bootID"] != old);
        boot_id(node)
    }

    fn our_calls(&self) -> Vec<String> {
        self.os.calls().iter().filter_map(|call| call.strip_prefix("sandbar: ")).map(str::to_owned).collect()
    }
}

fn budget(name: &str, app: &str) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": app}}, "minAvailable": 1},
    })
}

fn boot_id(node: &Node) -> String {
    node.sh("cat /proc/sys/kernel/random/boot_id")
}

fn boots(node: &Node) -> usize {
    node.sh("journalctl --quiet --list-boots").lines().count()
}

fn is_cordoned(node: &Node) -> bool {
    node.object()["spec"]["unschedulable"] == true
}

fn holds(node: &Node) -> Vec<&'static str> {
    let object = node.object();
    AUTOSCALER_HOLDS.into_iter().filter(|key| object["metadata"]["annotations"][key] == "true").collect()
}
