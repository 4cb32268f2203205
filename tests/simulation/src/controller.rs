//! The controller's core, with watches that may lag and writes that may be slow or lose their reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use sandbar_controller::engine::{Action, Change, Core, Input, Object, Outcome, Write};
use serde_json::Value;

use crate::store::name_of;
use crate::{Kind, Store};

pub struct Controller {
    core: Core,
    /// How far each watch has read the store's history.
    cursors: BTreeMap<Kind, usize>,
    /// All that its watches have brought.
    pub seen: BTreeMap<(Kind, String), Arc<Value>>,
    /// On their way to the store, each with whether its reply is awaited.
    pub in_flight: Vec<(Write, bool)>,
    pub wake_at: Option<Timestamp>,
}

impl Controller {
    pub fn start(store: &Store, now: Timestamp) -> Self {
        let cursors = Kind::ALL.map(|kind| (kind, store.writes())).into();
        let mut this =
            Self { core: Core::default(), cursors, seen: BTreeMap::new(), in_flight: Vec::new(), wake_at: None };
        for kind in Kind::ALL {
            this.core.observe(Input::new(kind, Change::Listing), now);
            store.list(kind).for_each(|object| this.hear(kind, object, false, now));
            this.core.observe(Input::new(kind, Change::Listed), now);
        }
        this
    }

    /// Brings at most `most` changes of one kind.
    pub fn deliver(&mut self, store: &Store, kind: Kind, most: usize, now: Timestamp) {
        let unread = store.history.iter().enumerate().skip(self.cursors[&kind]);
        for (index, (_, object, deleted)) in unread.filter(|(_, change)| change.0 == kind).take(most) {
            self.hear(kind, object, *deleted, now);
            self.cursors.insert(kind, index + 1);
        }
    }

    fn hear(&mut self, kind: Kind, object: &Arc<Value>, deleted: bool, now: Timestamp) {
        let (key, read) = ((kind, name_of(object).to_owned()), Object::read(Value::clone(object)));
        if deleted {
            self.seen.remove(&key);
        } else {
            self.seen.insert(key, Arc::clone(object));
        }
        self.core.observe(Input::new(kind, if deleted { Change::Deleted(read) } else { Change::Applied(read) }), now);
    }

    /// Gives the writes that it has just decided on.
    pub fn decide(&mut self, now: Timestamp) -> Vec<Write> {
        let step = self.core.step(now);
        self.wake_at = step.wake_at;
        self.in_flight.extend(step.writes.iter().map(|write| (write.clone(), true)));
        step.writes
    }

    /// The write's request times out, and stays on its way.
    pub fn lose_reply(&mut self, index: usize, now: Timestamp) {
        let (write, awaited) = &mut self.in_flight[index];
        if std::mem::take(awaited) {
            self.core.written(write, Outcome::Unknown("timed out".to_owned()), now);
        }
    }

    pub fn land(&mut self, index: usize, store: &mut Store, now: Timestamp) {
        let (write, awaited) = self.in_flight.remove(index);
        let stored = match &write.action {
            Action::Create(object) => store.create(write.kind, object.clone()),
            Action::Patch(patch) | Action::PatchStatus(patch) => store.patch(write.kind, &write.name, patch),
            Action::CreateRevision(_) | Action::DeleteRevision { .. } => true,
            Action::Delete { uid } => {
                let is_meant = store.get(write.kind, &write.name).is_some_and(|it| it["metadata"]["uid"] == **uid);
                is_meant.then(|| store.delete(write.kind, &write.name)).is_some()
            }
        };
        if awaited {
            self.core.written(&write, if stored { Outcome::Stored } else { Outcome::Conflict }, now);
        }
    }
}
