//! `check`, and `plan` where nodes cannot take a change.

use std::fs;

use sandbar_tests::objects::merge;
use sandbar_tests::{Cluster, Object, assert_has, json, repository};

use crate::program::Plugin;
use crate::support::{CLUSTER, Scene, plugin};

#[test]
fn check_works_before_sandbar_is_installed() {
    let cluster = Cluster::api_only();
    for (name, runtime) in [("fine", "containerd://2.1.4"), ("ancient", "docker://20.10.7")] {
        cluster.apply(
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"sandbox": "true"}}}),
        );
        let info = json!({"osImage": "Ubuntu 24.04", "architecture": "amd64", "containerRuntimeVersion": runtime});
        cluster.patch_status("node", name, &json!({"nodeInfo": info}));
    }
    assert_has(&Plugin(&cluster).says("check"), &["containerd 2.1.4", "may fit", "does not fit", "is not installed"]);
    let judged = Plugin(&cluster).json(&format!("check -f {}", repository("manifests/examples/gvisor.yaml").display()));
    let verdicts: Vec<_> = judged.items("/nodes").iter().map(|it| [it.text("/node"), it.text("/verdict")]).collect();
    assert_eq!(verdicts, [["ancient", "DoesNotFit"], ["fine", "MayFit"]]);
}

#[test]
fn every_command_tells_of_a_handler_that_no_node_can_run_and_plan_of_node_wide_settings() {
    let scene = Scene::new("lacking");
    scene.add_enabled("lacking-a");
    scene.report(&json!({"selected": 1, "enabled": 1}), "Ready");
    let omitted = json!([{"name": "gpu", "reason": "DriverUnsupported", "message": "its driver is 999.1"}]);
    CLUSTER.patch_status(
        "sandboxnode",
        "lacking-a",
        &json!({"omittedHandlers": omitted, "diskSavedBytes": 3_i64 << 29}),
    );
    let nowhere = "no node can run gpu (lacking-a: DriverUnsupported: its driver is 999.1)";
    assert_has(&plugin().says("wait lacking"), &["Ready (1 enabled)", nowhere]);
    assert_has(&plugin().says("status lacking"), &[nowhere, "1.5 GiB"]);
    assert_has(&plugin().says("why lacking-a --tail 0"), &["gpu: DriverUnsupported", "list-supported-drivers"]);
    assert_eq!(plugin().json("status lacking")["pools"][0]["nodes"][0]["omittedHandlers"], omitted);

    let spec = json!({
        "snapshotters": [{"name": "files", "type": "Blockfile"}],
        "handlers": [{"name": "runsc", "snapshotter": "files", "options": {"IoUid": 0, "m": {"a": ["b"]}}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, merge(scene.extension.clone(), &json!({"spec": spec})).to_string()).unwrap();
    let plan = plugin().says(&format!("plan -f {}", file.path().display()));
    assert_has(&plan, &["changes node-wide settings", "discard_unpacked_layers = false, on 1 node"]);
}

#[test]
fn check_reads_every_example() {
    let files = fs::read_dir(repository("manifests/examples")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|path| path.is_file()) {
        assert!(plugin().json(&format!("check -f {}", file.display()))["nodes"].is_array(), "{}", file.display());
    }
}

#[test]
fn plan_and_check_agree_that_a_node_without_kvm_gets_no_kata() {
    let scene = Scene::new("unfit");
    scene.add_enabled("unfit-a");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, merge(scene.extension.clone(), &json!({"spec": {"runtime": "Kata"}})).to_string()).unwrap();
    let of_node = |command: &str, list: &str| {
        let report = plugin().json(&format!("{command} -f {}", file.path().display()));
        report.items(list).iter().find(|it| it["node"] == "unfit-a").cloned().unwrap_or_default()
    };
    assert!(of_node("plan", "/nodes").is_null());
    assert_eq!(of_node("plan", "/unfit")["reason"], "DeviceMissing");
    assert_eq!(of_node("check", "/nodes")["verdict"], "DoesNotFit");
}
