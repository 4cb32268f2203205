//! What `status` says, as data.

use jiff::Timestamp;
use kube::ResourceExt;
use sandbar_api::conditions::{self, Condition};
use sandbar_api::{NodeCounts, SandboxPool};
use serde::Serialize;

use crate::cluster::{Fleet, Omission, Row};

#[derive(Debug, PartialEq, Serialize)]
pub struct Report {
    pub pools: Vec<Pool>,
    /// Nodes that have sandbar's files and no pool.
    pub orphans: Vec<String>,
    #[serde(skip)]
    pub now: Timestamp,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    pub state: State,
    pub paused: bool,
    pub extensions: Vec<Extension>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_version: Option<String>,
    pub counts: NodeCounts,
    pub outdated_sandboxes: i32,
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_handlers: Vec<Omission>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Worst first.
    pub nodes: Vec<Row>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Extension {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// A pool in one word, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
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

impl Report {
    /// Of the named pools, or of all.
    pub fn of(fleet: &Fleet, names: &[String], now: Timestamp) -> Self {
        let rows = fleet.rows(now);
        let describe = |pool: &SandboxPool| {
            let extension = |name: &String| {
                let found = fleet.extensions.get(name);
                Extension { name: name.clone(), version: found.and_then(|extension| extension.spec.version.clone()) }
            };
            let (name, status) = (pool.name_any(), pool.status.as_ref());
            let nodes: Vec<_> = rows.iter().filter(|row| row.pool == name).cloned().collect();
            Pool {
                state: state_of(pool),
                paused: pool.spec.rollout.paused,
                extensions: pool.spec.extensions.iter().map(extension).collect(),
                config_version: status.and_then(|status| status.config_version.clone()),
                counts: status.map(|status| status.nodes).unwrap_or_default(),
                outdated_sandboxes: status.map_or(0, |status| status.outdated_sandboxes),
                conditions: status.map(|status| status.conditions.clone()).unwrap_or_default(),
                omitted_handlers: Omission::of(&nodes),
                warnings: fleet.unoffered(|handler| fleet.has_handler(&pool.spec.extensions, handler)),
                nodes,
                name,
            }
        };
        let asked = |pool: &&SandboxPool| names.is_empty() || names.contains(&pool.name_any());
        let mut pools: Vec<_> = fleet.pools.values().filter(asked).map(describe).collect();
        pools.sort_by(|a, b| (a.state, &a.name).cmp(&(b.state, &b.name)));
        let orphans = if names.is_empty() { fleet.orphans(now).into_iter().cloned().collect() } else { Vec::new() };
        Self { pools, orphans, now }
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
