//! A namespace that demands a sandbox.

use sandbar_api::keys::PROBE_NAMESPACE;
use sandbar_tests::objects::{self, READY_LABEL, merge};
use sandbar_tests::{Cluster, NAMESPACE, Object, Value, json, wait_until};

use crate::support::{CLUSTER, assert_refused, find, render};

const CLASS: &str = "demanded";

fn set_up(cluster: &Cluster) {
    let overhead = json!({"overhead": {"podFixed": {"memory": "48Mi"}}});
    cluster.apply(&merge(objects::runtime_class(CLASS, "runsc"), &overhead));
    cluster.apply(&objects::runtime_class("weaker", "crun"));
    for (name, class) in [("free", None), ("blank", Some("")), ("tenants", Some(CLASS))] {
        let labels = class.map_or(json!({}), |class| json!({"sandbar.dev/runtime-class": class}));
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
        let account = json!({"name": "default", "namespace": name});
        cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}));
    }
}

/// The pod as the API server would store it.
fn create(cluster: &Cluster, namespace: &str, spec: &Value) -> Result<Value, String> {
    let spec = format!("--overrides={}", json!({"spec": spec}));
    let stored =
        cluster.try_kubectl(&["run", "a", "--image=a", "-n", namespace, &spec, "--dry-run=server", "-o=json"])?;
    Ok(serde_json::from_str(&stored).unwrap())
}

fn assert_guards(cluster: &Cluster) {
    let (remedy, weaker) = ("set spec.runtimeClassName to demanded", json!({"runtimeClassName": "weaker"}));
    wait_until("the policy to apply", || match create(cluster, "tenants", &weaker) {
        Err(refusal) if refusal.contains(remedy) => Ok(()),
        other => Err(format!("{other:?}")),
    });
    create(cluster, "tenants", &json!({"runtimeClassName": CLASS})).unwrap();
    assert!(create(cluster, "free", &json!({})).unwrap()["spec"]["runtimeClassName"].is_null());
    assert_refused(create(cluster, "blank", &json!({})), "is empty", &"a pod under an empty label");
}

#[test]
fn a_labelled_namespace_takes_only_pods_of_its_class() {
    set_up(&CLUSTER);
    assert_guards(&CLUSTER);
    assert_refused(create(&CLUSTER, "tenants", &json!({})), "demands a sandbox", &"a pod with no class");
}

#[test]
fn where_the_server_can_the_chart_gives_pods_the_class_with_its_overhead_and_selector() {
    let gate =
        "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true";
    let cluster = &Cluster::start(&["--api-only"], &[("LAB_API_SERVER_FLAGS", gate)]);
    cluster.helm(&["install", "sandbar", "manifests/chart", "--namespace", NAMESPACE, "--create-namespace"]);
    for own in [NAMESPACE, PROBE_NAMESPACE] {
        cluster.patch("namespace", own, &json!({"metadata": {"labels": {"sandbar.dev/runtime-class": CLASS}}}));
    }
    set_up(cluster);
    assert_guards(cluster);
    let pod = wait_until("the policy to apply", || create(cluster, "tenants", &json!({})));
    assert_eq!([pod.text("/spec/runtimeClassName"), pod.text("/spec/overhead/memory")], [CLASS, "48Mi"]);
    assert_eq!(pod["spec"]["nodeSelector"], json!({READY_LABEL: "true"}));

    let controller = cluster.get("deployment", &format!("{NAMESPACE}/sandbar-controller"));
    for namespace in [NAMESPACE, PROBE_NAMESPACE] {
        let account = json!({"name": "sandbar-controller", "namespace": namespace});
        cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}));
        let own = create(cluster, namespace, &controller["spec"]["template"]["spec"]).unwrap();
        assert!(own["spec"]["runtimeClassName"].is_null());
    }
}

#[test]
fn the_mutating_policy_takes_the_newest_version_that_is_served() {
    assert!(!render(&json!({}), &[]).unwrap().iter().any(|it| it.text("/kind").starts_with("Mutating")));
    for versions in [&["v1alpha1"][..], &["v1beta1", "v1"]] {
        let flag = |it| format!("--api-versions=admissionregistration.k8s.io/{it}/MutatingAdmissionPolicy");
        let flags: Vec<_> = versions.iter().map(flag).collect();
        let rendered = render(&json!({}), &flags.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        let policy = find(&rendered, "MutatingAdmissionPolicy", "sandbar-runtime-class");
        assert_eq!(policy.text("/apiVersion").rsplit('/').next(), versions.last().copied());
    }
}
