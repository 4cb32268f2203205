//! One node: its objects, and the writes to its SandboxNode.

use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::{Grant, Reason, conditions};
use sandbar_rules::{
    Catalog, Cause, Classification, Contribution, Counter, GrantRequest, Name, NodeFacts, NodeInfo, NodeSpec, Plans,
    SandboxNodeInfo, SlotKind, classify,
};
use serde_json::json;

use super::input::Kind;
use super::pending::PendingWrite;
use super::write::{self, Action, Outbox, Outcome, Write};

const FENCE_ANNOTATION: &str = "sandbar.dev/fence";

/// All that is known under one node's name.
#[derive(Debug, Default)]
pub struct Entry {
    pub node: Option<NodeInfo>,
    pub stored: Option<SandboxNodeInfo>,
    pub pods: u32,
    pub ready_pods: u32,
    pub pending: PendingWrite,
    claim: Option<Claim>,
    highest_grant: i64,
    pub silent_since: Option<Timestamp>,
    /// What it has added to pools' counts.
    pub contributions: Vec<(Name, Arc<Contribution>)>,
    pub wake_at: Option<Timestamp>,
}

/// What a write that may or may not be stored would take.
#[derive(Debug)]
struct Claim {
    write: u64,
    pool: Name,
    /// With the version that it is for.
    grant: Option<(String, GrantRequest)>,
}

/// A write that the node needs, other than a grant.
#[derive(Debug)]
pub enum Update {
    Create(NodeSpec),
    Patch(NodeSpec),
    /// Changes the object's version and nothing else, so that a write whose reply was lost can no longer be stored.
    Fence,
    Delete,
}

impl Entry {
    pub fn set_node(&mut self, node: Option<NodeInfo>) {
        if self.node.as_ref().map(|it| &it.uid) != node.as_ref().map(|it| &it.uid) {
            self.silent_since = None;
        }
        self.node = node;
    }

    pub fn set_stored(&mut self, mut stored: SandboxNodeInfo, now: Timestamp) {
        let old = self.stored.as_ref();
        if old.is_some_and(|old| old.resource_version == stored.resource_version && old.uid == stored.uid) {
            return;
        }
        stored.follow(old, now);
        self.highest_grant = self.highest_grant.max(stored.highest_grant());
        (self.stored, self.claim) = (Some(stored), None);
        self.pending.settle();
    }

    pub fn remove_stored(&mut self) {
        (self.stored, self.claim) = (None, None);
        self.pending.settle();
    }

    /// By the rules, and by what a write under way may yet do.
    pub fn classify(&self, plans: &Plans, catalog: &Catalog, now: Timestamp) -> (Classification, Option<Update>) {
        let mut found = self.node.as_ref().map_or_else(Classification::default, |node| {
            let (stored, has_agent, silent_since) = (self.stored.as_ref(), self.ready_pods > 0, self.silent_since);
            classify(&NodeFacts { node, stored, has_agent, silent_since, writes_spec: true }, plans, catalog, now)
        });
        let update = self.needs(&found.spec);
        let is_writing = self.claim.is_some() || !self.pending.may_write(now);
        let home = found.contributions.iter_mut().find(|(pool, _)| Some(pool) == found.spec.pool.as_ref());
        if let Some((_, contribution)) = home.filter(|(_, it)| it.state.is_some()) {
            if is_writing && contribution.request.take().is_some() {
                contribution.count(Counter::Moving);
                contribution.cause = Some(Cause::new(Reason::Granted, "it is the node's turn"));
            }
            let is_needed = update.is_some() || contribution.has(Counter::Progressing);
            if let Some(refusal) = self.pending.refusal.as_ref().filter(|_| is_needed) {
                contribution.cause = Some(Cause::new(Reason::WriteRefused, refusal));
                contribution.count_if(Counter::Degraded, self.node.as_ref().is_some_and(|node| node.hold.is_none()));
            }
        }
        if let Some(claim) = self.claim.as_ref().filter(|it| self.node.is_some() && plans.contains_key(&it.pool)) {
            claim.count(found.contribution(&claim.pool), plans);
        }
        found.changes_by(self.pending.wake_at(now));
        (found, update.filter(|_| self.pending.may_write(now)))
    }

    fn needs(&self, spec: &NodeSpec) -> Option<Update> {
        let Some(stored) = &self.stored else {
            let is_wanted = self.node.is_some() && (self.pods > 0 || spec.pool.is_some());
            return is_wanted.then(|| Update::Create(spec.clone()));
        };
        if self.node.as_ref().is_none_or(|node| node.uid != stored.spec.node_uid) {
            (!stored.terminating).then_some(Update::Delete)
        } else if stored.unreadable.is_some() {
            None
        } else if stored.spec != *spec {
            Some(Update::Patch(spec.clone()))
        } else {
            self.claim.as_ref().map(|_| Update::Fence)
        }
    }

    pub fn grant(
        &mut self,
        name: &str,
        pool: Name,
        request: GrantRequest,
        outbox: &mut Outbox,
        now: Timestamp,
    ) -> Option<Write> {
        let (stored, id) = (self.stored.as_ref()?, self.highest_grant.saturating_add(1));
        let (allows, exempt) = (request.disruption, request.slot == SlotKind::Exempt);
        let (at, retry) = (conditions::time(now), stored.spec.retry.clone());
        let spec = stored.spec.granted(request.for_next, Grant { id, at, allows, exempt, proven: false, retry })?;
        let version = spec.desired_target()?.config_version.clone();
        let slot = if exempt { "with no slot" } else { "in a slot" };
        let why = format!("pool {pool} grants version {version}: grant {id} allows {}, {slot}", json!(allows));
        let write = outbox.draft(Kind::SandboxNode, name, patch(stored, &spec), why);
        let granted_by = Some(pool.to_string());
        self.claim = Some(Claim { write: write.id, pool, grant: Some((version, request)) });
        Some(Write { granted_by, ..write })
    }

    pub fn update(&mut self, name: &str, update: Update, outbox: &mut Outbox) -> Option<Write> {
        let stored = self.stored.as_ref();
        let (action, why, pool) = match update {
            Update::Create(spec) => {
                let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": spec.node_uid});
                let object = json!({
                    "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode",
                    "metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec.to_json(),
                });
                (Action::Create(object), format!("created {}", describe(&spec)), spec.pool)
            }
            Update::Patch(spec) => (patch(stored?, &spec), format!("now {}", describe(&spec)), spec.pool),
            Update::Fence => {
                let version = &stored?.resource_version;
                let metadata = json!({"resourceVersion": version, "annotations": {FENCE_ANNOTATION: version}});
                (Action::Patch(json!({"metadata": metadata})), "shut out a write that got no reply".to_owned(), None)
            }
            Update::Delete => (Action::Delete { uid: stored?.uid.clone() }, "its Node is gone".to_owned(), None),
        };
        let write = outbox.draft(Kind::SandboxNode, name, action, why);
        // An earlier claim stands for as long as its write may yet be stored.
        self.claim = self.claim.take().or(pool.map(|pool| Claim { write: write.id, pool, grant: None }));
        Some(write)
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        let is_refused = matches!(outcome, Outcome::Refused(_));
        if self.pending.answered(write, outcome, now) && is_refused {
            self.claim.take_if(|claim| claim.write == write.id);
        }
    }
}

impl Claim {
    fn count(&self, contribution: &mut Contribution, plans: &Plans) {
        contribution.count(Counter::Bound);
        let Some((version, request)) = &self.grant else { return };
        if request.slot != SlotKind::Exempt {
            contribution.count(Counter::Slot);
            contribution.uncount(Counter::FailedSlot);
            contribution.uncount(Counter::SoakingSlot);
        }
        contribution.count(Counter::Moving);
        contribution.count(Counter::Progressing);
        let wanted = plans.get(&self.pool).and_then(|plan| plan.as_ref()?.version());
        contribution.count_if(Counter::Trying, wanted == Some(version));
    }
}

fn patch(stored: &SandboxNodeInfo, spec: &NodeSpec) -> Action {
    let mut patch = write::patch(Some(&stored.resource_version), "spec", &stored.spec.to_json(), spec.to_json());
    // This makes the API server stop tracking who owns each field, which doubles the size of a SandboxNode and makes
    // each of the agent's writes dearer. The spec and the status have one writer each.
    patch["metadata"]["managedFields"] = json!([{}]);
    Action::Patch(patch)
}

fn describe(spec: &NodeSpec) -> String {
    let pool = spec.pool.as_ref().map_or("in no pool".to_owned(), |pool| format!("in pool {pool}"));
    match &spec.next {
        Some(next) => format!("{pool}, queued for version {}", next.config_version),
        None => pool,
    }
}
