//! `debug`. The annotation holds the time at which it ends, so nobody has to come back.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use sandbar_api::conditions;
use sandbar_api::keys::DEBUG_ANNOTATION;
use serde::Serialize;
use serde_json::json;

use super::lookup;
use crate::cluster::Cluster;
use crate::output::{Output, Page};
use crate::parse::args;

const LONGEST: Duration = Duration::from_hours(24);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The node
    #[arg(value_name = "NODE", value_parser = args::node)]
    node: String,
    /// For how long, at most 24h; 0 ends it now
    #[arg(long = "for", value_name = "DURATION", default_value = "30m", value_parser = args::duration)]
    duration: Duration,
}

#[derive(Serialize)]
struct Report<'a> {
    node: &'a str,
    until: Option<Timestamp>,
}

pub async fn run(cluster: &Cluster, Args { node, duration }: &Args, output: Output) -> Result<()> {
    if *duration > LONGEST {
        bail!("give --for at most 24h; for lasting debug logs, set the chart's logs.level and the handler's config");
    }
    cluster.require_sandbar().await?;
    lookup::get::<Node>(cluster, "node", node).await?;
    let until = (!duration.is_zero()).then(|| conditions::time(Timestamp::now() + *duration).0);
    cluster.merge::<Node>(node, &json!({"metadata": {"annotations": {DEBUG_ANNOTATION: until}}})).await?;
    output.show(&Report { node, until }, |_| {
        let mut page = Page::default();
        page.text(until.map_or(format!("node/{node} writes no debug logs"), |until| {
            format!(
                "node/{node} writes debug logs until {until}, for its agent and for containers that start until then"
            )
        }));
        let commands =
            [format!("kubectl sandbar logs {node} [--runtime]"), "kubectl sandbar why pod/NAME --tail 500".into()];
        page.section("To read them:", commands.into_iter().filter(|_| until.is_some()));
        page
    })
}
