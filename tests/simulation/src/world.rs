//! A whole simulated cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::controller::Controller;
use crate::{Clock, Kind, Machine, SimulatedNode, Store, lock, objects};

pub struct World {
    pub clock: Clock,
    pub controller: Controller,
    pub nodes: BTreeMap<String, SimulatedNode>,
    store: Arc<Mutex<Store>>,
}

impl Default for World {
    fn default() -> Self {
        let mut store = Store::default();
        for handler in ["runsc", "poison"] {
            store.create(Kind::RuntimeClass, objects::runtime_class(handler));
        }
        Self::with(store, "2026-01-05T12:00:00Z".parse().expect("a time"))
    }
}

impl World {
    fn with(store: Store, now: Timestamp) -> Self {
        let controller = Controller::start(&store, now);
        Self { clock: Clock::standing_at(now), controller, nodes: BTreeMap::new(), store: Arc::new(Mutex::new(store)) }
    }

    /// The same objects and hosts, with every process started anew.
    pub fn duplicate(&self) -> Self {
        let mut copy = Self::with(self.store().clone(), self.clock.now());
        for (name, node) in &self.nodes {
            let machine = node.machine.duplicate(copy.clock.clone());
            copy.nodes.insert(name.clone(), SimulatedNode::new(name, machine, &copy.store));
        }
        copy
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    /// `Null` if there is none.
    pub fn get(&self, kind: Kind, name: &str) -> Arc<Value> {
        self.store().get(kind, name).cloned().unwrap_or_default()
    }

    /// A new machine, also where the name is an old one.
    pub fn add_node(&mut self, name: &str, containerd: &'static str) {
        let (machine, ready) =
            (Machine::new(containerd, self.clock.clone()), json!([{"type": "Ready", "status": "True"}]));
        objects::offer_payloads(&machine);
        self.nodes.insert(name.to_owned(), SimulatedNode::new(name, machine, &self.store));
        let object = json!({"metadata": {"name": name}, "spec": {"nodeName": name}, "status": {"conditions": ready}});
        self.store().create(Kind::Node, object.clone());
        self.store().create(Kind::AgentPod, object);
    }

    pub fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.store().delete(Kind::Node, name);
        self.store().delete(Kind::AgentPod, name);
    }

    pub fn select(&self, node: &str, selected: bool) {
        self.store().patch(Kind::Node, node, &json!({"metadata": {"labels": {"sandbox": selected.then_some("true")}}}));
    }

    /// Creates or replaces the extension that the pool names.
    pub fn set_extension(&self, spec: Value) {
        self.store().create(Kind::Extension, json!({"metadata": {"name": objects::NAME}, "spec": spec}));
        self.store().edit(Kind::Extension, objects::NAME, None, |extension| extension["spec"] = spec);
    }

    pub fn deliver(&mut self, kind: Kind, most: usize) {
        self.controller.deliver(&lock(&self.store), kind, most, self.clock.now());
    }

    pub fn land(&mut self, index: usize) {
        self.controller.land(index, &mut lock(&self.store), self.clock.now());
    }

    /// A new leader starts only once the old one's requests have ended, one way or the other.
    pub fn restart_controller(&mut self) {
        self.controller = Controller::start(&lock(&self.store), self.clock.now());
    }

    /// Lets everyone work, with no lag, until nobody wants to within `horizon`. `check` sees every state.
    pub fn settle(&mut self, horizon: Duration, mut check: impl FnMut(&Self)) {
        let end = self.clock.now() + horizon;
        for round in 0.. {
            assert!(round < 2000, "someone is in a busy loop");
            for kind in Kind::ALL {
                self.deliver(kind, usize::MAX);
            }
            self.controller.decide(self.clock.now());
            let (writes, mut busy) = (self.store().writes(), !self.controller.in_flight.is_empty());
            while !self.controller.in_flight.is_empty() {
                self.land(0);
                check(self);
            }
            for node in self.nodes.values_mut() {
                node.catch_up();
                if node.wake_at().is_some_and(|at| at <= self.clock.now()) {
                    node.step();
                    busy = true;
                }
            }
            check(self);
            if busy || self.store().writes() != writes {
                continue;
            }
            let wakes = self.nodes.values().map(SimulatedNode::wake_at).chain([self.controller.wake_at]);
            let Some(next) = wakes.flatten().min().filter(|next| *next <= end) else { return };
            // Waking late is always allowed, and saves a pass for each second of polling.
            self.clock.pass(next.duration_since(self.clock.now()).unsigned_abs().max(horizon / 16));
        }
    }
}
