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

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The node
    #[arg(value_name = "NODE", value_parser = args::node)]
    node: String,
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
    let (node, namespace) = (&args.node, cluster.namespace().await);
    let Some(pod) = agent::pod_on(cluster, &namespace, node).await? else {
        cluster.require_sandbar().await?;
        lookup::get::<Node>(cluster, "node", node).await?;
        bail!(
            "node {node} has no agent pod in the namespace {namespace}; \
             `kubectl -n {namespace} describe daemonset sandbar-agent` shows where agents may run"
        );
    };
    let parameters = LogParams {
        follow: args.follow,
        previous: args.previous,
        tail_lines: Some(args.tail).filter(|lines| *lines >= 0),
        since_seconds: args.since.and_then(|since| i64::try_from(since.as_secs()).ok()).filter(|seconds| *seconds > 0),
        ..agent::parameters_for(&pod)
    };
    let (api, name) = (Api::<Pod>::namespaced(cluster.client(), &namespace), pod.name_any());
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
