//! Every decision of the controller, with no I/O and no clock.
//!
//! ```
//! use sandbar_controller::decision::{Change, Core, Input, Kind, Outcome};
//!
//! let (mut core, now) = (Core::default(), jiff::Timestamp::UNIX_EPOCH);
//! for kind in Kind::ALL {
//!     // Between these two comes `Change::Applied(Object::read(json))` for each object.
//!     core.observe(Input::new(kind, Change::Listing), now);
//!     core.observe(Input::new(kind, Change::Listed), now);
//! }
//! let step = core.step(now);
//! for write in &step.writes {
//!     core.written(write, Outcome::Stored, now);
//! }
//! assert!(core.is_synced() && step.writes.is_empty() && step.wake_at.is_none());
//! ```
//!
//! Call [`Core::step`] after anything was fed in, and at [`Step::wake_at`]. The caller must see to it that:
//!
//! - each kind's changes come in order, and no list is older than what came before it. They may be late by any time,
//!   and one kind later than another. A new `Core` needs lists that are current;
//! - objects have a `uid`, a `resourceVersion` and, where the API server keeps one, a `generation`;
//! - each write gets one [`Outcome`]. One that is `Unknown` may still be stored later.
//!
//! Each patch names the `resourceVersion` that it was decided on. Until the watch shows another, the write may or may
//! not be stored, and the budget counts whichever is worse. So no reply's content is needed, and none can be missed.

mod ask;
mod catalog;
mod fleet;
mod gate;
mod grant;
mod input;
mod machine;
mod orders;
mod pending;
mod plan;
mod pool;
mod record;
mod sharing;
mod standing;
mod status;
mod tally;
#[cfg(test)]
mod tests;
mod throttle;
mod verdict;
mod window;
mod write;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::SandboxPoolStatus;
pub use sandbar_service::watch::{Change, Object};

use self::catalog::Catalog;
use self::fleet::Fleet;
pub use self::input::{ClassView, Input, Kind, NodeView, PodView};
use self::pool::{Pool, Pools};
use self::write::Outbox;
pub use self::write::{Action, Outcome, Write};

type Name = Arc<str>;

/// All that the controller knows. It keeps nothing that it needs after a restart.
#[derive(Default)]
pub struct Core {
    lists: BTreeMap<Kind, List>,
    catalog: Catalog,
    pools: Pools,
    fleet: Fleet,
    outbox: Outbox,
    /// A pool, an extension or a RuntimeClass has changed.
    replan: bool,
}

/// What to do next.
#[derive(Debug, Default)]
pub struct Step {
    /// They may be sent at once, in any order.
    pub writes: Vec<Write>,
    /// When to call [`Core::step`] again if nothing happens.
    pub wake_at: Option<Timestamp>,
}

enum List {
    /// With the names so far.
    Underway(HashSet<String>),
    Complete,
}

impl Core {
    pub fn observe(&mut self, input: Input, now: Timestamp) {
        match input {
            Input::Node(change) => self.follow(Kind::Node, change, |core, it| core.fleet.set_node(it)),
            Input::AgentPod(change) => self.follow(Kind::AgentPod, change, |core, it| core.fleet.set_pod(it)),
            Input::SandboxNode(change) => {
                self.follow(Kind::SandboxNode, change, |core, it| core.fleet.set_record(it, now));
            }
            Input::RuntimeClass(change) => {
                self.follow(Kind::RuntimeClass, change, |core, it| core.catalog.set_class(it));
            }
            Input::Extension(change) => self.follow(Kind::Extension, change, |core, it| core.catalog.set_extension(it)),
            Input::Pool(change) => self.follow(Kind::Pool, change, |core, it| pool::set(&mut core.pools, it, now)),
        }
    }

    /// Tells how a write of [`Core::step`] ended.
    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        match write.kind {
            Kind::SandboxNode => self.fleet.written(write, outcome, now),
            Kind::Pool => {
                if let Some(pool) = self.pools.get_mut(write.name.as_str()) {
                    pool.written(write, outcome, now);
                }
            }
            _ => self.catalog.written(write, outcome, now),
        }
    }

    /// Decides. While a list is incomplete or a watch is lost, it does nothing.
    pub fn step(&mut self, now: Timestamp) -> Step {
        if !self.is_synced() {
            return Step::default();
        }
        loop {
            if std::mem::take(&mut self.replan) {
                let mut changed = self.catalog.index_classes();
                for pool in self.pools.values_mut() {
                    changed |= pool.replan(&self.catalog);
                }
                if changed {
                    self.fleet.touch_all();
                }
            }
            self.fleet.assess(&mut self.pools, &self.catalog, now);
            // What nodes have verified or failed decides what new nodes get.
            self.pools.values_mut().for_each(|pool| self.replan |= pool.learn(now));
            if !self.replan {
                break;
            }
        }
        self.fleet.write(&mut self.pools, &self.catalog, &mut self.outbox, now);
        for pool in self.pools.values_mut() {
            pool.write(&self.fleet, &mut self.outbox, now);
        }
        let is_shown = |extension: &str| self.pools.values().all(|pool: &Pool| pool.shows(extension));
        self.catalog.write(is_shown, &mut self.outbox, now);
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
        self.catalog.readiness()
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
            Kind::Node | Kind::AgentPod | Kind::SandboxNode => self.fleet.names(kind),
            Kind::Extension | Kind::RuntimeClass => self.catalog.names(kind),
            Kind::Pool => self.pools.keys().cloned().collect(),
        }
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Node | Kind::AgentPod | Kind::SandboxNode => self.fleet.remove(kind, name),
            Kind::Extension | Kind::RuntimeClass => self.catalog.remove(kind, name),
            Kind::Pool => {
                self.pools.remove(name);
                self.fleet.forget_pool(name);
            }
        }
    }
}

fn after(time: Timestamp, duration: impl Into<std::time::Duration>) -> Timestamp {
    time.checked_add(duration.into()).unwrap_or(Timestamp::MAX)
}
