//! The admission policies, tried with the real pod-bound token of the agent on the node `mine`.
//! Every write is a dry run, which admission judges like any other.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::events::v1::Event;
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use sandbar_api::SandboxNode;
use sandbar_api::keys::{CLOSED_TAINT, OWNED_ANNOTATION, PROBE_NAMESPACE};
use sandbar_tests::objects::{self, READY_LABEL, merge};
use sandbar_tests::{NAMESPACE, Value, json, wait_until};

use crate::support::{CLUSTER, answer, assert_refused, client_as};

const RESTRICTED_LABEL: &str = "node-restriction.kubernetes.io/tier";
/// How a denial names the token's node.
const NOT_MINE: &str = "this token is for mine";

type Answer = Result<(), String>;

struct Token(Client);

static AGENT: LazyLock<Token> = LazyLock::new(|| {
    CLUSTER.apply(&objects::runtime_class("probed", "runsc"));
    for (namespace, name) in [("default", "default"), (PROBE_NAMESPACE, "default"), (PROBE_NAMESPACE, "mighty")] {
        let metadata = json!({"name": name, "namespace": namespace});
        CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    }
    for node in ["mine", "other"] {
        let metadata = json!({"name": node, "labels": {RESTRICTED_LABEL: "low"}});
        CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}));
        let sandbox_node =
            json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode", "spec": {"nodeUID": "1"}});
        CLUSTER.apply(&merge(sandbox_node, &json!({"metadata": {"name": node}})));
        for (namespace, account) in [("default", "default"), (PROBE_NAMESPACE, "default"), (NAMESPACE, "sandbar-agent")]
        {
            let place =
                json!({"metadata": {"name": node, "namespace": namespace}, "spec": {"serviceAccountName": account}});
            wait_until("a pod to be admitted", || CLUSTER.try_apply(&merge(probe(node), &place)));
        }
    }
    let agent = Token(client_as("sandbar-agent", Some("mine")));
    // The API server loads policies, and their parameters, in the background.
    wait_until("the policies to be in force", || {
        let answers = agent.writes_about("other");
        if answers.iter().all(|answer| answer.as_ref().is_err_and(|refusal| refusal.contains(NOT_MINE))) {
            Ok(())
        } else {
            Err(format!("{answers:#?}"))
        }
    });
    agent
});

fn probe(node: &str) -> Value {
    let restricted = json!({
        "runAsNonRoot": true, "runAsUser": 65532, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"},
        "spec": {
            "nodeName": node, "runtimeClassName": "probed", "automountServiceAccountToken": false,
            "containers": [{
                "name": "probe", "image": "localhost/sandbar:dev", "command": ["/sandbar-agent", "probe"],
                "securityContext": restricted,
            }],
        },
    })
}

fn probe_with(container: &Value) -> Value {
    let mut pod = probe("mine");
    pod["spec"]["containers"][0] = merge(pod["spec"]["containers"][0].take(), container);
    pod
}

/// With a second container, which is where `container` is laid over.
fn check(node: &str, spec: &Value, container: &Value) -> Value {
    let mut pod = probe(node);
    pod["metadata"] = json!({"name": "check-x7k2p", "labels": {"app.kubernetes.io/component": "check"}});
    let first = json!({"name": "first", "image": "example.com/any:1", "command": ["true"]});
    pod["spec"]["initContainers"] = json!([merge(merge(pod["spec"]["containers"][0].clone(), &first), container)]);
    merge(pod, &json!({"spec": spec}))
}

fn dry_post() -> PostParams {
    PostParams { dry_run: true, ..PostParams::default() }
}

impl Token {
    fn pods(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.0.clone(), namespace)
    }

    fn patch_node(&self, node: &str, patch: &Value) -> Answer {
        let parameters = PatchParams::default().dry_run();
        answer(Api::<Node>::all(self.0.clone()).patch(node, &parameters, &Patch::Merge(patch))).map(drop)
    }

    fn create_pod(&self, namespace: &str, pod: &Value) -> Answer {
        answer(self.pods(namespace).create(&dry_post(), &serde_json::from_value(pod.clone()).unwrap())).map(drop)
    }

    /// One of each kind of write that an agent makes.
    fn writes_about(&self, node: &str) -> Vec<Answer> {
        let (parameters, status) = (PatchParams::default().dry_run(), json!({"status": {"phase": "Enabled"}}));
        let deletion = DeleteParams::default().dry_run();
        let eviction = EvictParams { post_options: dry_post(), ..EvictParams::default() };
        let event: Event = serde_json::from_value(json!({
            "metadata": {"generateName": "event-"}, "eventTime": "2026-01-01T00:00:00.000000Z",
            "regarding": {"kind": "SandboxNode", "name": node}, "type": "Normal", "reason": "R", "action": "A",
            "reportingController": "sandbar.dev/agent", "reportingInstance": "mine",
        }))
        .unwrap();
        let sandbox_nodes = Api::<SandboxNode>::all(self.0.clone());
        vec![
            answer(sandbox_nodes.patch_status(node, &parameters, &Patch::Merge(status))).map(drop),
            self.patch_node(node, &json!({"metadata": {"labels": {READY_LABEL: "true"}}})),
            self.patch_node(node, &json!({"spec": {"unschedulable": true}})),
            self.create_pod(PROBE_NAMESPACE, &probe(node)),
            self.create_pod(PROBE_NAMESPACE, &merge(probe(node), &json!({"spec": {"runtimeClassName": null}}))),
            self.create_pod(PROBE_NAMESPACE, &check(node, &json!({}), &json!({}))),
            answer(self.pods(PROBE_NAMESPACE).delete(node, &deletion)).map(drop),
            answer(self.pods("default").evict(node, &eviction)).map(drop),
            answer(Api::<Event>::namespaced(self.0.clone(), "default").create(&dry_post(), &event)).map(drop),
        ]
    }
}

/// The taints that the Node has, less those of one key and with more.
fn taints(without: &str, more: &[Value]) -> Value {
    let mut taints = CLUSTER.get("node", "mine")["spec"]["taints"].as_array().unwrap().clone();
    taints.retain(|taint| taint["key"] != without);
    taints.extend_from_slice(more);
    json!({"spec": {"taints": taints}})
}

#[test]
fn an_agent_may_do_its_work_on_its_own_node() {
    for answer in AGENT.writes_about("mine") {
        answer.unwrap();
    }
    let labels = json!({"example.com/a": "b", "node-role.kubernetes.io/sandbox": "", "node.kubernetes.io/a": "b"});
    let annotations = json!({OWNED_ANNOTATION: "{}", "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"});
    AGENT.patch_node("mine", &json!({"metadata": {"labels": labels, "annotations": annotations}})).unwrap();
    AGENT.patch_node("mine", &taints("", &[json!({"key": CLOSED_TAINT, "effect": "NoSchedule"})])).unwrap();
    // During an upgrade, old agents still name the old image.
    AGENT.create_pod(PROBE_NAMESPACE, &probe_with(&json!({"image": "localhost/sandbar:older"}))).unwrap();
}

#[test]
fn each_write_about_another_node_is_denied() {
    for (index, answer) in AGENT.writes_about("other").into_iter().enumerate() {
        assert_refused(answer, NOT_MINE, &format!("write {index}"));
    }
    // The policies bind agents alone.
    for answer in Token(CLUSTER.client()).writes_about("other") {
        answer.unwrap();
    }
}

#[test]
fn a_token_that_names_no_node_can_write_nothing() {
    LazyLock::force(&AGENT);
    for (index, answer) in Token(client_as("sandbar-agent", None)).writes_about("mine").into_iter().enumerate() {
        assert_refused(answer, "(no node)", &format!("write {index}"));
    }
}

#[test]
fn an_agent_cannot_give_itself_orders() {
    let api = Api::<SandboxNode>::all(AGENT.0.clone());
    let (parameters, spec) = (PatchParams::default().dry_run(), Patch::Merge(json!({"spec": {"pool": "chosen"}})));
    assert_refused(answer(api.patch("mine", &parameters, &spec)), "cannot patch", &"its spec");
    assert_refused(answer(api.delete("mine", &DeleteParams::default().dry_run())), "cannot delete", &"a deletion");
    assert_eq!(answer(api.patch_status("mine", &parameters, &spec)).unwrap().spec.pool, None);
}

#[test]
fn what_kubernetes_protects_on_its_own_node_is_denied() {
    LazyLock::force(&AGENT);
    let label = |key: &str, value: Option<&str>| json!({"metadata": {"labels": {key: value}}});
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "1"});
    for (patch, refusal) in [
        (label(RESTRICTED_LABEL, Some("high")), RESTRICTED_LABEL),
        (label(RESTRICTED_LABEL, None), RESTRICTED_LABEL),
        (label("a.node-restriction.kubernetes.io/b", Some("c")), "protected label"),
        (label("node-role.kubernetes.io/control-plane", Some("")), "protected label"),
        (label("kubernetes.io/hostname", Some("other")), "protected label"),
        (json!({"spec": {"providerID": "cloud://other"}}), "only its Node's labels"),
        (json!({"spec": {"podCIDR": "10.0.0.0/8"}}), "only its Node's labels"),
        (json!({"metadata": {"ownerReferences": [owner]}}), "only its Node's labels"),
        (json!({"metadata": {"finalizers": ["example.com/stay"]}}), "only its Node's labels"),
        (taints("", &[json!({"key": "a", "effect": "NoExecute"})]), "NoExecute"),
        (taints("node.kubernetes.io/not-ready", &[]), "Kubernetes manages"),
    ] {
        assert_refused(AGENT.patch_node("mine", &patch), refusal, &patch);
    }
}

#[test]
fn a_pod_that_is_more_than_a_probe_is_denied() {
    let spec = |spec: Value| merge(probe("mine"), &json!({"spec": spec}));
    let privileged = json!({"securityContext": {"privileged": true, "allowPrivilegeEscalation": true}});
    let secret = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let shun = json!([{"labelSelector": {}, "namespaceSelector": {}, "topologyKey": "topology.kubernetes.io/zone"}]);
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": shun}});
    for (pod, refusal) in [
        (probe_with(&privileged), "privileged"),
        (spec(json!({"hostPID": true})), "hostPID"),
        (spec(json!({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]})), "hostPath"),
        (spec(json!({"volumes": [{"name": "v", "secret": {"secretName": "s"}}]})), "no volume"),
        (spec(json!({"automountServiceAccountToken": null})), "no volume, token"),
        (spec(json!({"serviceAccountName": "mighty"})), "service account"),
        (spec(json!({"nodeName": null})), NOT_MINE),
        (spec(json!({"affinity": affinity})), "anti-affinity"),
        (probe_with(&json!({"env": [secret]})), "Secret"),
        (probe_with(&json!({"image": "localhost/sandbar-other:dev"})), "of the image localhost/sandbar"),
        (probe_with(&json!({"image": "localhost/sandbar/other:dev"})), "of the image localhost/sandbar"),
        (probe_with(&json!({"command": ["/sandbar-agent"]})), "and nothing else"),
        (probe_with(&json!({"args": ["--help"]})), "and nothing else"),
    ] {
        assert_refused(AGENT.create_pod(PROBE_NAMESPACE, &pod), refusal, &pod);
    }
    for namespace in ["default", NAMESPACE] {
        assert_refused(AGENT.create_pod(namespace, &probe("mine")), "cannot create", &namespace);
    }
}

#[test]
fn a_check_reaches_only_the_secrets_and_claims_that_an_admin_shares() {
    let volume = |source: Value| check("mine", &json!({"volumes": [merge(source, &json!({"name": "v"}))]}), &json!({}));
    let container = |container: Value| check("mine", &json!({}), &container);
    let uses = |name: &str| {
        [
            volume(json!({"secret": {"secretName": name}})),
            volume(json!({"persistentVolumeClaim": {"claimName": name}})),
            container(json!({"envFrom": [{"secretRef": {"name": name}}]})),
            container(json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": name, "key": "k"}}}]})),
        ]
    };
    let create = |pod: &Value| AGENT.create_pod(PROBE_NAMESPACE, pod);
    for harmless in [json!({"emptyDir": {}}), json!({"configMap": {"name": "script"}})] {
        create(&volume(harmless)).unwrap();
    }
    for pod in uses("shared") {
        assert_refused(create(&pod), "/shared, list it in the annotation sandbar.dev/checks-may-use", &pod);
    }

    let shared = json!({"sandbar.dev/checks-may-use": "secret/shared, pvc/shared"});
    CLUSTER.patch("namespace", PROBE_NAMESPACE, &json!({"metadata": {"annotations": shared}}));
    for pod in uses("shared") {
        wait_until("a shared object to be allowed", || create(&pod));
    }
    for pod in uses("share") {
        assert_refused(create(&pod), "/share, list it", &pod);
    }

    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}, "volumeName": "v"});
    let spec = |spec: Value| check("mine", &spec, &json!({}));
    for (pod, refusal) in [
        (volume(json!({"projected": {"sources": [{"secret": {"name": "s"}}]}})), "volumes must be"),
        (volume(json!({"projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}})), "volumes must be"),
        (volume(json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim}}})), "volumes must be"),
        (volume(json!({"csi": {"driver": "example.com"}})), "volumes must be"),
        (volume(json!({"hostPath": {"path": "/"}})), "hostPath"),
        (container(json!({"securityContext": {"privileged": true, "allowPrivilegeEscalation": true}})), "privileged"),
        (spec(json!({"automountServiceAccountToken": null})), "no token"),
        (spec(json!({"serviceAccountName": "mighty"})), "service account"),
        (spec(json!({"runtimeClassName": null})), "must name a RuntimeClass"),
    ] {
        assert_refused(create(&pod), refusal, &pod);
    }
}
