//! `gather`. It reads no Secret and no `ConfigMap`, and masks what it does read. What cannot be read is noted and passed
//! over, since a broken cluster is when a bundle is needed.

mod contents;
mod mask;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use serde::Serialize;

use super::{lookup, status};
use crate::cluster::{Cluster, Failure, Fleet};
use crate::output::{Output, Page, counted};
use crate::parse::args;
use contents::{Contents, is_agent, node_of};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The archive to create [default: sandbar-TIME.tar.gz]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// A node whose logs and facts must be in it; may be repeated
    #[arg(long, value_name = "NODE", value_parser = args::node)]
    node: Vec<String>,
    /// How many other nodes to take them from, worst nodes first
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

    let mut bundle = Contents::default();
    let version = cluster.call("read the server's version", cluster.client().apiserver_version()).await;
    let server = version.map_or_else(|error| error.to_string(), |version| version.git_version);
    bundle.add_text("versions.txt", &format!("time: {now}\nplugin: {}\nserver: {server}", env!("CARGO_PKG_VERSION")));
    let pods = bundle.add_objects(cluster).await?;
    let mut worst_first = Vec::new();
    if let Some(fleet) = bundle.or_note(Fleet::read(cluster).await) {
        bundle.add_text("status.txt", &status::Report::of(&fleet, &[], now).page(true).render(false));
        worst_first = fleet.rows(now).into_iter().map(|row| row.node).collect();
    }
    // Their nodes are the likeliest to have the answer.
    let troubled = bundle.add_failing_pods(cluster).await?;
    let pods = chosen(pods, &[troubled, worst_first].concat(), args);
    bundle.add_logs(cluster, &pods, args.tail).await;
    bundle.add_hosts(cluster, &pods, args.tail).await?;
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

/// The controllers, the agents that were asked for, and the worst of the others.
fn chosen(mut pods: Vec<Pod>, worst_first: &[String], args: &Args) -> Vec<Pod> {
    pods.sort_by_cached_key(|pod| worst_first.iter().position(|node| node == node_of(pod)).unwrap_or(usize::MAX));
    let (others, mut wanted): (Vec<_>, Vec<_>) =
        pods.into_iter().partition(|pod| is_agent(pod) && args.node.iter().all(|node| node != node_of(pod)));
    wanted.extend(others.into_iter().take(args.max_nodes));
    wanted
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
