//! What someone who has taken over a node can do with its agent's token.

use sandbar_tests::{Cluster, Object, json, objects, try_run};

#[test]
fn an_agents_real_token_writes_to_its_own_node_only() {
    let cluster = Cluster::shared();
    let (node, neighbour) = (cluster.node("node1"), cluster.node("node2").run_pod("neighbour"));
    let agent = node.agent();
    let token =
        node.sh(&format!("cat /var/lib/kubelet/pods/{}/volumes/*projected/*/token", agent.text("/metadata/uid")));
    let kubeconfig = cluster.kubeconfig_with_token(&token);
    let kubectl =
        |words: &str| try_run(cluster.command("kubectl").arg("--kubeconfig").arg(&kubeconfig).args(words.split(' ')));
    let file = |name: &str, object: &serde_json::Value| {
        let path = cluster.directory().join(name);
        std::fs::write(&path, object.to_string()).unwrap();
        path.display().to_string()
    };
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "neighbour"}});
    let probe = |node: &str, privileged: bool| {
        let container = json!({
            "name": "probe", "image": agent["spec"]["containers"][0]["image"], "command": ["/sandbar-agent", "probe"],
            "securityContext": {"privileged": privileged, "allowPrivilegeEscalation": privileged, "capabilities": {"drop": ["ALL"]}},
        });
        let spec = json!({
            "nodeName": node, "runtimeClassName": "gvisor", "automountServiceAccountToken": false, "containers": [container],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "namespace": "sandbar-probes"}, "spec": spec});
        format!("create --dry-run=server --validate=false -f {}", file(&format!("{node}-{privileged}.json"), &pod))
    };
    cluster.apply(&objects::runtime_class("gvisor", "runsc"));
    let status = |node: &str| {
        let report = file(&format!("{node}.json"), &cluster.get("sandboxnode", node));
        format!("replace --raw /apis/sandbar.dev/v1alpha1/sandboxnodes/{node}/status --validate=false -f {report}")
    };

    for allowed in ["label node node1 example.com/own=1", &status("node1"), &probe("node1", false)] {
        kubectl(allowed).unwrap();
    }
    for denied in [
        &status("node2"),
        "label node node2 example.com/own=1",
        r#"patch node node2 -p {"spec":{"unschedulable":true}}"#,
        &format!(
            "create --raw /api/v1/namespaces/default/pods/neighbour/eviction -f {}",
            file("eviction.json", &eviction)
        ),
        "delete pod neighbour",
        &probe("node2", false),
        r#"patch sandboxnode node1 --type=merge -p {"spec":{"pool":"mine"}}"#,
        "label node node1 node-restriction.kubernetes.io/trusted=true",
        &probe("node1", true),
        "get secrets --all-namespaces",
    ] {
        let refusal = kubectl(denied).expect_err(denied);
        assert!(refusal.to_lowercase().contains("forbidden"), "{denied}: {refusal}");
    }
    neighbour.assert_undisturbed();
}
