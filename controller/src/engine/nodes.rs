//! All nodes: which need classifying again, and which is written next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::SandboxNode;
use sandbar_rules::{Catalog, Labels, Name, NodeInfo, NodeView, Plans, PodView, Request, SandboxNodeInfo, SharedParts};
use sandbar_service::watch::Object;

use super::input::Kind;
use super::node::{Entry, Update};
use super::pool::Pools;
use super::throttle::Throttle;
use super::write::{Outbox, Outcome, Write};

#[derive(Default)]
pub struct Nodes {
    entries: BTreeMap<Name, Box<Entry>>,
    /// Each agent pod's node, and whether it is Ready.
    pods: HashMap<Name, (Name, bool)>,
    plans: Plans,
    labels: Labels,
    parts: SharedParts,
    touched: BTreeSet<Name>,
    with_updates: BTreeSet<Name>,
    timers: BTreeSet<(Timestamp, Name)>,
    throttle: Throttle,
}

impl Nodes {
    pub fn set_node(&mut self, object: Object<NodeView>, pools: &mut Pools) {
        // What was last known of an unreadable Node still stands.
        let Ok(view) = object.content else { return };
        let (name, node) = (object.name.as_str(), NodeInfo::new(view, &mut self.labels));
        let entry = self.entries.get(name);
        let old = entry.and_then(|entry| entry.node.as_ref());
        if old == Some(&node) {
            return;
        }
        let pool = entry.and_then(|entry| pools.get_mut(entry.stored.as_ref()?.spec.pool.as_ref()?));
        match (pool.filter(|_| old.is_some_and(|old| old.hold != node.hold)), node.describe_hold()) {
            (Some(pool), Some(hold)) => pool.note("Held", format!("node {name} is {hold}")),
            (Some(pool), None) => pool.note("HoldRemoved", format!("node {name} is no longer held")),
            (None, _) => {}
        }
        self.touch(name).set_node(Some(node));
    }

    pub fn set_pod(&mut self, object: Object<PodView>) {
        self.remove(Kind::AgentPod, &object.name);
        let Some((node, is_ready)) = object.content.ok().and_then(PodView::agent) else { return };
        let entry = self.touch(&node);
        entry.pods += 1;
        entry.ready_pods += u32::from(is_ready);
        self.pods.insert(object.name.into(), (self.shared_name(&node), is_ready));
    }

    pub fn set_sandbox_node(&mut self, object: Object<SandboxNode>, now: Timestamp) {
        let stored = match object.content {
            Ok(node) => SandboxNodeInfo::new(node, &mut self.parts),
            Err(unreadable) => SandboxNodeInfo::unreadable(&unreadable.json, &unreadable.error),
        };
        self.touch(&object.name).set_stored(stored, now);
    }

    pub fn names(&self, kind: Kind) -> Vec<Name> {
        let having = |has: fn(&Entry) -> bool| self.entries.iter().filter(move |it| has(it.1)).map(|it| it.0.clone());
        match kind {
            Kind::Node => having(|entry| entry.node.is_some()).collect(),
            Kind::AgentPod => self.pods.keys().cloned().collect(),
            _ => having(|entry| entry.stored.is_some()).collect(),
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Node => self.touch(name).set_node(None),
            Kind::AgentPod => {
                if let Some((node, was_ready)) = self.pods.remove(name) {
                    let entry = self.touch(&node);
                    entry.pods -= 1;
                    entry.ready_pods -= u32::from(was_ready);
                }
            }
            _ => self.touch(name).remove_stored(),
        }
    }

    /// Its counts went with it.
    pub fn forget_pool(&mut self, pool: &str) {
        self.entries.values_mut().for_each(|entry| entry.contributions.retain(|(name, _)| **name != *pool));
        self.plans.remove(pool);
        self.touched = self.entries.keys().cloned().collect();
    }

    pub fn replan(&mut self, plans: Plans) {
        (self.plans, self.touched) = (plans, self.entries.keys().cloned().collect());
    }

    fn shared_name(&self, name: &str) -> Name {
        self.entries.get_key_value(name).map_or_else(|| name.into(), |(name, _)| Name::clone(name))
    }

    fn touch(&mut self, name: &str) -> &mut Entry {
        let name = self.shared_name(name);
        self.touched.insert(name.clone());
        self.entries.entry(name).or_default()
    }

    /// Brings the pools' counts up to date.
    pub fn assess(&mut self, pools: &mut Pools, catalog: &Catalog, now: Timestamp) {
        while self.timers.first().is_some_and(|(time, _)| *time <= now) {
            self.touched.extend(self.timers.pop_first().map(|(_, name)| name));
        }
        while let Some(name) = self.touched.pop_first() {
            if self.recount(&name, pools, catalog, now).is_some() {
                self.with_updates.insert(name);
            }
        }
    }

    fn recount(&mut self, name: &Name, pools: &mut Pools, catalog: &Catalog, now: Timestamp) -> Option<Update> {
        let entry = self.entries.get_mut(name)?;
        for (pool, status) in pools.iter().filter_map(|(name, pool)| Some((name, pool.inherited()?))) {
            entry.inherit(pool, status.attention.iter().find(|it| it.node == **name));
        }
        let (found, update) = entry.classify(&self.plans, catalog, now);
        let mut new: Vec<_> = found.contributions.into_iter().map(|(pool, it)| (pool, Arc::new(it))).collect();
        if new != entry.contributions {
            for (these, others, is_new) in [(&entry.contributions, &new, false), (&new, &entry.contributions, true)] {
                for (pool, contribution) in these {
                    let stays = others.iter().any(|(other, it)| other == pool && it.is_selected());
                    if let Some(pool) = pools.get_mut(pool) {
                        pool.count(name, contribution, is_new);
                        pool.has_new_members |= contribution.is_selected() && !stays;
                    }
                }
            }
            new.shrink_to_fit();
            entry.contributions = new;
        }
        entry.silent_since = found.silent_since;
        if let Some(time) = std::mem::replace(&mut entry.wake_at, found.changes_at) {
            self.timers.remove(&(time, name.clone()));
        }
        if entry.node.is_none() && entry.stored.is_none() && entry.pods == 0 {
            self.entries.remove(name);
        } else {
            self.timers.extend(found.changes_at.map(|time| (time, name.clone())));
        }
        update
    }

    /// Bodies are built only when their turn comes.
    pub fn write(&mut self, pools: &mut Pools, catalog: &Catalog, outbox: &mut Outbox, now: Timestamp) {
        while self.throttle.has_room() {
            let pick = pools.iter().find_map(|(name, pool)| Some((name, pool.plan.as_deref()?, pool.gate()?.pick()?)));
            let write = if let Some((pool, plan, (node, request))) = pick {
                let entry = self.entries.get_mut(&node);
                let write = entry.and_then(|it| match request {
                    Request::Prepare { .. } => it.let_prepare(&node, request, (&self.plans, catalog), outbox, now),
                    _ => it.give_turn(&node, (pool, plan), request, outbox, now),
                });
                // Only a node with a SandboxNode and a goal is ever queued.
                let Some(write) = write else { break };
                write
            } else if let Some(node) = self.with_updates.pop_first() {
                let update = self.recount(&node, pools, catalog, now);
                let write = update.and_then(|update| self.entries.get_mut(&node)?.update(&node, update, outbox));
                let Some(write) = write else { continue };
                write
            } else {
                break;
            };
            self.touch(&write.name).pending.sent(&write);
            self.throttle.sent(&write, now);
            outbox.send(write);
            self.assess(pools, catalog, now);
        }
        outbox.wake_at(self.timers.first().map(|(time, _)| *time));
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        self.throttle.answered(write, &outcome, now);
        self.touch(&write.name).written(write, outcome, now);
    }
}
