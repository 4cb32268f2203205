//! What breaks after the proof, or what the probe cannot see, shows too.

use std::time::Duration;

use sandbar_api::keys::VERIFY_ANNOTATION;
use sandbar_tests::objects::{self, GVISOR_CONFIG};
use sandbar_tests::{Cluster, Node, Object, Value, assert_has, json, repository, wait_until, wait_until_within};

use super::configured;
use crate::support::{apply_alone, current_version, is_open, side_by_side, wait_for_failure};

#[test]
fn proof_is_repeated_and_users_add_their_own() {
    let cluster = Cluster::shared();
    let enable = |name| {
        let node = cluster.node(name);
        apply_alone(&cluster, &node, configured(&cluster, GVISOR_CONFIG));
        node.wait_for_phase("Enabled");
        node
    };
    side_by_side(&[
        &|| a_handler_that_stops_working_closes_its_node(&cluster, &enable("node1")),
        &|| checks_gate_a_version(&cluster, &enable("node2")),
        &|| {
            cluster.node("node3").mount_small_disk(400);
            let node = enable("node3");
            a_hung_runtime_shows(&cluster, &node);
            a_full_disk_stops_no_disable(&cluster, &node);
            node.sh("umount /var/lib/sandbar");
        },
    ]);
}

fn set_verification(cluster: &Cluster, node: &Node, verification: &Value) {
    cluster.patch("sandboxpool", node.name(), &json!({"spec": {"verification": verification}}));
}

fn verify_now(node: &Node, token: &str) -> Value {
    let old = node.sandbox_node()["status"]["verifiedRequest"].take();
    node.annotate(VERIFY_ANNOTATION, Some(token));
    node.wait_for("the answer to a request", |it| {
        it["status"]["verifiedRequest"] != old && it["status"]["verifiedRequest"] == it["spec"]["verify"]
    })
}

fn a_handler_that_stops_working_closes_its_node(cluster: &Cluster, node: &Node) {
    let last_success = || {
        let metrics = cluster.http_get(&format!("http://{}:8080/metrics", node.agent().text("/status/podIP"))).unwrap();
        let name = "sandbar_agent_probe_last_success_timestamp_seconds{handler=\"runsc\"} ";
        metrics.lines().find_map(|line| line.strip_prefix(name)?.parse::<f64>().ok()).unwrap()
    };
    let first = last_success();
    node.sh("cd /run/containerd; mv runsc runsc.kept; touch runsc");
    set_verification(cluster, node, &json!({"interval": "1m"}));
    assert!(!wait_for_failure(node, "ProbeFailed").is("Available"));
    assert!(!is_open(&node.object()));
    cluster.wait_for_condition("sandboxpool", node.name(), "Degraded");

    node.sh("cd /run/containerd; rm runsc; mv runsc.kept runsc");
    let report = verify_now(node, "mended");
    assert!(report.is("Available") && !report.is("Degraded"), "{}", report.summary());
    cluster.wait_for("node", node.name(), "open", is_open);
    assert!(last_success() > first);
}

fn checks_gate_a_version(cluster: &Cluster, node: &Node) {
    // The example's own template and check, with the lab's image.
    let example = std::fs::read_to_string(repository("manifests/examples/checks.yaml")).unwrap();
    let example: Vec<Value> = serde_saphyr::from_multiple(&example.replace("busybox:1.37", objects::BUSYBOX)).unwrap();
    let of_kind = |kind: &str| example.iter().find(|it| it["kind"] == kind).unwrap();
    let template = cluster.apply(of_kind("PodTemplate"));
    let volume = of_kind("SandboxPool").items("/spec/verification/checks").iter().find(|it| it["name"] == "volume");
    let page = cluster.publish_made_by("page", "echo reached >$OUT");
    let fetch = ["wget", "-T", "5", "-O", "-", &page.url];
    let egress = json!({"name": "egress", "image": objects::BUSYBOX, "command": fetch});
    set_verification(cluster, node, &json!({"checks": [volume.unwrap(), egress]}));
    let good = verify_now(node, "with checks");
    assert!(good.is("Available") && !good.is("Degraded") && !good.is("Progressing"), "{}", good.summary());

    apply_alone(cluster, node, configured(cluster, "[runsc_config]\nnetwork = \"none\"\n"));
    let failed = wait_for_failure(node, "CheckFailed");
    assert_has(&failed["status"]["lastFailure"].to_string(), &["egress", "wget:"]);
    assert_eq!(current_version(&failed), current_version(&good));
    assert_eq!(node.run_sandbox("tenant").sh(&format!("wget -q -O - {}", page.url)), "reached");

    // A check that fails later may depend on an outside service, so it closes nothing.
    apply_alone(cluster, node, configured(cluster, GVISOR_CONFIG));
    cluster.wait_for_pool(node.name(), 1);
    std::fs::remove_file(cluster.directory().join("files/page")).unwrap();
    let later = verify_now(node, "with the page gone");
    assert!(later.is("Available") && later.condition("Degraded")["reason"] == "CheckFailed", "{}", later.summary());
    assert!(is_open(&node.object()));
    cluster.delete("podtemplate", &template.full_name());
}

fn a_hung_runtime_shows(cluster: &Cluster, node: &Node) {
    // The promise is 30 s. The rest is for the way of the news on a loaded machine.
    const LIMIT: Duration = Duration::from_secs(35);
    node.sh("systemctl kill --kill-whom=main --signal=STOP containerd");
    wait_until_within(LIMIT, "a hung containerd to show", || {
        let report = node.sandbox_node();
        if report.is("Available") { Err(report.summary()) } else { Ok(()) }
    });
    node.sh("systemctl kill --kill-whom=main --signal=CONT containerd");
    node.wait_for("Available", |it| it.is("Available"));
    cluster.wait_for_pool(node.name(), 1);
}

fn a_full_disk_stops_no_disable(cluster: &Cluster, node: &Node) {
    // A file that is open and has no name takes the space, and is not the agent's to delete.
    let fill = || {
        let script =
            "exec 3>/var/lib/sandbar/filler; rm /var/lib/sandbar/filler; cat /dev/zero >&3; exec sleep infinity";
        node.sh(&format!("systemd-run --quiet --unit=filler sh -c '{script}'"));
        wait_until("the disk to be full", || node.try_sh("[ $(stat -f -c %a /var/lib/sandbar) = 0 ]"));
    };
    let old = node.sandbox_node();
    fill();
    apply_alone(cluster, node, configured(cluster, &format!("{GVISOR_CONFIG}debug = \"false\"\n")));
    wait_for_failure(node, "DiskFull");
    assert!(is_open(&node.object()));
    node.sh("systemctl stop filler");
    node.wait_for("the new version", |it| current_version(it) != current_version(&old) && it.is("Updated"));

    fill();
    cluster.delete("sandboxpool", node.name());
    cluster.wait_until_gone("sandboxpool", node.name());
    wait_until("the files to go", || {
        node.try_sh("! grep -r sandbar /etc/containerd && [ -z \"$(ls -A /var/lib/sandbar)\" ]")
    });
    node.sh("systemctl stop filler");
}
