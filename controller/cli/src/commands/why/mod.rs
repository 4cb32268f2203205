//! `why`.

mod node;
mod pod;
mod pool;
mod remedy;

use anyhow::Result;

use crate::cluster::{Cluster, Fleet};
use crate::output::Output;
use crate::parse::args::{self, Noun};
use crate::parse::names;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A node, pool/NAME, or pod/NAME with -n for its namespace
    #[arg(value_name = "NODE|POOL|POD", value_parser = subject)]
    subject: Subject,
    /// How many of the last log lines to show
    #[arg(long, value_name = "LINES", default_value_t = 10)]
    tail: u32,
}

#[derive(Clone, Debug)]
enum Subject {
    Pod(String),
    Other(Option<Noun>, String),
}

fn subject(text: &str) -> Result<Subject, String> {
    match text.split_once('/') {
        Some(("pod" | "pods" | "po", name)) => args::name(name).map(Subject::Pod),
        _ => args::reference(text)
            .map(|(noun, name)| Subject::Other(noun, name))
            .map_err(|help| help + "; for a pod, pod/NAME"),
    }
}

pub async fn run(mut cluster: Cluster, args: &Args, output: Output) -> Result<()> {
    let fleet = Fleet::read(&cluster).await?;
    let (noun, name) = match &args.subject {
        Subject::Other(noun, name) => (*noun, name),
        Subject::Pod(name) => {
            let namespace = cluster.take_pods_namespace();
            return pod::run(&cluster, &fleet, (&namespace, name), args.tail, output).await;
        }
    };
    let nodes = fleet.nodes.keys().filter(|_| noun != Some(Noun::Pool));
    let pools = fleet.pools.keys().filter(|_| noun != Some(Noun::Node));
    if nodes.clone().any(|node| node == name) {
        node::run(&cluster, &fleet, name, args.tail, output).await
    } else if pools.clone().any(|pool| pool == name) {
        pool::run(&cluster, &fleet, name, output).await
    } else {
        Err(names::unknown(noun.map_or("node or pool", Noun::as_str), name, &nodes.chain(pools).collect::<Vec<_>>()))
    }
}
