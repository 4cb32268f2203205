//! A whole cluster at one moment, classified as the controller does it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use sandbar_api::{NodeCounts, Reason, SandboxExtension, SandboxNode, SandboxPool, Target};

use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::classify::{NodeFacts, Plans, classify};
use crate::counts::{Counter, NodeState, PoolCounts};
use crate::gate::Gate;
use crate::history::History;
use crate::intern::{Labels, Name};
use crate::node::{NodeInfo, PodView};
use crate::plan::Plan;
use crate::sandbox_node::{SandboxNodeInfo, SharedParts};
use crate::window::Opening;

#[derive(Clone, Default)]
pub struct Objects<'a> {
    pub pools: Vec<&'a SandboxPool>,
    pub extensions: Vec<&'a SandboxExtension>,
    pub nodes: Vec<&'a Node>,
    pub sandbox_nodes: Vec<&'a SandboxNode>,
    /// With none, the classes that SandboxNodes name are taken to exist.
    pub classes: Option<Vec<&'a RuntimeClass>>,
    /// The agents' pods. With none, an agent is taken to run unless a pool's status says otherwise.
    pub agents: Option<Vec<&'a Pod>>,
}

/// One node in one pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub node: Name,
    pub pool: Name,
    pub state: NodeState,
    /// None for a node that needs no attention.
    pub cause: Option<Cause>,
    pub serving: bool,
    pub soaks_until: Option<Timestamp>,
}

pub struct Fleet {
    plans: Plans,
    counts: BTreeMap<Name, PoolCounts>,
    pool_of: BTreeMap<Name, Name>,
    rows: Vec<Row>,
}

impl Fleet {
    pub fn new(objects: &Objects, now: Timestamp) -> Self {
        let name = |name: &Option<String>| Name::from(name.as_deref().unwrap_or_default());
        let mut catalog = Catalog::default();
        objects.extensions.iter().for_each(|it| catalog.set_extension(&it.metadata, Ok(&it.spec)));
        match &objects.classes {
            Some(classes) => drop(catalog.set_classes(classes.iter().copied())),
            None => catalog.guarded.extend(objects.sandbox_nodes.iter().flat_map(|it| it.spec.runtime_classes.clone())),
        }
        let plans = objects.pools.iter().map(|pool| {
            let plan = Plan::new(&pool.metadata, &pool.spec, &History::new(pool.status.as_ref()), &catalog);
            (name(&pool.metadata.name), Some(plan.into()))
        });
        let mut fleet =
            Self { plans: plans.collect(), counts: BTreeMap::new(), pool_of: BTreeMap::new(), rows: vec![] };

        let attention = objects.pools.iter().filter_map(|it| it.status.as_ref()).flat_map(|status| &status.attention);
        let said = |node: &str, reason: Reason| attention.clone().any(|it| it.node == node && it.reason == reason);
        let agents: Option<BTreeSet<_>> =
            objects.agents.as_ref().map(|pods| pods.iter().filter_map(|pod| PodView::from(*pod).agent()).collect());
        let stored: BTreeMap<_, _> = objects.sandbox_nodes.iter().map(|it| (name(&it.metadata.name), *it)).collect();
        let (mut labels, mut parts, mut all) = (Labels::default(), SharedParts::default(), Vec::new());
        for node in &objects.nodes {
            let name = name(&node.metadata.name);
            let is_overdue = said(&name, Reason::NodeDeadlineExceeded);
            let stored = stored.get(&name).map(|it| SandboxNodeInfo::new((*it).clone(), &mut parts));
            let facts = NodeFacts {
                node: &NodeInfo::new((*node).into(), &mut labels),
                stored: stored.as_ref(),
                has_agent: match &agents {
                    Some(agents) => agents.contains(&(name.to_string(), true)),
                    None => !is_overdue && !said(&name, Reason::AgentNotRunning),
                },
                silent_since: is_overdue.then_some(Timestamp::MIN),
                writes_spec: false,
                may_prepare: false,
            };
            let found = classify(&facts, &fleet.plans, &catalog, now);
            fleet.pool_of.extend(found.spec.pool.map(|pool| (name.clone(), pool)));
            for (pool, contribution) in found.contributions {
                let contribution = contribution.into();
                fleet.counts.entry(pool.clone()).or_default().add(&name, &contribution);
                all.push((name.clone(), pool, contribution));
            }
        }
        all.sort_by_key(|(node, _, contribution)| (contribution.rank(), node.clone()));
        let openings = fleet.plans.iter().filter_map(|(name, plan)| Some((name, plan.as_ref()?)));
        let openings: BTreeMap<_, _> =
            openings.map(|(name, plan)| (name, (plan, Opening::at(&plan.rollout.windows, now)))).collect();
        let rows = all.into_iter().filter_map(|(node, pool, contribution)| {
            let (plan, opening) = openings.get(&pool)?;
            let cause = Gate { plan, counts: fleet.counts.get(&pool)?, opening }.cause_of(&contribution);
            let (serving, soaks_until) = (contribution.has(Counter::Serving), contribution.soaks_until);
            Some(Row { node, pool, state: contribution.state?, cause, serving, soaks_until })
        });
        fleet.rows = rows.collect();
        fleet
    }

    /// Worst first, as in a pool's `status.attention`. A node that several pools select is there once for each.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn counts(&self, pool: &str) -> NodeCounts {
        self.counts.get(pool).map(PoolCounts::nodes).unwrap_or_default()
    }

    /// The pool that the node should belong to, or is leaving.
    pub fn pool_of(&self, node: &str) -> Option<&str> {
        self.pool_of.get(node).map(|pool| &**pool).filter(|pool| self.plans.contains_key(*pool))
    }

    /// What the pool's nodes should have, or why its `ExtensionsReady` is False.
    pub fn target(&self, pool: &str) -> Option<Result<&Target, &Cause>> {
        let plan = self.plans.get(pool)?.as_ref()?;
        plan.obstacle.as_ref().map(Err).or(plan.target.as_deref().map(Ok))
    }
}
