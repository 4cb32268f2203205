//! `gather`. It reads no Secret and no `ConfigMap`, and masks what it does read. What cannot be read is noted and passed
//! over, since a broken cluster is when a bundle is needed.

mod mask;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use sandbar_api::keys::PROBE_NAMESPACE;
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool};
use serde::Serialize;
use serde_json::{Value, json};

use super::{lookup, status};
use crate::cluster::{Among, Cluster, Failure, Fleet, Kind, agent, typed};
use crate::output::{self, Output, Page, counted, one_line};
use crate::parse::args;
use mask::Masker;

const OURS: &str = "app.kubernetes.io/name=sandbar";
const LOGS_AT_ONCE: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The archive to create [default: sandbar-TIME.tar.gz]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// A node whose agent's log must be in it; may be repeated
    #[arg(long, value_name = "NODE", value_parser = args::node)]
    node: Vec<String>,
    /// How many other agents' logs to take, worst nodes first
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    max_nodes: usize,
    /// How many lines to take from the end of each log
    #[arg(long, value_name = "LINES", default_value_t = 2000)]
    tail: u32,
}

#[derive(Serialize)]
struct Report {
    archive: String,
    files: Vec<String>,
    missing: Vec<String>,
}

/// Text can get in only through the masker.
struct Bundle {
    masker: Masker,
    files: Vec<(String, String)>,
    missing: Vec<String>,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let now = Timestamp::now();
    let directory = format!("sandbar-{}", now.strftime("%Y%m%d-%H%M%S"));
    let path = args.file.clone().unwrap_or_else(|| format!("{directory}.tar.gz").into());
    // With a part of sandbar missing there is still something to gather. With no cluster there is not.
    if let Err(error) = cluster.require_sandbar().await
        && Failure::code(&error) != Some(404)
    {
        return Err(error);
    }
    for node in &args.node {
        lookup::get::<Node>(cluster, "node", node).await?;
    }

    let mut bundle = Bundle { masker: Masker::default(), files: Vec::new(), missing: Vec::new() };
    let version = cluster.call("read the server's version", cluster.client().apiserver_version()).await;
    let server = version.map_or_else(|error| error.to_string(), |version| version.git_version);
    bundle.add_text("versions.txt", &format!("time: {now}\nplugin: {}\nserver: {server}", env!("CARGO_PKG_VERSION")));
    let pods = bundle.add_objects(cluster).await?;
    let mut worst_first = Vec::new();
    if let Some(fleet) = bundle.or_note(Fleet::read(cluster).await) {
        bundle.add_text("status.txt", &status::Report::of(&fleet, &[], now).page(true).render(false));
        worst_first = fleet.rows(now).into_iter().map(|row| row.node).collect();
    }
    bundle.add_logs(cluster, &chosen(pods, &worst_first, args), args.tail).await;
    bundle.add_text("missing.txt", &bundle.missing.join("\n"));

    write(&path, &directory, &bundle.files, now)?;
    let files = bundle.files.into_iter().map(|(name, _)| name).collect();
    output.show(&Report { archive: path.display().to_string(), files, missing: bundle.missing }, |report| {
        let mut page = Page::default();
        page.text(format!("Wrote {} with {}.", report.archive, counted(report.files.len(), "file")));
        page.text("Secrets are masked. Names, labels and addresses are not: look through it before you share it.");
        page.section("Not in it:", &report.missing);
        page
    })
}

impl Bundle {
    /// Returns sandbar's pods.
    async fn add_objects(&mut self, cluster: &Cluster) -> Result<Vec<Pod>> {
        let (namespace, all) = (cluster.namespace().await, Among::default());
        let inside = Among { namespace: Some(&namespace), ..all };
        let ours = Among { labels: OURS, ..inside };
        self.add_list::<SandboxExtension>(cluster, "", all).await?;
        self.add_list::<SandboxPool>(cluster, "", all).await?;
        self.add_list::<SandboxNode>(cluster, "", all).await?;
        self.add_list::<RuntimeClass>(cluster, "", all).await?;
        self.add_list::<Node>(cluster, "", all).await?;
        self.add_list::<PodDisruptionBudget>(cluster, "", all).await?;
        for (prefix, fields) in
            [("sandbar-", "involvedObject.apiVersion=sandbar.dev/v1alpha1"), ("node-", "involvedObject.kind=Node")]
        {
            self.add_list::<Event>(cluster, prefix, Among { fields, ..all }).await?;
        }
        let agents = self.add_list::<DaemonSet>(cluster, "system/", ours).await?;
        let probes =
            Among { namespace: Some(agents.iter().find_map(probe_namespace).unwrap_or(PROBE_NAMESPACE)), ..all };
        self.add_list::<Pod>(cluster, "probes/", probes).await?;
        self.add_list::<Event>(cluster, "probes/", probes).await?;
        self.add_list::<Deployment>(cluster, "system/", ours).await?;
        self.add_list::<Lease>(cluster, "system/", Among { fields: "metadata.name=sandbar-controller", ..inside })
            .await?;
        self.add_list::<Event>(cluster, "system/", inside).await?;
        self.add_list::<Pod>(cluster, "system/", ours).await?.iter().map(typed).collect()
    }

    async fn add_list<K: Kind>(&mut self, cluster: &Cluster, prefix: &str, among: Among<'_>) -> Result<Vec<Value>> {
        let Some(objects) = self.or_note(cluster.list_json::<K>(among).await) else { return Ok(Vec::new()) };
        let mut list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        for object in list["items"].as_array_mut().into_iter().flatten() {
            // A Node's images are most of its size, and tell what its tenants run.
            object.pointer_mut("/status/images").map(Value::take);
        }
        self.masker.learn(&list);
        self.masker.object(&mut list);
        self.files.push((format!("{prefix}{}.yaml", K::plural(&())), output::yaml(&list)?));
        Ok(objects)
    }

    async fn add_logs(&mut self, cluster: &Cluster, pods: &[Pod], lines: u32) {
        let restarted = |pod: &Pod| {
            pod.status
                .iter()
                .flat_map(|status| status.container_statuses.iter().flatten())
                .any(|it| it.restart_count > 0)
        };
        let wanted =
            pods.iter().map(|pod| (pod, false)).chain(pods.iter().filter(|pod| restarted(pod)).map(|pod| (pod, true)));
        let read = stream::iter(wanted).map(|(pod, previous)| async move {
            let name = format!("{}-{}{}", node_of(pod), pod.name_any(), if previous { "-previous" } else { "" });
            (name, agent::tail(cluster, pod, lines, previous).await)
        });
        for (name, log) in read.buffered(LOGS_AT_ONCE).collect::<Vec<_>>().await {
            if let Some(log) = self.or_note(log) {
                self.add_text(&format!("logs/{name}.log"), &log);
            }
        }
    }

    fn add_text(&mut self, name: &str, text: &str) {
        let text = self.masker.text(text).lines().map(|line| one_line(line) + "\n").collect();
        self.files.push((name.to_owned(), text));
    }

    fn or_note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let cause = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.missing.extend(cause.filter(|cause| !self.missing.contains(cause)));
        outcome.ok()
    }
}

fn probe_namespace(agents: &Value) -> Option<&str> {
    let variables = agents.pointer("/spec/template/spec/containers/0/env")?.as_array()?;
    variables.iter().find(|variable| variable["name"] == "SANDBAR_PROBE_NAMESPACE")?["value"].as_str()
}

/// The controllers, the agents that were asked for, and the worst of the others.
fn chosen(mut pods: Vec<Pod>, worst_first: &[String], args: &Args) -> Vec<Pod> {
    pods.sort_by_cached_key(|pod| worst_first.iter().position(|node| node == node_of(pod)).unwrap_or(usize::MAX));
    let is_agent = |pod: &Pod| pod.labels().get("app.kubernetes.io/component").is_some_and(|it| it == "agent");
    let (others, mut wanted): (Vec<_>, Vec<_>) =
        pods.into_iter().partition(|pod| is_agent(pod) && args.node.iter().all(|node| node != node_of(pod)));
    wanted.extend(others.into_iter().take(args.max_nodes));
    wanted
}

fn node_of(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or("unscheduled")
}

/// Overwrites nothing, and leaves no half of an archive.
fn write(path: &Path, directory: &str, files: &[(String, String)], now: Timestamp) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(now.as_second().unsigned_abs());
        archive.append_data(&mut header, format!("{directory}/{name}"), text.as_bytes())?;
    }
    let bytes = archive.into_inner()?.finish()?;
    let mut file = File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
    file.write_all(&bytes)
        .inspect_err(|_| drop(fs::remove_file(path)))
        .with_context(|| format!("cannot write {}", path.display()))
}
