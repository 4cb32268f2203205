//! Follows the watches, and takes one step at a time.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::api::node::v1::RuntimeClass;
use sandbar_api::SandboxPoolStatus;
use sandbar_rules::Name;
use sandbar_service::watch::{Change, Object};

use super::extensions::Extensions;
use super::input::{Input, Kind};
use super::nodes::Nodes;
use super::pool::{self, Pools};
use super::write::{Outbox, Outcome, Step, Write};

/// All that the controller knows. It keeps nothing that it needs after a restart.
#[derive(Default)]
pub struct Core {
    lists: BTreeMap<Kind, List>,
    classes: BTreeMap<Name, RuntimeClass>,
    extensions: Extensions,
    pools: Pools,
    nodes: Nodes,
    outbox: Outbox,
    /// A pool, an extension or a RuntimeClass has changed.
    replan: bool,
}

enum List {
    /// With the names so far.
    Underway(HashSet<String>),
    Complete,
}

impl Core {
    pub fn observe(&mut self, input: Input, now: Timestamp) {
        match input {
            Input::Node(change) => self.follow(Kind::Node, change, |core, it| core.nodes.set_node(it, &mut core.pools)),
            Input::AgentPod(change) => self.follow(Kind::AgentPod, change, |core, it| core.nodes.set_pod(it)),
            Input::SandboxNode(change) => {
                self.follow(Kind::SandboxNode, change, |core, it| core.nodes.set_sandbox_node(it, now));
            }
            Input::RuntimeClass(change) => {
                self.follow(Kind::RuntimeClass, change, |core, it| {
                    core.classes.insert(it.name.into(), it.content.unwrap_or_default());
                });
            }
            Input::Extension(change) => self.follow(Kind::Extension, change, |core, it| core.extensions.set(it)),
            Input::Pool(change) => self.follow(Kind::Pool, change, |core, it| pool::set(&mut core.pools, it, now)),
        }
    }

    /// Tells how a write of [`Core::step`] ended.
    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        match write.kind {
            Kind::SandboxNode => self.nodes.written(write, outcome, now),
            Kind::Pool => {
                if let Some(pool) = self.pools.get_mut(write.name.as_str()) {
                    pool.written(write, outcome, now);
                }
            }
            _ => self.extensions.written(write, outcome, now),
        }
    }

    /// Decides. While a list is incomplete or a watch is lost, it does nothing.
    pub fn step(&mut self, now: Timestamp) -> Step {
        if !self.is_synced() {
            return Step::default();
        }
        loop {
            if std::mem::take(&mut self.replan) {
                let mut changed = self.extensions.recheck(self.classes.values());
                for pool in self.pools.values_mut() {
                    changed |= pool.replan(&self.extensions.catalog);
                    pool.record(&self.extensions, now);
                }
                if changed {
                    self.nodes
                        .replan(self.pools.iter().map(|(name, pool)| (name.clone(), pool.plan.clone())).collect());
                }
            }
            self.nodes.assess(&mut self.pools, &self.extensions.catalog, now);
            // What nodes have verified or failed decides what new nodes get.
            self.pools.values_mut().for_each(|pool| self.replan |= pool.learn(now));
            if !self.replan {
                break;
            }
        }
        self.nodes.write(&mut self.pools, &self.extensions.catalog, &mut self.outbox, now);
        for pool in self.pools.values_mut() {
            pool.write(&mut self.outbox, now);
        }
        let is_shown = |extension: &str| self.pools.values().all(|pool| pool.shows(extension));
        self.extensions.write(is_shown, &mut self.outbox, now);
        self.outbox.take()
    }

    /// Whether every kind is listed and watched.
    pub fn is_synced(&self) -> bool {
        self.unsynced().next().is_none()
    }

    pub fn unsynced(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| !matches!(self.lists.get(kind), Some(List::Complete)))
    }

    /// Each pool's status, as the API server has it.
    pub fn pool_statuses(&self) -> impl Iterator<Item = (&str, &SandboxPoolStatus)> {
        self.pools.iter().filter_map(|(name, pool)| Some((&**name, pool.stored.status.as_ref()?)))
    }

    /// Whether each extension is `Ready`, as the API server has it.
    pub fn extension_readiness(&self) -> impl Iterator<Item = (&str, bool)> {
        self.extensions.readiness()
    }

    fn follow<T>(&mut self, kind: Kind, change: Change<T>, set: impl FnOnce(&mut Self, Object<T>)) {
        self.replan |= matches!(kind, Kind::Pool | Kind::Extension | Kind::RuntimeClass);
        match change {
            Change::Lost(_) => drop(self.lists.remove(&kind)),
            Change::Listing => drop(self.lists.insert(kind, List::Underway(HashSet::new()))),
            Change::Applied(object) => {
                if let Some(List::Underway(seen)) = self.lists.get_mut(&kind) {
                    seen.insert(object.name.clone());
                }
                set(self, object);
            }
            Change::Deleted(object) => self.remove(kind, &object.name),
            Change::Listed => {
                let Some(list) = self.lists.get_mut(&kind) else { return };
                if let List::Underway(seen) = std::mem::replace(list, List::Complete) {
                    for name in self.names(kind).iter().filter(|name| !seen.contains(&***name)) {
                        self.remove(kind, name);
                    }
                }
            }
        }
    }

    fn names(&self, kind: Kind) -> Vec<Name> {
        match kind {
            Kind::Node | Kind::AgentPod | Kind::SandboxNode => self.nodes.names(kind),
            Kind::Extension => self.extensions.names(),
            Kind::RuntimeClass => self.classes.keys().cloned().collect(),
            Kind::Pool => self.pools.keys().cloned().collect(),
        }
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Node | Kind::AgentPod | Kind::SandboxNode => self.nodes.remove(kind, name),
            Kind::Extension => self.extensions.remove(name),
            Kind::RuntimeClass => drop(self.classes.remove(name)),
            Kind::Pool => {
                self.pools.remove(name);
                self.nodes.forget_pool(name);
            }
        }
    }
}
