//! `check`, and `plan` where nodes cannot take a change.

use std::fs;

use sandbar_tests::objects::merge;
use sandbar_tests::{Cluster, Object, assert_has, json, repository};

use crate::program::Plugin;
use crate::support::{Scene, plugin};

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
