//! All that each token may do, as the API server itself lists it. docs/security.md has the same in words.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::authorization::v1::SelfSubjectRulesReview;
use kube::api::PostParams;
use kube::{Api, Client};
use sandbar_tests::{NAMESPACE, json};

use crate::support::{answer, client_as};

/// Lines such as `nodes: get list`, leaving out what every account may do.
fn rights(client: &Client, namespace: &str) -> BTreeSet<String> {
    let review = serde_json::from_value(json!({"spec": {"namespace": namespace}})).unwrap();
    let api = Api::<SelfSubjectRulesReview>::all(client.clone());
    let rules = answer(api.create(&PostParams::default(), &review)).unwrap().status.unwrap().resource_rules;
    let mut verbs = BTreeMap::<String, BTreeSet<String>>::new();
    for rule in rules {
        for resource in rule.resources.into_iter().flatten().filter(|name| !name.starts_with("selfsubject")) {
            verbs.entry(resource).or_default().extend(rule.verbs.iter().cloned());
        }
    }
    verbs.into_iter().map(|(resource, verbs)| format!("{resource}: {}", Vec::from_iter(verbs).join(" "))).collect()
}

fn assert_rights(account: &str, everywhere: &[&str], more: [(&str, &[&str]); 3]) {
    let client = client_as(account, None);
    let common = rights(&client, "kube-system");
    assert_eq!(Vec::from_iter(&common), everywhere);
    for (namespace, expected) in more {
        assert_eq!(rights(&client, namespace).difference(&common).collect::<Vec<_>>(), expected, "in {namespace}");
    }
}

#[test]
fn an_agent_reads_no_secret_and_writes_no_spec() {
    assert_rights(
        "sandbar-agent",
        &[
            "nodes: get list patch watch",
            "pods/eviction: create",
            "pods: get list",
            "sandboxnodes/status: patch update",
            "sandboxnodes: get list watch",
        ],
        [
            (NAMESPACE, &[]),
            ("default", &["events: create patch"]),
            (
                "sandbar-probes",
                &["events: list", "pods/log: get", "pods: create delete get list watch", "podtemplates: get"],
            ),
        ],
    );
}

#[test]
fn the_controller_writes_no_node_pod_or_runtime_class() {
    assert_rights(
        "sandbar-controller",
        &[
            "nodes: get list watch",
            "runtimeclasses: get list watch",
            "sandboxextensions/status: patch update",
            "sandboxextensions: get list watch",
            "sandboxnodes: create delete get list patch update watch",
            "sandboxpools/status: patch update",
            "sandboxpools: get list patch watch",
        ],
        [
            (
                NAMESPACE,
                &["controllerrevisions: create delete", "leases: create get patch update", "pods: get list watch"],
            ),
            ("default", &["events: create patch"]),
            ("sandbar-probes", &[]),
        ],
    );
}
