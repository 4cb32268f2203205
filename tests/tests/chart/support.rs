//! The shared API server, and ways to ask it things without changing it.

use std::fs;
use std::sync::LazyLock;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client};
use sandbar_tests::{Cluster, NAMESPACE, Object, Value, json, lab_tool, repository, try_run, wait_until};

/// Other projects' kinds. Their stand-in CRDs have no schema, so only sandbar's own objects are really validated.
const FOREIGN: [(&str, &str, &str, &str); 4] = [
    ("karpenter.sh", "NodePool", "nodepools", "Cluster"),
    ("monitoring.coreos.com", "PodMonitor", "podmonitors", "Namespaced"),
    ("monitoring.coreos.com", "PrometheusRule", "prometheusrules", "Namespaced"),
    ("security.openshift.io", "SecurityContextConstraints", "securitycontextconstraints", "Cluster"),
];

/// With `manifests/` applied. It ends with the process.
pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::api_only();
    for (group, kind, plural, scope) in FOREIGN {
        let anything = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        cluster.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": anything}],
            },
        }));
    }
    cluster.apply_manifests();
    cluster
});

/// The server's answer, with a refusal as its message.
pub fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    CLUSTER.block_on(request).map_err(|error| match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    })
}

/// The object as the API server would store it.
pub fn dry_run(object: &Value) -> Result<Value, String> {
    let (group, version) = object.text("/apiVersion").split_once('/').unwrap_or(("", "v1"));
    let kind = GroupVersionKind::gvk(group, version, object.text("/kind"));
    let resource = match FOREIGN.iter().find(|foreign| foreign.1 == kind.kind) {
        Some(foreign) => ApiResource::from_gvk_with_plural(&kind, foreign.2),
        None => ApiResource::from_gvk(&kind),
    };
    let api: Api<DynamicObject> = match object.text("/metadata/namespace") {
        "" => Api::all_with(CLUSTER.client(), &resource),
        namespace => Api::namespaced_with(CLUSTER.client(), namespace, &resource),
    };
    let parameters = PatchParams::apply("test").force().validation_strict().dry_run();
    answer(api.patch(object.name(), &parameters, &Patch::Apply(object))).map(|stored| json!(stored))
}

#[track_caller]
pub fn accepted(object: &Value) -> Value {
    dry_run(object).unwrap_or_else(|refusal| panic!("{} {} was refused: {refusal}", object["kind"], object.name()))
}

#[track_caller]
pub fn assert_refused<T>(answer: Result<T, String>, with: &str, what: &dyn std::fmt::Display) {
    match answer {
        Ok(_) => panic!("{what} was accepted"),
        Err(refusal) => assert!(refusal.contains(with), "{what} was refused without `{with}`: {refusal}"),
    }
}

/// A client with a real token of one of sandbar's ServiceAccounts, bound to a pod if one is named.
pub fn client_as(account: &str, pod: Option<&str>) -> Client {
    let mut arguments = vec!["create", "token", account, "--namespace", NAMESPACE];
    arguments.extend(pod.iter().flat_map(|pod| ["--bound-object-kind=Pod", "--bound-object-name", pod]));
    let client = CLUSTER.client_for(&CLUSTER.kubeconfig_with_token(&CLUSTER.kubectl(&arguments)));
    wait_until("a token to be honoured", || answer(client.apiserver_version()));
    client
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    all.into_iter().filter(|document| !document.is_null()).collect()
}

pub fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// `helm template` with these values and flags.
pub fn render(values: &Value, flags: &[&str]) -> Result<Vec<Value>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, values.to_string()).unwrap();
    let mut helm = lab_tool("helm");
    helm.args(["template", "sandbar", "manifests/chart", "--namespace", NAMESPACE]).args(flags);
    try_run(helm.arg("--values").arg(file.path())).map(|yaml| documents(&yaml))
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object.name() == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

pub fn digest() -> String {
    format!("sha256:{}", "a".repeat(64))
}

/// The least that an extension needs.
pub fn extension() -> Value {
    json!({
        "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": "least"},
        "spec": {"runtime": "GVisor", "install": {"preinstalled": {}}, "handlers": [{"name": "runsc"}]},
    })
}
