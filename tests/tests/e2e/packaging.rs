//! A Helm release from its first install to its uninstall. One story, since each part needs the one before.

mod prometheus;

use std::fs;
use std::process::Command;

use sandbar_tests::objects::{self, MEMBER_LABEL, merge};
use sandbar_tests::{AuditMark, Cluster, GVISOR_KERNEL, NAMESPACE, Object, Value, json, repository, run};

const CHART: &str = "manifests/chart";
const POOL_CRD: &str = "sandboxpools.sandbar.dev";
/// Finished steps return at once, so this costs time only in a failure.
const HELM_FLAGS: [&str; 4] = ["--namespace", NAMESPACE, "--wait", "--timeout=5m"];

#[test]
fn helm_installs_upgrades_and_leaves_nothing() {
    let cluster = Cluster::with_nodes(&["1.7", "2.1"]);
    cluster.load_sandbar_image();
    let nodes = cluster.nodes();
    nodes.iter().for_each(sandbar_tests::Node::join);
    let before: Vec<_> = nodes.iter().map(|node| (node.snapshot(), marks(&node.object()))).collect();

    let entry = json!({
        "extension": objects::gvisor_extension("gvisor", &cluster.gvisor())["spec"],
        "pool": {
            "nodeSelector": {"matchLabels": {MEMBER_LABEL: "true"}},
            "nodeMetadata": {"labels": {"tier": "sandboxed"}, "taints": [{"key": "tier", "effect": "PreferNoSchedule"}]},
        },
    });
    let monitoring = json!({"dashboard": {"enabled": true}, "podMetrics": true, "runtimeMetrics": true});
    let values = json!({"sandboxes": {"gvisor": entry}, "monitoring": monitoring});
    let advice = release(&cluster, CHART, &values);
    let first = version_on_all_nodes(&cluster);
    assert!(advice.contains("kubectl label node NODE sandbox=true"), "{advice}");
    let prometheus = prometheus::Prometheus::start(&cluster);
    let sandbox = nodes[0].run_sandbox("tenant");
    assert_eq!(sandbox.kernel(), GVISOR_KERNEL);

    // Only the extension changes, so the pool's generation does not say that there is work to wait for.
    let handler = json!({"name": "runsc", "config": format!("{}debug = \"false\"\n", objects::GVISOR_CONFIG)});
    let values = merge(values, &json!({"sandboxes": {"gvisor": {"extension": {"handlers": [handler]}}}}));
    release(&cluster, CHART, &values);
    assert_ne!(version_on_all_nodes(&cluster), first);
    assert!(!cluster.helm(&["get", "hooks", "sandbar", "--namespace", NAMESPACE]).contains("upgrade-crds"));

    prometheus.assert_answers_the_dashboard_and_the_alerts();
    drop(prometheus);

    upgrade_rolls_no_node(&cluster, &values);

    let refusal = uninstall(&cluster).unwrap_err();
    assert!(refusal.contains("pod default/tenant runs in a runsc sandbox on node node1"), "{refusal}");
    assert!(!refusal.contains("\\n"), "{refusal}");
    assert!(cluster.get("sandboxpool", "gvisor")["metadata"]["deletionTimestamp"].is_null());
    version_on_all_nodes(&cluster);
    sandbox.assert_undisturbed();

    sandbox.delete();
    // A pool that is not the chart's must go too, or its finalizer would outlive the controller.
    cluster.apply(&merge(objects::pool("own", &[]), &json!({"spec": {"nodeSelector": {"matchLabels": {"a": "b"}}}})));
    uninstall(&cluster).unwrap();
    for (node, (files, marked)) in nodes.iter().zip(&before) {
        node.assert_unchanged_since(files);
        assert_eq!(&marks(&node.object()), marked);
        let not_the_kubelets_or_the_labs = "-not -name 'sandbar-system_*' -not -path '/var/lib/lab-images/*'";
        assert_eq!(
            node.sh(&format!("find /var/lib /run -maxdepth 3 -name '*sandbar*' {not_the_kubelets_or_the_labs}")),
            ""
        );
        assert_eq!(node.sh("systemctl list-units --all --no-legend 'sandbar*'"), "");
    }
    let kinds = "sandboxpools,sandboxextensions,runtimeclasses,clusterroles,clusterrolebindings,roles,jobs,namespaces,\
                 validatingadmissionpolicies";
    let left = cluster.kubectl(&["get", kinds, "--all-namespaces", "-l", "app.kubernetes.io/name=sandbar", "-o=name"]);
    assert_eq!((left.as_str(), cluster.list("sandboxpool", "").len()), ("", 0));
}

fn release(cluster: &Cluster, chart: &str, values: &Value) -> String {
    let file = cluster.directory().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    let command = ["upgrade", "--install", "sandbar", chart, "--create-namespace", "--values", file.to_str().unwrap()];
    cluster.helm(&[&command[..], &HELM_FLAGS].concat())
}

fn uninstall(cluster: &Cluster) -> Result<String, String> {
    cluster.try_helm(&[&["uninstall", "sandbar"][..], &HELM_FLAGS].concat())
}

/// With no waiting: Helm has said that the rollout is over.
#[track_caller]
fn version_on_all_nodes(cluster: &Cluster) -> Value {
    let pool = cluster.get("sandboxpool", "gvisor");
    assert!(pool.is("Ready") && pool["status"]["nodes"]["enabled"] == 2, "{}", pool.summary());
    for node in cluster.nodes() {
        assert_eq!(node.sandbox_node()["status"]["configVersion"]["current"], pool["status"]["configVersion"]);
    }
    pool["status"]["configVersion"].clone()
}

fn marks(node: &Value) -> Value {
    json!([node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"]["taints"]])
}

/// To a later chart, with a new field in a CRD and new pods.
fn upgrade_rolls_no_node(cluster: &Cluster, values: &Value) {
    let later = cluster.directory().join("later-chart");
    run(Command::new("cp").arg("-r").arg(repository(CHART)).arg(&later));
    let (file, field) =
        (later.join("crds/sandboxpools.yaml"), "/spec/versions/0/schema/openAPIV3Schema/properties/spec");
    let mut crd: Value = serde_saphyr::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
    crd.pointer_mut(field).unwrap()["properties"]["novelty"] = json!({"type": "boolean"});
    fs::write(&file, crd.to_string()).unwrap();

    let hosts = || -> Vec<_> {
        let state = |node: &sandbar_tests::Node| {
            let files = node.snapshot_of("/etc /var/lib/sandbar/active");
            (files, node.containerd_starts(), node.sandbox_node()["spec"].take(), marks(&node.object()))
        };
        cluster.nodes().iter().map(state).collect()
    };
    let (before, old_agent, mark) = (hosts(), cluster.node("node1").agent(), cluster.audit_mark());
    release(cluster, later.to_str().unwrap(), &merge(values.clone(), &json!({"logs": {"format": "json"}})));
    cluster.wait_for_sandbar();
    cluster.wait_for_pool("gvisor", 2);

    assert_ne!(cluster.node("node1").agent().name(), old_agent.name());
    assert!(hosts() == before, "the upgrade changed a node");
    let writes = cluster.writes_since(mark, sandbar_tests::AGENT_USER);
    assert!(writes.iter().all(|write| write.resource.starts_with("sandboxnodes")), "{writes:#?}");
    assert!(
        cluster.get("customresourcedefinition", POOL_CRD).pointer(&format!("{field}/properties/novelty")).is_some()
    );

    // Nothing that sandbar has tried so far was denied by its own RBAC or policies.
    let mut denied = cluster.requests_since(AuditMark::default());
    denied.retain(|request| request.code == 403 && request.user.contains(":sandbar-"));
    assert!(denied.is_empty(), "{denied:#?}");
}
