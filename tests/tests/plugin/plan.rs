//! `plan`.

use std::fs;

use sandbar_tests::objects::merge;
use sandbar_tests::{Object, Value, assert_has, json, try_run};

use crate::support::{CLUSTER, Scene, plugin};

fn plan(text: &str, flags: &str) -> Result<String, String> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("in.yaml");
    fs::write(&file, text).unwrap();
    try_run(plugin().command(&format!("plan {flags} -f")).arg(file))
}

/// Other tests' nodes are in the plan too.
fn fate(node: &str, object: &Value) -> Value {
    let plan: Value = serde_json::from_str(&plan(&object.to_string(), "-o json").unwrap()).unwrap();
    plan.items("/nodes").iter().find(|it| it["node"] == node).cloned().unwrap_or_default()
}

#[test]
fn each_edit_is_given_its_cost_and_nothing_is_stored() {
    let scene = Scene::new("planned");
    scene.add_enabled("planned-a");
    let cost =
        |spec: Value| fate("planned-a", &merge(scene.extension.clone(), &json!({"spec": spec})))["change"].take();
    assert_eq!(cost(json!({"version": "renamed"})), Value::Null);
    assert_eq!(cost(json!({"handlers": [{"name": "runsc"}]})), "LinkFlip");
    assert_eq!(cost(json!({"handlers": [{"name": "runsc", "snapshotter": "native"}]})), "RuntimeRestart");
    assert_eq!(cost(json!({"install": {"archive": null, "rpmOstree": {"packages": ["runsc"]}}})), "Reboot");
    let narrowed = merge(scene.pool.clone(), &json!({"spec": {"nodeSelector": {"matchLabels": {"a": "b"}}}}));
    assert_eq!(fate("planned-a", &narrowed)["notes"], json!(["leaves the pool", "waits for sandboxes on runsc"]));
    for kind in ["sandboxextension", "sandboxpool"] {
        assert_eq!(CLUSTER.get(kind, "planned")["metadata"]["generation"], 1);
    }
}

const FILE: &str = "\
# A new pool.
apiVersion: v1
kind: Namespace
metadata: {name: other}
---
apiVersion: sandbar.dev/v1alpha1
kind: SandboxPool
metadata: {name: from-a-file}
spec:
  nodeSelector: {matchLabels: {test: from-a-file}}
  extensions: [absent]
  rollout:
    maxUnavailable: 2
";

#[test]
fn a_file_from_windows_is_read_and_its_mistakes_get_their_lines() {
    let saved = |text: &str| plan(&format!("\u{feff}{}", text.replace('\n', "\r\n")), "");
    assert_has(&saved(FILE).unwrap(), &["SandboxPool from-a-file  create", "there is no SandboxExtension absent"]);
    assert!(CLUSTER.get("sandboxpool", "from-a-file").is_null());
    let misspelt = saved(&FILE.replace("maxUnavailable", "maxUnavailible")).unwrap_err();
    assert_has(&misspelt, &["in.yaml:13: spec.rollout.maxUnavailible: unknown field; did you mean maxUnavailable?"]);
    let refused = saved(&FILE.replace("maxUnavailable: 2", "canary: -1")).unwrap_err();
    assert_has(&refused, &["in.yaml:13: spec.rollout.canary: "]);
}
