//! What ships beside the chart: install.yaml, the examples, the alerts and a release's files.

use std::fs;
use std::process::Command;

use sandbar_api::{SandboxExtension, SandboxPool, Verification, keys};
use sandbar_tests::{Object, Value, json, lab_tool, repository, run};

use crate::support::{CLUSTER, accepted, documents, find, read, render};

#[test]
fn install_yaml_is_what_the_chart_renders() {
    let rendered = run(&mut Command::new(repository("manifests/render")));
    assert!(rendered == read("manifests/install.yaml").trim_end(), "install.yaml is out of date; run `make generate`");
}

#[test]
fn every_example_is_accepted_and_complete() {
    let entries = fs::read_dir(repository("manifests/examples")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = entries.filter(|path| path.is_file()).collect();
    assert!(files.len() >= 17, "{files:?}");
    for file in files {
        let (text, file) = (fs::read_to_string(&file).unwrap(), file.display());
        assert_eq!(text.contains(&"0".repeat(64)), text.contains("PLACEHOLDER"), "{file} must own up to a placeholder");
        let objects: Vec<_> = documents(&text).iter().map(accepted).collect();
        let pools: Vec<_> = objects.iter().filter(|object| object["kind"] == "SandboxPool").collect();
        assert!(!pools.is_empty(), "{file} has no pool");
        for name in pools.into_iter().flat_map(|pool| parse::<SandboxPool>(pool).spec.extensions) {
            let extension: SandboxExtension = parse(find(&objects, "SandboxExtension", &name));
            let frozen = extension.spec.freeze(&name).unwrap();
            for handler in &frozen.handlers {
                assert_eq!(handler.snapshotter.is_some(), frozen.snapshotter_of(handler).is_some(), "{file}");
                let starts_machines =
                    handler.verification() != Verification::Handler || handler.is_verified_periodically(frozen.runtime);
                assert!(!(handler.is_remote(frozen.runtime) && starts_machines), "{file} would cost money");
                let guards = |class: &Value| {
                    // Uninstalling deletes by this label, since a class of the same name may be someone else's.
                    class["handler"] == handler.name
                        && class.label("app.kubernetes.io/name") == Some("sandbar")
                        && class["scheduling"]["nodeSelector"][keys::ready_label(&handler.name)] == "true"
                };
                assert!(objects.iter().any(guards), "{file} has no RuntimeClass for {}", handler.name);
            }
        }
    }
}

fn parse<T: kube::Resource + for<'de> k8s_openapi::serde::Deserialize<'de>>(object: &Value) -> T {
    serde_json::from_value(object.clone()).unwrap()
}

#[test]
fn examples_agree_with_the_chart() {
    let values = documents(&read("manifests/examples/helm/gvisor-values.yaml")).remove(0);
    let rendered = render(&values, &["--api-versions", "security.openshift.io/v1"]).unwrap();
    let openshift = documents(&read("manifests/examples/kata-openshift.yaml"));
    let constraints = find(&openshift, "SecurityContextConstraints", "sandbar-agent");
    for example in documents(&read("manifests/examples/gvisor.yaml")).iter().chain([constraints]) {
        let mut made = find(&rendered, example.text("/kind"), example.name()).clone();
        made["metadata"] = example["metadata"].clone();
        assert_eq!(&made, example);
    }
}

#[test]
fn kustomize_moves_every_mention_of_the_image() {
    let overlay = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository("manifests"), overlay.path().join("base")).unwrap();
    let image = json!({"name": "localhost/sandbar", "newName": "example.com/sandbar", "newTag": "1"});
    let kustomization = json!({"resources": ["base"], "images": [image]});
    fs::write(overlay.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
    let built = run(CLUSTER.command("kubectl").arg("kustomize").arg(overlay.path()));
    assert!(!built.contains("localhost/sandbar"));
    assert_eq!(built.matches("example.com/sandbar:1").count(), 4);
}

#[test]
fn a_releases_files_name_its_image() {
    let directory = tempfile::tempdir().unwrap();
    run(CLUSTER.command("manifests/package").args(["example.com/sandbar", "1.2.3"]).arg(directory.path()));
    let chart = run(lab_tool("helm").arg("template").arg(directory.path().join("sandbar-1.2.3.tgz")));
    for text in [chart, fs::read_to_string(directory.path().join("install.yaml")).unwrap()] {
        assert!(text.contains("example.com/sandbar:1.2.3") && !text.contains("localhost/sandbar"));
    }
    let chart = documents(&read("manifests/chart/Chart.yaml")).remove(0);
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn alerts_fire_when_they_should() {
    run(lab_tool("promtool").args(["test", "rules", "tests/tests/chart/alerts.yaml"]));
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(", "));
    match value {
        Value::Object(fields) => {
            table(fields.iter().map(|(key, field)| format!("[{key:?}] = {}", lua(field))).collect())
        }
        Value::Array(items) => table(items.iter().map(lua).collect()),
        other => other.to_string(),
    }
}

/// Argo CD has Lua 5.1, with hardly any of its library.
fn argo_health(object: &Value) -> String {
    let settings = documents(&read("manifests/examples/argocd/health.yaml")).remove(0);
    let check =
        settings["data"][format!("resource.customizations.health.sandbar.dev_{}", object.text("/kind"))].clone();
    let program = format!(
        "local health = setfenv(function() {} end, {{ipairs = ipairs, obj = {}}})() print(health.status, health.message)",
        check.as_str().unwrap(),
        lua(object)
    );
    run(Command::new("lua5.1").args(["-e", &program]))
}

#[test]
fn argo_cd_is_healthy_only_once_a_rollout_is_over() {
    // Each condition's message is its type.
    let object = |kind: &str, observed: i64, paused: bool, conditions: &[(&str, &str, &str)]| {
        let conditions = conditions.iter().map(
            |(type_, status, reason)| json!({"type": type_, "status": status, "reason": reason, "message": type_}),
        );
        json!({
            "kind": kind, "metadata": {"generation": 2}, "spec": {"rollout": {"paused": paused}},
            "status": {"observedGeneration": observed, "conditions": conditions.collect::<Vec<_>>()},
        })
    };
    let (ready, unready) = (("Ready", "True", ""), ("Ready", "False", "Any"));
    for (object, health) in [
        (json!({"kind": "SandboxPool", "metadata": {"generation": 1}}), "Progressing\tWaiting"),
        (object("SandboxPool", 1, false, &[ready]), "Progressing\tWaiting"),
        (object("SandboxPool", 2, true, &[ready]), "Healthy\tReady"),
        (object("SandboxPool", 2, false, &[unready, ("Degraded", "False", "")]), "Progressing\tReady"),
        (object("SandboxPool", 2, true, &[unready]), "Suspended\tReady"),
        (object("SandboxPool", 2, true, &[unready, ("Degraded", "True", "")]), "Degraded\tDegraded"),
        (object("SandboxPool", 2, false, &[unready, ("Stalled", "True", "")]), "Degraded\tStalled"),
        (object("SandboxExtension", -1, false, &[]), "Progressing\tWaiting"),
        (object("SandboxExtension", 1, false, &[ready]), "Progressing\tWaiting"),
        (object("SandboxExtension", 2, false, &[ready]), "Healthy\tReady"),
        (object("SandboxExtension", 2, false, &[("Ready", "False", "RuntimeClassNotFound")]), "Progressing\tReady"),
        (object("SandboxExtension", 2, false, &[unready]), "Degraded\tReady"),
    ] {
        let said = argo_health(&object);
        assert!(said.starts_with(health), "{object}: {said}");
    }
}
