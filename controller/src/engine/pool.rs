//! One pool: its finalizer, and when its status is written.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::conditions::{self, DEGRADED, Finding, READY};
use sandbar_api::keys::POOL_FINALIZER;
use sandbar_api::{Reason, SandboxPoolSpec, SandboxPoolStatus};
use sandbar_rules::{Author, Catalog, Contribution, Counter, Gate, History, Name, Opening, Plan, PoolCounts, after};
use sandbar_service::Event;
use sandbar_service::watch::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extensions::Extensions;
use super::input::{self, Kind};
use super::pending::PendingWrite;
use super::revisions::Revisions;
use super::write::{self, Action, Outbox, Outcome, Write};
use super::{author, events};

/// Any span this long has two status writes at most.
const PACE: Duration = Duration::from_secs(1);
/// An answer to an edit or a label need not wait for the pace, only for this long after the last write.
const ANSWER_GAP: Duration = Duration::from_millis(250);
/// Nodes and extensions that were edited together with a pool come by other watches, which may be a little behind.
const SETTLING: Duration = Duration::from_millis(250);

/// Holding a thousand nodes at once must not flood the API server.
const MOST_EVENTS_AT_ONCE: usize = 10;

pub type Pools = BTreeMap<Name, Pool>;

/// The object, as the API server has it.
pub struct Stored {
    pub metadata: ObjectMeta,
    pub spec: Result<SandboxPoolSpec, String>,
    pub status: Option<SandboxPoolStatus>,
    status_json: Value,
}

pub struct Pool {
    pub name: Name,
    pub stored: Stored,
    /// None while the spec is unreadable.
    pub plan: Option<Arc<Plan>>,
    pub history: History,
    pub counts: PoolCounts,
    revisions: Revisions,
    /// The plan that the history has taken in, by its `revision`.
    recorded: u64,
    /// Events to publish, how many more there were, and when the last ones went out.
    events: (Vec<Event>, usize, Timestamp),
    opening: Option<Opening>,
    pending: PendingWrite,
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

pub fn set(pools: &mut Pools, object: Object<Value>, now: Timestamp) {
    let name = Name::from(object.name.as_str());
    let stored = Stored::read(input::json(object));
    match pools.get_mut(&name) {
        Some(pool) if pool.stored.metadata.uid == stored.metadata.uid => pool.update(stored, now),
        // The nodes' contributions are still in the counts of the pool that had this name.
        Some(pool) => *pool = Pool { counts: std::mem::take(&mut pool.counts), ..Pool::new(name, stored, now) },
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
        Self {
            metadata: input::metadata(&json),
            spec,
            status: Deserialize::deserialize(&status_json).ok(),
            status_json,
        }
    }

    fn is_ready(&self) -> bool {
        self.status.as_ref().is_some_and(|status| conditions::is_true(&status.conditions, READY))
    }
}

impl Pool {
    fn new(name: Name, stored: Stored, now: Timestamp) -> Self {
        let history = History::new(stored.status.as_ref());
        Self {
            name,
            stored,
            plan: None,
            revisions: Revisions::new(&history.revisions),
            recorded: 0,
            events: (Vec::new(), 0, Timestamp::MIN),
            history,
            counts: PoolCounts::default(),
            opening: None,
            pending: PendingWrite::default(),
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
        if let (Ok(old), Ok(new)) = (&self.stored.spec, &stored.spec)
            && old != new
            && let Some(edit) = events::describe_edit(old, new)
        {
            self.note("Edited", edit + &author::describe(&author::latest([(&stored.metadata, author::SPEC)])));
        }
        let (old, new) = (&self.stored.metadata, &stored.metadata);
        if old.generation != new.generation {
            self.edited_at = now;
        }
        if old.resource_version != new.resource_version {
            self.pending.settle();
            (self.stored, self.stale) = (stored, true);
        }
    }

    /// Publishes an Event soon.
    pub fn note(&mut self, reason: &str, note: String) {
        let (events, more, _) = &mut self.events;
        if events.len() < MOST_EVENTS_AT_ONCE {
            events.push(events::event(Kind::Pool, &self.stored.metadata, false, reason, note));
        } else {
            *more += 1;
        }
    }

    fn publish(&mut self, outbox: &mut Outbox, now: Timestamp) {
        for pending in [&mut self.pending, &mut self.revisions.pending] {
            outbox.publish(events::of_failure(Kind::Pool, &self.stored.metadata, pending));
        }
        let (events, more, last) = &mut self.events;
        let Some(Event { note, .. }) = events.last_mut() else { return };
        if (*last..after(*last, PACE)).contains(&now) {
            return outbox.wake_at(Some(after(*last, PACE)));
        }
        if *more > 0 {
            *note = format!("{note} (and {more} more Events)");
        }
        outbox.publish(events.drain(..));
        (*more, *last) = (0, now);
    }

    /// Puts the plan's version into the history.
    pub fn record(&mut self, extensions: &Extensions, now: Timestamp) {
        let Stored { metadata, spec: Ok(spec), .. } = &self.stored else { return };
        let Some(target) = self.plan.as_ref().filter(|it| !it.deleting).and_then(|it| it.usable_target()) else {
            return;
        };
        if std::mem::replace(&mut self.recorded, self.revision) == self.revision {
            return;
        }
        let edited = spec.extensions.iter().filter_map(|name| Some((extensions.metadata(name)?, author::SPEC)));
        self.history.record(target, author::latest([(metadata, author::EXTENSIONS)].into_iter().chain(edited)), now);
        if let Some(newest) = self.history.revisions.first() {
            self.revisions.save(metadata, newest, &extensions.snapshot(&spec.extensions));
        }
    }

    /// Returns whether the nodes need a new look.
    pub fn replan(&mut self, catalog: &Catalog) -> bool {
        let Stored { metadata, spec, .. } = &self.stored;
        let plan = spec.as_ref().ok().map(|spec| Arc::new(Plan::new(metadata, spec, &self.history, catalog)));
        let changed = plan != self.plan || self.revision == 0;
        if changed {
            (self.plan, self.opening, self.stale) = (plan, None, true);
            self.revision += 1;
        }
        changed
    }

    pub fn count(&mut self, node: &Name, contribution: &Arc<Contribution>, is_new: bool) {
        self.stale = true;
        if is_new { self.counts.add(node, contribution) } else { self.counts.subtract(node, contribution) }
    }

    /// Takes note of the time, and of what nodes have verified or failed. Returns whether the plan may change.
    pub fn learn(&mut self, now: Timestamp) -> bool {
        let Some(plan) = &self.plan else { return false };
        if !self.opening.as_ref().is_some_and(|opening| opening.holds_at(now)) {
            (self.opening, self.stale) = (Some(Opening::at(&plan.rollout.windows, now)), true);
        }
        let Some(opening) = &self.opening else { return false };
        let is_news = Gate { plan, counts: &self.counts, opening }.update(&mut self.history);
        self.stale |= is_news;
        is_news
    }

    pub fn gate(&self) -> Option<Gate<'_>> {
        Some(Gate { plan: self.plan.as_ref()?, counts: &self.counts, opening: self.opening.as_ref()? })
    }

    /// The status as an earlier controller left it, until this one has its own.
    pub fn inherited(&self) -> Option<&SandboxPoolStatus> {
        self.stored.status.as_ref().filter(|_| self.shown.is_none() && self.sent.is_none())
    }

    /// Whether the stored status takes in the extension as it is now, or has nothing to do with it.
    pub fn shows(&self, extension: &str) -> bool {
        let uses = self.stored.spec.as_ref().is_ok_and(|spec| spec.extensions.iter().any(|name| name == extension));
        !uses || self.shown == Some(self.revision)
    }

    pub fn write(&mut self, outbox: &mut Outbox, now: Timestamp) {
        self.publish(outbox, now);
        let stored = self.stored.status.as_ref().map_or(&[][..], |status| &status.history);
        self.revisions.write(&self.name, [&self.history.revisions, stored], outbox, now);
        outbox.wake_at(self.opening.as_ref().and_then(|opening| opening.until));
        if !self.pending.may_write(now) {
            return outbox.wake_at(self.pending.wake_at(now));
        }
        // While the finalizer is refused, the status gets a turn to say so.
        let write = if self.pending.error.is_some() {
            self.write_status(outbox, now).or_else(|| self.write_finalizer(outbox))
        } else {
            self.write_finalizer(outbox).or_else(|| self.write_status(outbox, now))
        };
        if let Some(write) = write {
            self.pending.sent(&write);
            outbox.send(write);
        }
    }

    fn write_finalizer(&self, outbox: &mut Outbox) -> Option<Write> {
        let (gate, metadata) = (self.gate()?, &self.stored.metadata);
        let mut finalizers = metadata.finalizers.clone().unwrap_or_default();
        let why = if !gate.plan.deleting && !gate.plan.has_finalizer {
            finalizers.push(POOL_FINALIZER.to_owned());
            "added the finalizer"
        } else if gate.plan.deleting && gate.plan.has_finalizer && !self.counts.any(Counter::Bound) {
            finalizers.retain(|it| it != POOL_FINALIZER);
            "removed the finalizer, since no node is left to disable"
        } else {
            return None;
        };
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        Some(outbox.draft(Kind::Pool, &self.name, Action::Patch(patch), why.to_owned()))
    }

    fn write_status(&mut self, outbox: &mut Outbox, now: Timestamp) -> Option<Write> {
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
        let status = self.status(now);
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
        let before = old.as_ref().map_or(&[][..], |status| &status.conditions);
        let mut events = events::of_conditions(Kind::Pool, metadata, before, &status.conditions);
        let known = old.as_ref().and_then(|status| status.history.first()).map(|it| it.revision);
        if let Some(newest) = status.history.first().filter(|it| Some(it.revision) != known)
            && let Some(target) = self.plan.as_ref().and_then(|plan| plan.usable_target())
        {
            let by =
                author::describe(&Author { manager: newest.author.clone(), change_cause: newest.change_cause.clone() });
            let note = format!("revision {}: {}{by}", newest.revision, target.describe());
            events.insert(0, events::event(Kind::Pool, metadata, false, "NewVersion", note));
        }
        let why = conditions::find(&status.conditions, READY)
            .map(|ready| format!("Ready={} ({}): {}", ready.status, ready.reason, ready.message));
        let patch = write::patch(metadata.resource_version.as_deref(), "status", status_json, json!(status));
        let write = outbox.draft(Kind::Pool, &self.name, Action::PatchStatus(patch), why.unwrap_or_default());
        (self.written_at, self.sent) = ([now, last], Some((write.id, self.revision)));
        self.has_new_members = false;
        Some(Write { events, ..write })
    }

    fn status(&self, now: Timestamp) -> SandboxPoolStatus {
        let Stored { metadata, spec, status, .. } = &self.stored;
        let generation = metadata.generation.unwrap_or_default();
        let previous = status.as_ref().map_or(&[][..], |status| &status.conditions);
        let unreadable = || {
            let message = format!("cannot read the pool's spec: {}", spec.as_ref().err().map_or("", String::as_str));
            let finding = |holds| Finding::new(holds, Reason::Unreadable, &message);
            (Vec::new(), vec![(READY, finding(false)), (DEGRADED, finding(true))])
        };
        let (attention, findings) = self.gate().map_or_else(unreadable, |gate| gate.report());
        let date = |(type_, finding): (&str, Finding)| finding.into_condition(type_, previous, generation, now);
        SandboxPoolStatus {
            observed_generation: generation,
            config_version: self.plan.as_ref().and_then(|plan| plan.version()).map(str::to_owned),
            release: self.plan.as_ref().and_then(|plan| plan.target.as_ref()).map(|target| target.release()),
            outdated_sandboxes: self.counts.outdated_sandboxes,
            history: self.history.revisions.clone(),
            nodes: self.counts.nodes(),
            attention,
            last_verified: self.history.last_verified.as_deref().cloned(),
            conditions: findings.into_iter().map(date).collect(),
        }
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        if write.is_about_revision() {
            self.stale = true;
            return self.revisions.written(write, outcome, &mut self.history.revisions, now);
        }
        if let Some((_, revision)) = self.sent.filter(|(id, _)| *id == write.id && outcome == Outcome::Stored) {
            self.shown = self.shown.max(Some(revision));
        }
        self.pending.answered(write, outcome, now);
    }
}
