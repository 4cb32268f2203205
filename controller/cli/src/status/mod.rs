//! `status`.

mod layout;
mod watch;

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use sandbar_api::conditions::{self, Condition};
use sandbar_api::{NodeCounts, SandboxPool};
use serde::Serialize;

use crate::cluster::Cluster;
use crate::fleet::{Fleet, Standing};
use crate::output::Output;
use crate::{args, names};
pub use layout::counts;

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

#[derive(Debug, PartialEq, Serialize)]
pub struct Report {
    pools: Vec<Pool>,
    #[serde(skip)]
    now: Timestamp,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Pool {
    name: String,
    state: State,
    paused: bool,
    extensions: Vec<Extension>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config_version: Option<String>,
    counts: NodeCounts,
    conditions: Vec<Condition>,
    /// Worst first.
    nodes: Vec<Standing>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Extension {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

/// A pool in one word, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum State {
    Stalled,
    Degraded,
    /// The controller has not answered the pool's present spec.
    Pending,
    Deleting,
    NotReady,
    Paused,
    Progressing,
    Ready,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let fleet = Fleet::read(cluster).await?;
    let known: Vec<_> = fleet.pools.keys().collect();
    if let Some(name) = args.pools.iter().find(|name| !known.contains(name)) {
        return Err(names::unknown("pool", name, &known));
    }
    if args.watch {
        return watch::run(cluster, fleet, args, output).await;
    }
    output.show(&Report::of(&fleet, &args.pools, Timestamp::now()), |report| report.page(args.all))
}

impl Report {
    /// Of the named pools, or of all.
    pub fn of(fleet: &Fleet, names: &[String], now: Timestamp) -> Self {
        let standings = fleet.standings(now);
        let describe = |pool: &SandboxPool| {
            let extension = |name: &String| {
                let found = fleet.extensions.get(name);
                Extension { name: name.clone(), version: found.and_then(|extension| extension.spec.version.clone()) }
            };
            let (name, status) = (pool.name_any(), pool.status.as_ref());
            Pool {
                state: state_of(pool),
                paused: pool.spec.rollout.paused,
                extensions: pool.spec.extensions.iter().map(extension).collect(),
                config_version: status.and_then(|status| status.config_version.clone()),
                counts: status.map(|status| status.nodes).unwrap_or_default(),
                conditions: status.map(|status| status.conditions.clone()).unwrap_or_default(),
                nodes: standings.iter().filter(|standing| standing.pool == name).cloned().collect(),
                name,
            }
        };
        let asked = |pool: &&SandboxPool| names.is_empty() || names.contains(&pool.name_any());
        let mut pools: Vec<_> = fleet.pools.values().filter(asked).map(describe).collect();
        pools.sort_by(|a, b| (a.state, &a.name).cmp(&(b.state, &b.name)));
        Self { pools, now }
    }
}

fn state_of(pool: &SandboxPool) -> State {
    let Some(status) = pool.status.as_ref().filter(|it| Some(it.observed_generation) == pool.metadata.generation)
    else {
        return State::Pending;
    };
    let is = |type_| conditions::is_true(&status.conditions, type_);
    let worst_first = [
        (is(conditions::STALLED), State::Stalled),
        (is(conditions::DEGRADED), State::Degraded),
        (pool.metadata.deletion_timestamp.is_some(), State::Deleting),
        (is(conditions::READY), State::Ready),
        (!is(conditions::EXTENSIONS_READY), State::NotReady),
        (pool.spec.rollout.paused, State::Paused),
        (is(conditions::PROGRESSING), State::Progressing),
    ];
    worst_first.into_iter().find(|(holds, _)| *holds).map_or(State::NotReady, |(_, state)| state)
}
