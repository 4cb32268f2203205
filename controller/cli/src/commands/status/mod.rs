//! `status`.

mod layout;
mod report;
mod watch;

use anyhow::Result;
use jiff::Timestamp;

use crate::cluster::{Cluster, Fleet};
use crate::output::Output;
use crate::parse::{args, names};
pub use layout::{counts, summary, tone};
pub use report::{Pool, Report};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The pools [default: all]
    #[arg(value_name = "POOL", value_parser = args::pool)]
    pools: Vec<String>,
    /// Keep showing changes
    #[arg(short, long)]
    watch: bool,
    /// List every node, also in a large pool
    #[arg(short = 'A', long)]
    all: bool,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let fleet = Fleet::read(cluster).await?;
    let known: Vec<_> = fleet.pools.keys().collect();
    if let Some(name) = args.pools.iter().find(|name| !known.contains(name)) {
        return Err(names::unknown("pool", name, &known));
    }
    if args.watch {
        return watch::run(cluster, fleet, &args.pools, args.all, output).await;
    }
    output.show(&Report::of(&fleet, &args.pools, Timestamp::now()), |report| report.page(args.all))
}
