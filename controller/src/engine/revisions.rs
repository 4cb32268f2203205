//! The ControllerRevisions that hold the specs of a pool's history, which would not fit in its status.
//!
//! They are not watched: the history names one only once it is stored.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::{Revision, Snapshot, short_hash};
use serde_json::{Value, json};

use super::input::Kind;
use super::pending::PendingWrite;
use super::write::{Action, Outbox, Outcome, Write};

#[derive(Default)]
pub struct Revisions {
    /// Objects yet to be created, by revision.
    unsaved: BTreeMap<i64, Value>,
    saved: BTreeSet<String>,
    pub pending: PendingWrite,
}

impl Revisions {
    pub fn new(history: &[Revision]) -> Self {
        Self { saved: history.iter().filter_map(|it| it.controller_revision.clone()).collect(), ..Self::default() }
    }

    pub fn save(&mut self, pool: &ObjectMeta, revision: &Revision, snapshot: &Snapshot) {
        let stem: String = pool.name.iter().flat_map(|name| name.chars()).take(200).collect();
        let hash = short_hash(&json!((&pool.uid, snapshot)).to_string(), 10);
        let name = format!("{}-{}-{hash}", stem.trim_end_matches('.'), revision.revision);
        if revision.controller_revision.as_ref() == Some(&name) {
            return drop(self.unsaved.remove(&revision.revision));
        }
        let owner =
            json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxPool", "name": pool.name, "uid": pool.uid});
        let object = json!({
            "apiVersion": "apps/v1", "kind": "ControllerRevision", "revision": revision.revision, "data": snapshot,
            "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "sandbar"}, "ownerReferences": [owner]},
        });
        self.unsaved.insert(revision.revision, object);
    }

    /// `in_use` is the history as it is and as it is stored.
    pub fn write(&mut self, pool: &str, in_use: [&[Revision]; 2], outbox: &mut Outbox, now: Timestamp) {
        if !self.pending.may_write(now) {
            return outbox.wake_at(self.pending.wake_at(now));
        }
        let in_use = || in_use.iter().copied().flatten();
        self.unsaved.retain(|revision, _| in_use().any(|it| it.revision == *revision));
        let unused = self.saved.iter().find(|name| in_use().all(|it| it.controller_revision.as_ref() != Some(name)));
        let (action, why) = match (self.unsaved.first_key_value(), unused) {
            (Some((revision, object)), _) => {
                (Action::CreateRevision(object.clone()), format!("saved revision {revision}"))
            }
            (None, Some(name)) => {
                (Action::DeleteRevision { name: name.clone() }, format!("deleted the ControllerRevision {name}"))
            }
            (None, None) => return,
        };
        let write = outbox.draft(Kind::Pool, pool, action, why);
        self.pending.sent(&write);
        outbox.send(write);
    }

    /// A conflict means that it is there already, or gone already.
    pub fn written(&mut self, write: &Write, outcome: Outcome, history: &mut [Revision], now: Timestamp) {
        let is_done = matches!(outcome, Outcome::Stored | Outcome::Conflict);
        if !self.pending.answered(write, outcome, now) || !is_done {
            return;
        }
        self.pending.settle();
        match &write.action {
            Action::CreateRevision(object) => {
                let name = object["metadata"]["name"].as_str().map(str::to_owned);
                self.unsaved.retain(|_, unsaved| unsaved != object);
                self.saved.extend(name.clone());
                if let Some(revision) = history.iter_mut().find(|it| object["revision"] == it.revision) {
                    revision.controller_revision = name;
                }
            }
            Action::DeleteRevision { name } => drop(self.saved.remove(name)),
            _ => {}
        }
    }
}
