//! `pause`, `resume`, `retry`, `hold` and `release`. Each checks every name before it writes anything.

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use sandbar_api::SandboxPool;
use sandbar_api::keys::{HOLD_ANNOTATION, RETRY_ANNOTATION};
use serde::Serialize;
use serde_json::{Value, json};

use super::lookup;
use crate::cluster::{Among, Cluster, name_of};
use crate::output::{Output, Page};
use crate::parse::args::{self, Noun};

#[derive(Debug, clap::Args)]
pub struct Pools {
    /// The pools
    #[arg(value_name = "POOL", value_parser = args::pool, required_unless_present = "all")]
    pools: Vec<String>,
    /// Every pool
    #[arg(long, conflicts_with = "pools")]
    all: bool,
}

#[derive(Debug, clap::Args)]
pub struct Nodes {
    /// The nodes
    #[arg(value_name = "NODE", value_parser = args::node, required_unless_present = "selector")]
    names: Vec<String>,
    /// The nodes with these labels, such as zone=a
    #[arg(short = 'l', long, conflicts_with = "names", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Hold {
    #[command(flatten)]
    pub nodes: Nodes,
    /// Why, for whoever finds the hold later
    #[arg(long, default_value = "true", hide_default_value = true)]
    pub reason: String,
}

#[derive(Debug, clap::Args)]
pub struct Retry {
    /// Pools or nodes. Write pool/NAME or node/NAME where both have that name
    #[arg(value_name = "POOL|NODE", value_parser = args::reference, required = true)]
    targets: Vec<(Option<Noun>, String)>,
}

/// One write, or none if the object is as asked already.
#[derive(Serialize)]
struct Change {
    kind: Noun,
    name: String,
    result: &'static str,
    #[serde(skip)]
    patch: Option<Value>,
}

pub async fn set_paused(cluster: &Cluster, args: &Pools, paused: bool, output: Output) -> Result<()> {
    let mut pools = if args.all { cluster.list_json::<SandboxPool>(Among::default()).await? } else { Vec::new() };
    for name in &args.pools {
        pools.push(lookup::get::<SandboxPool>(cluster, "pool", name).await?);
    }
    if pools.is_empty() {
        bail!("the cluster has no pool");
    }
    // Resuming removes the field, so that no later server-side apply conflicts with this plugin over it.
    let patch = json!({"spec": {"rollout": {"paused": paused.then_some(true)}}});
    let change = |pool: &Value| {
        let differs = (pool["spec"]["rollout"]["paused"] == true) != paused;
        let result = match (paused, differs) {
            (true, true) => "paused",
            (true, false) => "already paused",
            (false, true) => "resumed",
            (false, false) => "not paused",
        };
        Change { kind: Noun::Pool, name: name_of(pool).to_owned(), result, patch: differs.then(|| patch.clone()) }
    };
    apply(cluster, pools.iter().map(change).collect(), output).await
}

/// No reason releases.
pub async fn set_hold(cluster: &Cluster, args: &Nodes, reason: Option<&str>, output: Output) -> Result<()> {
    cluster.require_sandbar().await?;
    let mut nodes = Vec::new();
    for name in &args.names {
        nodes.push(lookup::get::<Node>(cluster, "node", name).await?);
    }
    if let Some(labels) = &args.selector {
        nodes = cluster.list_json::<Node>(Among { labels, ..Among::default() }).await?;
        if nodes.is_empty() {
            bail!("no node matches {labels}; `kubectl get nodes --show-labels` lists the labels");
        }
    }
    let change = |node: &Value| {
        let (result, differs) = match (node["metadata"]["annotations"][HOLD_ANNOTATION].as_str(), reason) {
            // A hold with no reason of its own keeps the earlier one.
            (Some(old), Some(new)) if new == old || new == "true" => ("already held", false),
            (_, Some(_)) => ("held", true),
            (Some(_), None) => ("released", true),
            (None, None) => ("not held", false),
        };
        let patch = differs.then(|| annotation(HOLD_ANNOTATION, reason));
        Change { kind: Noun::Node, name: name_of(node).to_owned(), result, patch }
    };
    apply(cluster, nodes.iter().map(change).collect(), output).await
}

pub async fn retry(cluster: &Cluster, args: &Retry, output: Output) -> Result<()> {
    cluster.require_sandbar().await?;
    let patch = annotation(RETRY_ANNOTATION, Some(&Timestamp::now().to_string()));
    let mut changes = Vec::new();
    for (noun, name) in &args.targets {
        let kind = lookup::resolve(cluster, *noun, name).await?;
        changes.push(Change { kind, name: name.clone(), result: "asked to retry", patch: Some(patch.clone()) });
    }
    apply(cluster, changes, output).await
}

fn annotation(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// Prints only at the end, so that a closed pipe cannot stop it halfway, and also after a failure, so that what was
/// done is known.
async fn apply(cluster: &Cluster, changes: Vec<Change>, output: Output) -> Result<()> {
    let (mut done, mut outcome) = (Vec::new(), Ok(()));
    for change in changes {
        outcome = match (&change.patch, change.kind) {
            (Some(patch), Noun::Pool) => cluster.merge::<SandboxPool>(&change.name, patch).await,
            (Some(patch), Noun::Node) => cluster.merge::<Node>(&change.name, patch).await,
            (None, _) => Ok(()),
        };
        if outcome.is_err() {
            break;
        }
        done.push(change);
    }
    let shown = output.show(&done, |done| {
        let mut page = Page::default();
        for Change { kind, name, result, .. } in done {
            page.text(format!("{}/{name} {result}", kind.as_str()));
        }
        page
    });
    outcome.and(shown)
}
