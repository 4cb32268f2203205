//! What the API server needs for a rollout's writes when nobody watches or decides.

use std::time::{Duration, Instant};

use anyhow::Result;
use http::Method;
use sandbar_tests::{Cluster, Object, Request, json};

use super::api::{for_each, send};
use super::objects;

/// So many are sent, and their time is scaled to the whole.
const SAMPLE: u32 = 3000;

/// Each write of the sample changes one field in an object of the same kind as the real one did.
pub fn time(cluster: &Cluster, size: u32, writes: &[Request]) -> Result<Duration> {
    let (client, total) = (cluster.client(), u32::try_from(writes.len())?);
    let (count, began) = (total.min(SAMPLE), Instant::now());
    for_each(cluster, count, async |index| {
        let name = objects::name(index % size);
        let report = format!("/apis/sandbar.dev/v1alpha1/sandboxnodes/{name}");
        let annotation = json!({"metadata": {"annotations": {"bare": index.to_string()}}});
        let (method, path, body) = match writes[fastrand::usize(..writes.len())].resource.as_str() {
            "nodes" => (Method::PATCH, format!("/api/v1/nodes/{name}"), annotation),
            "sandboxnodes" => (Method::PATCH, report, annotation),
            "events" => {
                let regarding = json!({"kind": "Node", "name": name});
                let event = json!({"metadata": {"name": format!("bare-{index}")}, "involvedObject": regarding});
                (Method::POST, "/api/v1/namespaces/default/events".to_owned(), event)
            }
            _ => (Method::PATCH, report + "/status", json!({"status": {"host": {"kernel": index.to_string()}}})),
        };
        send(&client, method, &path, &body).await.map(drop)
    })?;
    let took = began.elapsed();
    // The API server would drop an unknown field, and skip a write that then changes nothing.
    let changed = |index| cluster.get("sandboxnode", &objects::name(index)).text("/status/host/kernel").parse::<u32>();
    anyhow::ensure!((0..size).any(|index| changed(index).is_ok()), "the bare writes changed no status");
    Ok(took * total / count)
}
