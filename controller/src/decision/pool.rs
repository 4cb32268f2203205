//! One pool: its finalizer, and when its status is written.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::conditions::{self, READY};
use sandbar_api::keys::POOL_FINALIZER;
use sandbar_api::reasons::pool as reason;
use sandbar_api::{SandboxPoolSpec, SandboxPoolStatus};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::fleet::Fleet;
use super::gate::Gate;
use super::input::{self, Metadata};
use super::pending::Pending;
use super::plan::{Experience, Plan};
use super::tally::{Mark, Share, Tally};
use super::window::Opening;
use super::write::{self, Outbox};
use super::{Action, Kind, Name, Object, Outcome, Write, after, status};

/// Any span this long has two status writes at most.
const PACE: Duration = Duration::from_secs(1);
/// An answer to an edit or a label need not wait for the pace, only for this long after the last write.
const ANSWER_GAP: Duration = Duration::from_millis(250);
/// Nodes and extensions that were edited together with a pool come by other watches, which may be a little behind.
const SETTLING: Duration = Duration::from_millis(250);

pub(super) type Pools = BTreeMap<Name, Pool>;

/// The object, as the API server has it.
pub(super) struct Stored {
    pub metadata: Metadata,
    pub spec: Result<SandboxPoolSpec, String>,
    pub status: Option<SandboxPoolStatus>,
    status_json: Value,
}

pub(super) struct Pool {
    pub name: Name,
    pub stored: Stored,
    /// None while the spec is unreadable.
    pub plan: Option<Plan>,
    pub experience: Experience,
    pub tally: Tally,
    opening: Option<Opening>,
    pending: Pending,
    /// The status may be out of date.
    stale: bool,
    /// A node has joined or left since the status was last worked out.
    pub has_new_members: bool,
    /// Counts changes of the plan.
    revision: u64,
    /// The revision that the stored status is known to describe.
    shown: Option<u64>,
    /// The last status write, and the revision that it describes.
    sent: Option<(u64, u64)>,
    /// The last two status writes, the later first.
    written_at: [Timestamp; 2],
    edited_at: Timestamp,
}

pub(super) fn set(pools: &mut Pools, object: Object<Value>, now: Timestamp) {
    let name = Name::from(object.name.as_str());
    let stored = Stored::read(input::json(object));
    match pools.get_mut(&name) {
        Some(pool) if pool.stored.metadata.uid == stored.metadata.uid => pool.update(stored, now),
        // The nodes' shares are still in the tally of the pool that had this name.
        Some(pool) => *pool = Pool { tally: std::mem::take(&mut pool.tally), ..Pool::new(name, stored, now) },
        None => drop(pools.insert(name.clone(), Pool::new(name, stored, now))),
    }
}

impl Stored {
    fn read(mut json: Value) -> Self {
        let spec = SandboxPoolSpec::deserialize(&json["spec"]).map_err(|error| error.to_string()).and_then(|spec| {
            let selector = kube::core::Selector::try_from(spec.node_selector.clone());
            selector.map(|_| spec).map_err(|error| error.to_string())
        });
        let status_json = json["status"].take();
        Self { metadata: Metadata::of(&json), spec, status: Deserialize::deserialize(&status_json).ok(), status_json }
    }

    fn is_ready(&self) -> bool {
        self.status.as_ref().is_some_and(|status| conditions::is_true(&status.conditions, READY))
    }
}

impl Pool {
    fn new(name: Name, stored: Stored, now: Timestamp) -> Self {
        let last_verified = stored.status.as_ref().and_then(|status| status.last_verified.clone()).map(Arc::new);
        Self {
            name,
            stored,
            plan: None,
            experience: Experience { last_verified, failed: None },
            tally: Tally::default(),
            opening: None,
            pending: Pending::default(),
            stale: true,
            has_new_members: false,
            revision: 0,
            shown: None,
            sent: None,
            written_at: [Timestamp::MIN; 2],
            edited_at: now,
        }
    }

    fn update(&mut self, stored: Stored, now: Timestamp) {
        let (old, new) = (&self.stored.metadata, &stored.metadata);
        if old.generation != new.generation {
            self.edited_at = now;
        }
        if old.resource_version != new.resource_version {
            self.pending.settle();
            (self.stored, self.stale) = (stored, true);
        }
    }

    /// Returns whether the nodes need a new look.
    pub fn replan(&mut self, catalog: &Catalog) -> bool {
        let Stored { metadata, spec, .. } = &self.stored;
        let plan = spec.as_ref().ok().map(|spec| Plan::new(metadata, spec, &self.experience, catalog));
        let changed = plan != self.plan || self.revision == 0;
        if changed {
            (self.plan, self.opening, self.stale) = (plan, None, true);
            self.revision += 1;
        }
        changed
    }

    pub fn count(&mut self, node: &Name, share: &Share, is_new: bool) {
        self.stale = true;
        if is_new { self.tally.add(node, share) } else { self.tally.subtract(node, share) }
    }

    /// Takes note of the time, and of what nodes have verified or failed. Returns whether the plan may change.
    pub fn learn(&mut self, now: Timestamp) -> bool {
        let Some(plan) = &self.plan else { return false };
        if !self.opening.as_ref().is_some_and(|opening| opening.holds_at(now)) {
            (self.opening, self.stale) = (Some(Opening::at(&plan.rollout.windows, now)), true);
        }
        let (Some(target), known) = (plan.usable_target(), &mut self.experience) else { return false };
        let verified = Some(target).filter(|target| target.is_enabled());
        if (self.tally.any(Mark::Verified) || verified.is_none()) && known.last_verified.as_ref() != verified {
            known.last_verified = verified.cloned();
        } else if self.tally.any(Mark::FailedVersion) && known.failed.as_ref() != Some(&target.config_version) {
            known.failed = Some(target.config_version.clone());
        } else {
            return false;
        }
        self.stale = true;
        true
    }

    pub fn gate(&self) -> Option<Gate<'_>> {
        let has_finalizer = self.stored.metadata.finalizers.iter().any(|it| it == POOL_FINALIZER);
        Some(Gate { plan: self.plan.as_ref()?, tally: &self.tally, opening: self.opening.as_ref()?, has_finalizer })
    }

    /// Whether the status, as an earlier controller left it, says that this node is past its deadline.
    pub fn inherits_as_lost(&self, node: &str) -> bool {
        let mut attention = self.stored.status.iter().flat_map(|status| &status.attention);
        self.shown.is_none()
            && self.sent.is_none()
            && attention.any(|it| it.node == node && it.reason.as_str() == reason::NODE_DEADLINE_EXCEEDED)
    }

    /// Whether the stored status takes in the extension as it is now, or has nothing to do with it.
    pub fn shows(&self, extension: &str) -> bool {
        let uses = self.stored.spec.as_ref().is_ok_and(|spec| spec.extensions.iter().any(|name| name == extension));
        !uses || self.shown == Some(self.revision)
    }

    pub fn write(&mut self, fleet: &Fleet, outbox: &mut Outbox, now: Timestamp) {
        outbox.wake_at(self.opening.as_ref().and_then(|opening| opening.until));
        if !self.pending.may_write(now) {
            return outbox.wake_at(self.pending.wake_at(now));
        }
        // While the finalizer is refused, the status gets a turn to say so.
        let write = if self.pending.refusal.is_some() {
            self.write_status(fleet, outbox, now).or_else(|| self.write_finalizer(outbox))
        } else {
            self.write_finalizer(outbox).or_else(|| self.write_status(fleet, outbox, now))
        };
        if let Some(write) = write {
            self.pending.sent(&write);
            outbox.send(write);
        }
    }

    fn write_finalizer(&self, outbox: &mut Outbox) -> Option<Write> {
        let (gate, metadata) = (self.gate()?, &self.stored.metadata);
        let mut finalizers = metadata.finalizers.clone();
        let why = if !gate.plan.deleting && !gate.has_finalizer {
            finalizers.push(POOL_FINALIZER.to_owned());
            "added the finalizer"
        } else if gate.plan.deleting && gate.has_finalizer && !self.tally.any(Mark::Bound) {
            finalizers.retain(|it| it != POOL_FINALIZER);
            "removed the finalizer, since no node is left to disable"
        } else {
            return None;
        };
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        Some(outbox.draft(Kind::Pool, &self.name, Action::Patch(patch), why.to_owned()))
    }

    fn write_status(&mut self, fleet: &Fleet, outbox: &mut Outbox, now: Timestamp) -> Option<Write> {
        // If the clock was set back, the status must not wait for it to catch up.
        for time in self.written_at.iter_mut().chain([&mut self.edited_at]) {
            *time = now.min(*time);
        }
        let [last, before] = self.written_at;
        let is_due = |time: Timestamp, outbox: &mut Outbox| {
            outbox.wake_at(Some(time).filter(|time| *time > now));
            time <= now
        };
        // Mere progress takes one of the two writes, so that the other is free for what someone waits to see.
        let gap = match self.has_new_members || self.shown != Some(self.revision) {
            _ if self.stored.is_ready() => Duration::ZERO,
            true => ANSWER_GAP,
            false => PACE,
        };
        if !self.stale || !is_due(after(last, gap).max(after(before, PACE)), outbox) {
            return None;
        }
        let status = status::of(self, fleet, now);
        if self.stored.status.as_ref() == Some(&status) {
            (self.stale, self.has_new_members, self.shown) = (false, false, Some(self.revision));
            return None;
        }
        // Ready waits for a quiet second, so that the pace never holds up the write that takes it back.
        let is_ready = conditions::is_true(&status.conditions, READY);
        if is_ready && !is_due(after(last, PACE).max(after(self.edited_at, SETTLING)), outbox) {
            return None;
        }

        let Stored { metadata, status: old, status_json, .. } = &self.stored;
        let old = old.as_ref().map_or(&[][..], |status| &status.conditions);
        let events = status::events(Kind::Pool, &self.name, &metadata.uid, old, &status.conditions);
        let why = conditions::find(&status.conditions, READY)
            .map(|ready| format!("Ready={} ({}): {}", ready.status, ready.reason, ready.message));
        let patch = write::patch(&metadata.resource_version, "status", status_json, json!(status));
        let write = outbox.draft(Kind::Pool, &self.name, Action::PatchStatus(patch), why.unwrap_or_default());
        (self.written_at, self.sent) = ([now, last], Some((write.id, self.revision)));
        self.has_new_members = false;
        Some(Write { events, ..write })
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        if let Some((_, revision)) = self.sent.filter(|(id, _)| *id == write.id && outcome == Outcome::Stored) {
            self.shown = self.shown.max(Some(revision));
        }
        self.pending.answered(write, outcome, now);
    }
}
