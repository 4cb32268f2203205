//! Nodes and agent pods as large as a cloud's.

use sandbar_tests::objects::MEMBER_LABEL;
use sandbar_tests::{Value, json};

pub fn name(index: u32) -> String {
    format!("worker-{index:04}.compute.example")
}

pub fn node(name: &str, index: u32, is_member: bool) -> Value {
    let zone = format!("region-1{}", ["a", "b", "c"][index as usize % 3]);
    let mut labels = json!({
        "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/region": "region-1", "topology.kubernetes.io/zone": zone,
        "node.kubernetes.io/instance-type": "metal-48xl", "cloud.example/instance-id": format!("i-{index:017x}"),
    });
    for feature in 0..12 {
        labels[format!("feature.node.kubernetes.io/cpu-{feature}")] = "true".into();
    }
    if is_member {
        labels[MEMBER_LABEL] = "true".into();
    }
    let image = |image: u32| {
        let repository = format!("registry.example/team-{image}/service");
        let names = [format!("{repository}@sha256:{:064x}", image + index), format!("{repository}:1.{image}.0")];
        json!({"names": names, "sizeBytes": 100_000_000 + image})
    };
    let resources = json!({"cpu": "192", "memory": "791000000Ki", "pods": "250", "ephemeral-storage": "500Gi"});
    let mut node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {
            "name": name, "labels": labels,
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "spec": {"providerID": format!("cloud:///{zone}/i-{index:017x}")},
        "status": {
            "capacity": resources, "allocatable": resources, "images": (0..30).map(image).collect::<Vec<_>>(),
            "addresses": [
                {"type": "InternalIP", "address": format!("10.200.{}.{}", index / 250, index % 250 + 1)},
                {"type": "Hostname", "address": name},
            ],
        },
    });
    node["status"]["conditions"] = heartbeat()["status"]["conditions"].take();
    node
}

/// The patch with which a kubelet renews its Node's status.
pub fn heartbeat() -> Value {
    let now = jiff::Timestamp::now().to_string();
    let condition = |kind: &str| {
        json!({
            "type": kind, "status": if kind == "Ready" { "True" } else { "False" }, "reason": format!("Kubelet{kind}"),
            "message": "the kubelet is posting its status",
            "lastHeartbeatTime": now, "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    json!({"status": {"conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition))}})
}

/// The DaemonSet's pod on that node, and named after it.
pub fn agent_pod(daemon_set: &Value, node: &str) -> Value {
    let mut pod = daemon_set["spec"]["template"].clone();
    (pod["metadata"]["name"], pod["spec"]["nodeName"]) = (node.into(), node.into());
    pod
}
