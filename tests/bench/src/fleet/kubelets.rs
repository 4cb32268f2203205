//! What kubelets would do: register Nodes, run the agents' pods and keep reporting.

use std::time::Duration;

use anyhow::Result;
use http::Method;
use sandbar_tests::{Cluster, NAMESPACE, Object, Value, json};
use tokio::task::AbortHandle;
use tokio::time::{MissedTickBehavior, interval};

use super::api::{for_each, send};
use super::objects;

/// The kubelet's `nodeStatusReportFrequency`.
const REPORT_EVERY: Duration = Duration::from_mins(5);

/// Returns each node's name, and a token that is bound to its agent's pod.
pub fn register(cluster: &Cluster, size: u32) -> Result<Vec<(String, String)>> {
    let (client, daemon_set) = (cluster.client(), cluster.get("daemonset", &format!("{NAMESPACE}/sandbar-agent")));
    let namespace = format!("/api/v1/namespaces/{NAMESPACE}");
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for_each(cluster, 0..size, async |index| {
        let name = objects::name(index);
        send(&client, Method::POST, "/api/v1/nodes", &objects::node(&name, index, true)).await?;
        send(&client, Method::POST, &format!("{namespace}/pods"), &objects::agent_pod(&daemon_set, &name)).await?;
        send(&client, Method::PATCH, &format!("{namespace}/pods/{name}/status"), &ready).await?;
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": name});
        let request = json!({"spec": {"boundObjectRef": pod, "expirationSeconds": 7200}});
        let path = format!("{namespace}/serviceaccounts/sandbar-agent/token");
        let answer: Value = serde_json::from_str(&send(&client, Method::POST, &path, &request).await?)?;
        Ok((name, answer.text("/status/token").to_owned()))
    })
}

/// Renews one Node's status after another, until it is dropped.
pub struct Heartbeats(AbortHandle);

impl Heartbeats {
    pub fn start(cluster: &Cluster, size: u32) -> Self {
        let client = cluster.client();
        let beat = async move {
            let mut ticks = interval(REPORT_EVERY / size);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            for index in (0..size).cycle() {
                ticks.tick().await;
                let (client, path) = (client.clone(), format!("/api/v1/nodes/{}/status", objects::name(index)));
                // Some fail, while the API server is down.
                tokio::spawn(async move { send(&client, Method::PATCH, &path, &objects::heartbeat()).await.is_ok() });
            }
        };
        Self(cluster.block_on(async { tokio::spawn(beat).abort_handle() }))
    }
}

impl Drop for Heartbeats {
    fn drop(&mut self) {
        self.0.abort();
    }
}
