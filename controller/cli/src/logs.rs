//! `logs`, and the agent's pod and log for other commands.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::AsyncBufReadExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::LogParams;
use kube::{Api, ResourceExt};
use sandbar_api::keys::AGENT_SELECTOR;

use crate::args;
use crate::cluster::{Among, Cluster};
use crate::output::{Output, print, remark};
use crate::page::one_line;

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
    let Some(pod) = agent_on(cluster, &namespace, node).await? else {
        cluster.require_sandbar().await?;
        cluster.get_json::<Node>("node", node).await?;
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
        ..parameters_for(&pod)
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

/// During an upgrade there may be two. The one that stays is preferred.
pub async fn agent_on(cluster: &Cluster, namespace: &str, node: &str) -> Result<Option<Pod>> {
    let fields = &format!("spec.nodeName={node}");
    let pods = cluster.list::<Pod>(Among { namespace: Some(namespace), labels: AGENT_SELECTOR, fields }).await?;
    Ok(pods.into_iter().max_by_key(|pod| (pod.metadata.deletion_timestamp.is_none(), pod.creation_timestamp())))
}

/// The last lines of a pod's log, whatever bytes they hold.
pub async fn tail(cluster: &Cluster, pod: &Pod, lines: u32, previous: bool) -> Result<String> {
    let (api, name) = (Api::<Pod>::namespaced(cluster.client(), &pod.namespace().unwrap_or_default()), pod.name_any());
    let parameters = LogParams { tail_lines: Some(lines.into()), previous, ..parameters_for(pod) };
    let read = async {
        let mut bytes = Vec::new();
        let log = api.log_stream(&name, &parameters).await?;
        futures::io::copy_buf(log, &mut bytes).await.map_err(kube::Error::ReadEvents)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(cluster.call(&format!("read the log of {name}"), read).await?)
}

/// Names sandbar's container, as something may have injected others.
fn parameters_for(pod: &Pod) -> LogParams {
    LogParams { container: pod.labels().get("app.kubernetes.io/component").cloned(), ..LogParams::default() }
}
