//! All nodes: which need a new look, and the writes to their SandboxNodes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use sandbar_api::{Grant, SandboxNode, conditions};
use serde_json::json;

use super::ask::{Ask, Seat};
use super::catalog::Catalog;
use super::machine::Machine;
use super::orders::Orders;
use super::pool::Pools;
use super::record::Record;
use super::sharing::Shared;
use super::standing::{Chore, Claim, Entry, Look};
use super::tally::Share;
use super::throttle::Throttle;
use super::write::{self, Outbox};
use super::{Action, Kind, Name, NodeView, Object, Outcome, PodView, Write};

const FENCE_ANNOTATION: &str = "sandbar.dev/fence";

#[derive(Default)]
pub(super) struct Fleet {
    entries: BTreeMap<Name, Box<Entry>>,
    /// Each agent pod's node, and whether it is Ready.
    pods: HashMap<Name, (Name, bool)>,
    shared: Shared,
    touched: BTreeSet<Name>,
    with_chores: BTreeSet<Name>,
    timers: BTreeSet<(Timestamp, Name)>,
    throttle: Throttle,
}

impl Fleet {
    pub fn set_node(&mut self, object: Object<NodeView>) {
        // What was last known of an unreadable Node still stands.
        let Ok(view) = object.content else { return };
        let machine = Some(Machine::new(view, &mut self.shared));
        if self.entries.get(object.name.as_str()).is_none_or(|entry| entry.machine != machine) {
            let entry = self.touch(&object.name);
            if entry.machine.as_ref().map(|it| &it.uid) != machine.as_ref().map(|it| &it.uid) {
                entry.silent_since = None;
            }
            entry.machine = machine;
        }
    }

    pub fn set_pod(&mut self, object: Object<PodView>) {
        self.remove(Kind::AgentPod, &object.name);
        let Ok(PodView { metadata, spec, status }) = object.content else { return };
        let Some(node) = spec.node_name else { return };
        let is_ready = status.is_ready() && metadata.deletion_timestamp.is_none();
        let entry = self.touch(&node);
        entry.pods += 1;
        entry.ready_pods += u32::from(is_ready);
        self.pods.insert(object.name.into(), (node.into(), is_ready));
    }

    pub fn set_record(&mut self, object: Object<SandboxNode>, now: Timestamp) {
        let mut record = match object.content {
            Ok(node) => Record::new(node, &mut self.shared),
            Err(unreadable) => Record::unreadable(&unreadable),
        };
        let entry = self.touch(&object.name);
        let old = entry.record.as_ref();
        if old.is_some_and(|old| old.resource_version == record.resource_version && old.uid == record.uid) {
            return;
        }
        // A node whose clock is ahead must not soak for longer.
        if let Some((grant, at)) = &mut record.report.finished {
            let known = old.and_then(|old| old.report.finished).filter(|(known, _)| known == grant);
            *at = known.map_or(now, |(_, seen)| seen).min(*at);
        }
        // A report that cannot be read is not believed when it says that a grant is finished.
        if let Some(unread) = &mut record.unreadable {
            unread.holds_slot |= old.is_some_and(Record::has_open_slot);
        }
        entry.highest_grant = entry.highest_grant.max(record.highest_grant());
        entry.replace_record(Some(record));
    }

    pub fn names(&self, kind: Kind) -> Vec<Name> {
        let having = |has: fn(&Entry) -> bool| self.entries.iter().filter(move |it| has(it.1)).map(|it| it.0.clone());
        match kind {
            Kind::Node => having(|entry| entry.machine.is_some()).collect(),
            Kind::AgentPod => self.pods.keys().cloned().collect(),
            _ => having(|entry| entry.record.is_some()).collect(),
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Node => self.touch(name).machine = None,
            Kind::AgentPod => {
                if let Some((node, was_ready)) = self.pods.remove(name) {
                    let entry = self.touch(&node);
                    entry.pods -= 1;
                    entry.ready_pods -= u32::from(was_ready);
                }
            }
            _ => self.touch(name).replace_record(None),
        }
    }

    /// Its tally went with it.
    pub fn forget_pool(&mut self, pool: &str) {
        self.entries.values_mut().for_each(|entry| entry.shares.retain(|(name, _)| **name != *pool));
        self.touch_all();
    }

    pub fn touch_all(&mut self) {
        self.touched = self.entries.keys().cloned().collect();
    }

    fn touch(&mut self, name: &str) -> &mut Entry {
        let name = self.entries.get_key_value(name).map_or_else(|| name.into(), |(name, _)| Name::clone(name));
        self.touched.insert(name.clone());
        self.entries.entry(name).or_default()
    }

    pub fn share(&self, node: &str, pool: &str) -> Option<&Share> {
        self.entries.get(node)?.shares.iter().find(|(name, _)| **name == *pool).map(|(_, share)| share)
    }

    /// Brings the pools' tallies up to date.
    pub fn assess(&mut self, pools: &mut Pools, catalog: &Catalog, now: Timestamp) {
        while self.timers.first().is_some_and(|(time, _)| *time <= now) {
            self.touched.extend(self.timers.pop_first().map(|(_, name)| name));
        }
        while let Some(name) = self.touched.pop_first() {
            if self.look_at(&name, pools, catalog, now).is_some() {
                self.with_chores.insert(name);
            }
        }
    }

    fn look_at(&mut self, name: &Name, pools: &mut Pools, catalog: &Catalog, now: Timestamp) -> Option<Chore> {
        let entry = self.entries.get_mut(name)?;
        let standing = Look { name, entry, pools, catalog, now }.standing();
        if standing.shares != entry.shares {
            let (old, new) = (&entry.shares, &standing.shares);
            for (shares, others, is_new) in [(old, new, false), (new, old, true)] {
                for (pool, share) in shares {
                    let stays = others.iter().any(|(other, share)| other == pool && share.is_selected());
                    if let Some(pool) = pools.get_mut(pool) {
                        pool.count(name, share, is_new);
                        pool.has_new_members |= share.is_selected() && !stays;
                    }
                }
            }
            entry.shares = standing.shares;
        }
        entry.silent_since = standing.silent_since;
        if let Some(time) = std::mem::replace(&mut entry.wake_at, standing.wake_at) {
            self.timers.remove(&(time, name.clone()));
        }
        if entry.machine.is_none() && entry.record.is_none() && entry.pods == 0 {
            self.entries.remove(name);
        } else {
            self.timers.extend(standing.wake_at.map(|time| (time, name.clone())));
        }
        standing.chore
    }

    /// Bodies are built only when their turn comes.
    pub fn write(&mut self, pools: &mut Pools, catalog: &Catalog, outbox: &mut Outbox, now: Timestamp) {
        while self.throttle.has_room() {
            let pick = pools.iter().find_map(|(name, pool)| Some((name.clone(), pool.gate()?.pick()?)));
            let (name, write) = if let Some((pool, (node, ask))) = pick {
                let write = self.entries.get_mut(&node).and_then(|it| it.grant(&node, pool, ask, catalog, outbox, now));
                // Only a node with a SandboxNode and a goal is ever queued.
                let Some(write) = write else { break };
                (node, write)
            } else if let Some(node) = self.with_chores.pop_first() {
                let chore = self.look_at(&node, pools, catalog, now);
                let write = chore.and_then(|chore| self.entries.get_mut(&node)?.chore(&node, chore, outbox));
                let Some(write) = write else { continue };
                (node, write)
            } else {
                break;
            };
            self.touch(&name).pending.sent(&write);
            self.throttle.sent(&write, now);
            outbox.send(write);
            self.assess(pools, catalog, now);
        }
        outbox.wake_at(self.timers.first().map(|(time, _)| *time));
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        self.throttle.answered(write, &outcome, now);
        let entry = self.touch(&write.name);
        let is_refused = matches!(outcome, Outcome::Refused(_));
        if entry.pending.answered(write, outcome, now) && is_refused {
            entry.claim.take_if(|claim| claim.write == write.id);
        }
    }
}

impl Entry {
    fn replace_record(&mut self, record: Option<Record>) {
        (self.record, self.claim) = (record, None);
        self.pending.settle();
    }

    fn grant(
        &mut self,
        name: &str,
        pool: Name,
        ask: Ask,
        catalog: &Catalog,
        outbox: &mut Outbox,
        now: Timestamp,
    ) -> Option<Write> {
        let record = self.record.as_ref()?;
        let target = record.orders.goal()?.clone();
        let grant = Grant {
            id: self.highest_grant.saturating_add(1),
            at: conditions::time(now),
            allows: ask.disruption,
            exempt: ask.seat == Seat::Exempt,
            proven: false,
            retry: record.orders.retry.clone(),
        };
        let slot = if grant.exempt { "with no slot" } else { "in a slot" };
        let why = format!(
            "pool {pool} grants version {}: grant {} allows {:?}, {slot}",
            target.config_version, grant.id, grant.allows
        );
        let mut orders = Orders { desired: Some((target.clone(), grant)), next: None, ..record.orders.clone() };
        orders.name_classes(catalog);
        let write = outbox.draft(Kind::SandboxNode, name, update(record, &orders), why);
        let granted_by = Some(pool.to_string());
        self.claim = Some(Claim { write: write.id, pool, grant: Some((target, ask)) });
        Some(Write { granted_by, ..write })
    }

    fn chore(&mut self, name: &str, chore: Chore, outbox: &mut Outbox) -> Option<Write> {
        let (action, why, pool) = match chore {
            Chore::Create(orders) => {
                let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": orders.node_uid});
                let object = json!({
                    "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode",
                    "metadata": {"name": name, "ownerReferences": [owner]}, "spec": orders.to_json(),
                });
                (Action::Create(object), format!("created {}", describe(&orders)), orders.pool)
            }
            Chore::Update(orders) => {
                (update(self.record.as_ref()?, &orders), format!("now {}", describe(&orders)), orders.pool)
            }
            Chore::Fence => {
                let version = &self.record.as_ref()?.resource_version;
                let metadata = json!({"resourceVersion": version, "annotations": {FENCE_ANNOTATION: version}});
                (Action::Patch(json!({"metadata": metadata})), "shut out a write that got no reply".to_owned(), None)
            }
            Chore::Delete => {
                (Action::Delete { uid: self.record.as_ref()?.uid.clone() }, "its Node is gone".to_owned(), None)
            }
        };
        let write = outbox.draft(Kind::SandboxNode, name, action, why);
        // An earlier claim stands for as long as its write may yet be stored.
        self.claim = self.claim.take().or(pool.map(|pool| Claim { write: write.id, pool, grant: None }));
        Some(write)
    }
}

fn update(record: &Record, orders: &Orders) -> Action {
    let mut patch = write::patch(&record.resource_version, "spec", &record.orders.to_json(), orders.to_json());
    // This makes the API server stop tracking who owns each field, which doubles the size of a SandboxNode and makes
    // each of the agent's writes dearer. The spec and the status have one writer each.
    patch["metadata"]["managedFields"] = json!([{}]);
    Action::Patch(patch)
}

fn describe(orders: &Orders) -> String {
    let pool = orders.pool.as_ref().map_or("in no pool".to_owned(), |pool| format!("in pool {pool}"));
    match &orders.next {
        Some(next) => format!("{pool}, queued for version {}", next.config_version),
        None => pool,
    }
}
