//! `clean`. Only a pool removes anything from a host, so the node gets one with no extensions, which is then deleted.
//! Its finalizer keeps it until the node is clean, whatever becomes of this command.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::DeleteParams;
use sandbar_api::{SandboxNode, SandboxPool, short_hash};
use serde_json::json;

use super::{lookup, wait};
use crate::cluster::{Cluster, Fleet};
use crate::output::{Output, remark};
use crate::parse::args;

const HOSTNAME: &str = "kubernetes.io/hostname";
const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A node that has sandbar's files and no pool
    #[arg(value_name = "NODE", value_parser = args::node)]
    node: String,
    /// When to stop waiting
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = args::duration)]
    timeout: Duration,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let (node, now) = (&args.node, Timestamp::now());
    let fleet = Fleet::read(cluster).await?;
    let found = lookup::get::<Node>(cluster, "node", node).await?;
    let name = format!("clean-{}", short_hash(node, 10));
    match fleet.classified(now).pool_of(node) {
        // An earlier run was cut short.
        Some(pool) if pool == name => {}
        Some(pool) => bail!("node {node} is in the pool {pool}; take it out of that, and sandbar leaves it by itself"),
        None if !fleet.orphans(now).contains(&node) => bail!("no agent reports anything of sandbar's on node {node}"),
        None => {
            let bearers =
                |host| fleet.nodes.values().filter(|it| it.labels().get(HOSTNAME).is_some_and(|it| it == host)).count();
            let host = found["metadata"]["labels"][HOSTNAME].as_str().filter(|host| bearers(*host) == 1);
            let host = host.with_context(|| {
                format!("node {node} has no {HOSTNAME} of its own; select it with a pool that has no extensions")
            })?;
            let spec = json!({"nodeSelector": {"matchLabels": {HOSTNAME: host}}, "extensions": []});
            cluster.create::<SandboxPool>(json!({"metadata": {"name": name}, "spec": spec})).await?;
            remark(&format!("The pool {name} takes sandbar off {node}, once no sandbox runs there, and then goes."));
        }
    }
    let taken = async {
        loop {
            let pool = cluster.find_json::<SandboxPool>(&name).await?.unwrap_or_default();
            let report = cluster.find_json::<SandboxNode>(node).await?.unwrap_or_default();
            if pool["metadata"]["finalizers"].is_array() && report["spec"]["pool"] == name {
                return anyhow::Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    };
    let silent =
        || format!("the controller has not given {node} to the pool {name}; check that it runs, and try again");
    tokio::time::timeout(args.timeout, taken).await.ok().with_context(silent)??;
    cluster
        .call(&format!("delete pool {name}"), cluster.api::<SandboxPool>(None).delete(&name, &DeleteParams::default()))
        .await?;
    wait::run(cluster, &wait::Args::deletion(name, args.timeout), output).await
}
