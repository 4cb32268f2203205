//! `logs`.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::AsyncBufReadExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::LogParams;
use kube::{Api, ResourceExt};

use super::lookup;
use crate::cluster::{Cluster, agent};
use crate::output::{Output, one_line, print, remark};
use crate::parse::args;

const JOURNAL_POLL: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The node
    #[arg(value_name = "NODE", value_parser = args::node)]
    node: String,
    /// Print the journal of the container runtime and its shims instead, with secrets masked
    #[arg(long, conflicts_with = "previous")]
    runtime: bool,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Print the log of the agent's previous container
    #[arg(short, long)]
    previous: bool,
    /// Only this many of the last lines; -1 for all
    #[arg(long, value_name = "LINES", default_value_t = -1, allow_negative_numbers = true)]
    tail: i64,
    /// Only lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    since: Option<Duration>,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    if output.format.is_some() {
        bail!("logs prints the lines as the agent wrote them; for JSON, set the chart's logs.format");
    }
    let node = &args.node;
    let found = agent::require_pod_on(cluster, node).await;
    if found.is_err() {
        cluster.require_sandbar().await?;
        lookup::get::<Node>(cluster, "node", node).await?;
    }
    let pod = found?;
    if args.runtime {
        return journal(cluster, &pod, args).await;
    }
    let parameters = LogParams {
        follow: args.follow,
        previous: args.previous,
        tail_lines: Some(args.tail).filter(|lines| *lines >= 0),
        since_seconds: args.since.and_then(|since| i64::try_from(since.as_secs()).ok()).filter(|seconds| *seconds > 0),
        ..agent::parameters_for(&pod)
    };
    let (api, name) = (Api::<Pod>::namespaced(cluster.client(), &pod.namespace().unwrap_or_default()), pod.name_any());
    let mut log = pin!(cluster.call(&format!("read the log of {name}"), api.log_stream(&name, &parameters)).await?);
    let mut line = Vec::new();
    while log.read_until(b'\n', &mut line).await.context("the log broke off")? > 0 {
        print(&format!("{}\n", one_line(String::from_utf8_lossy(&line).trim_end())))?;
        line.clear();
    }
    if args.follow {
        remark(&format!("The log ended: the agent on {node} stopped, or the connection to it was lost."));
    }
    Ok(())
}

/// It asks again and again, since a command that waited for more would outlive a lost connection.
async fn journal(cluster: &Cluster, pod: &Pod, args: &Args) -> Result<()> {
    let since = args.since.map(|since| format!("--since={}", since.as_secs().min(u32::MAX.into())));
    let mut flags: Vec<_> =
        since.into_iter().chain((args.tail >= 0).then(|| format!("--lines={}", args.tail))).collect();
    loop {
        let journal = agent::journal(cluster, pod, &flags).await?;
        print(&journal.lines.iter().map(|line| one_line(line) + "\n").collect::<String>())?;
        if !args.follow {
            return Ok(());
        }
        flags = journal.cursor.map_or(flags, |cursor| vec![format!("--after={cursor}")]);
        tokio::time::sleep(JOURNAL_POLL).await;
    }
}
