//! What the API server needs for a rollout's writes when nobody watches or decides.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::Method;
use sandbar_tests::{Cluster, Object, Request, json};

use super::api::{for_each, send};
use super::objects;

/// So many are sent, and their time is scaled to the whole.
const SAMPLE: u32 = 2500;

pub fn time(cluster: &Cluster, size: u32, writes: &[Request]) -> Result<Duration> {
    let total = u32::try_from(writes.len())?;
    let count = total.min(SAMPLE);
    // An API server is slow at first after its restart.
    write(cluster, size, writes, count..count + count / 5)?;
    let began = Instant::now();
    write(cluster, size, writes, 0..count)?;
    let took = began.elapsed();
    // The API server would drop an unknown field, and skip a write that then changes nothing.
    let kernel = |index| cluster.get("sandboxnode", &objects::name(index)).text("/status/host/kernel").parse::<u32>();
    anyhow::ensure!((0..size).any(|index| kernel(index).is_ok()), "the bare writes changed no status");
    Ok(took * total / count)
}

/// Their names make every write to a SandboxNode slower than it was before the upgrade.
pub fn forget_outdated_sandboxes(cluster: &Cluster, size: u32) -> Result<()> {
    let (client, patch) = (cluster.client(), json!({"status": {"outdatedSandboxes": {"versions": null}}}));
    let forget = async |index| send(&client, Method::PATCH, &(report(index) + "/status"), &patch).await.map(drop);
    for_each(cluster, 0..size, forget).map(drop)
}

fn report(index: u32) -> String {
    format!("/apis/sandbar.dev/v1alpha1/sandboxnodes/{}", objects::name(index))
}

/// Each changes one field, in an object of the same kind as one of the `real` writes did.
fn write(cluster: &Cluster, size: u32, real: &[Request], numbers: Range<u32>) -> Result<()> {
    let client = cluster.client();
    for_each(cluster, numbers, async |index| {
        let (name, report) = (objects::name(index % size), report(index % size));
        // The API server skips a write that repeats what an earlier baseline wrote.
        let value = fastrand::u32(..).to_string();
        let annotation = json!({"metadata": {"annotations": {"bare": value}}});
        let (method, path, body) = match real[fastrand::usize(..real.len())].resource.as_str() {
            "nodes" => (Method::PATCH, format!("/api/v1/nodes/{name}"), annotation),
            "sandboxnodes" => (Method::PATCH, report, annotation),
            "events" => {
                let regarding = json!({"kind": "Node", "name": name});
                let event = json!({"metadata": {"generateName": "bare-"}, "involvedObject": regarding});
                (Method::POST, "/api/v1/namespaces/default/events".to_owned(), event)
            }
            _ => (Method::PATCH, report + "/status", json!({"status": {"host": {"kernel": value}}})),
        };
        send(&client, method, &path, &body).await.map(drop)
    })?;
    Ok(())
}
