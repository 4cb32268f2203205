//! One node: its objects, and the writes to its SandboxNode.

use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::keys::RECREATED_ANNOTATION;
use sandbar_api::{Attention, Disruption, Grant, Reason, conditions};
use sandbar_rules::{
    Catalog, Cause, Classification, Contribution, Counter, Lost, Name, NodeFacts, NodeInfo, NodeSpec, NodeState, Plan,
    Plans, Request, SandboxNodeInfo, SlotKind, classify,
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
    /// Stands in for a deleted SandboxNode until the next is stored.
    lost: Option<Box<SandboxNodeInfo>>,
    pub pods: u32,
    pub ready_pods: u32,
    pub pending: PendingWrite,
    claim: Option<Box<Claim>>,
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
    /// For a grant, with its version.
    turn: Option<(Request, Option<String>)>,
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
            (self.silent_since, self.lost) = (None, None);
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
        (self.stored, self.lost, self.claim) = (Some(stored), None, None);
        self.pending.settle();
    }

    pub fn remove_stored(&mut self) {
        self.pending.settle();
        let is_granting = self.claim.take().is_some_and(|claim| matches!(claim.turn, Some((Request::Grant(_), _))));
        let Some(mut old) = self.stored.take() else { return };
        let is_counted = self.contributions.iter().any(|(_, it)| it.has(Counter::Slot));
        let holds_slot = is_granting || is_counted || old.has_open_slot();
        if holds_slot || !old.is_clean() {
            // The agent may have seen a newer grant than the watch has shown.
            old.spec.desired.take_if(|_| is_granting);
            self.lose(old.spec, holds_slot);
        }
    }

    fn lose(&mut self, spec: NodeSpec, holds_slot: bool) {
        let lost = Some(if holds_slot { Lost::InSlot } else { Lost::Idle });
        let is_this_node = self.node.as_ref().is_some_and(|node| node.uid == spec.node_uid);
        self.lost = is_this_node.then(|| Box::new(SandboxNodeInfo { spec, lost, ..SandboxNodeInfo::default() }));
    }

    /// Takes over what an earlier controller said of the node in one pool's `status.attention`.
    pub fn inherit(&mut self, pool: &Name, said: Option<&Attention>) {
        use NodeState::{Conflicted, Disabling, Enabling, FailedToDisable, FailedToEnable, WaitingToDisable};
        let is = |states: &[NodeState]| said.is_some_and(|it| states.iter().any(|state| it.state == state.as_str()));
        // A restart of the controller must not give a silent node more time.
        if said.is_some_and(|it| it.reason == Reason::NodeDeadlineExceeded) {
            self.silent_since.get_or_insert(Timestamp::MIN);
        }
        let is_known = self.stored.is_some() || self.lost.as_ref().is_some_and(|lost| lost.spec.pool.is_some());
        let Some(node) = self.node.as_ref().filter(|_| !is_known && !is(&[Conflicted])) else { return };
        let was_in_slot = is(&[Enabling, Disabling, FailedToEnable, FailedToDisable])
            || said.is_some_and(|it| it.reason == Reason::ReportLost);
        if was_in_slot || is(&[WaitingToDisable]) || node.is_marked {
            let spec = NodeSpec { node_uid: node.uid.clone(), pool: said.map(|_| pool.clone()), ..NodeSpec::default() };
            // One that is not named may be soaking, or be past the end of the list.
            self.lose(spec, was_in_slot || said.is_none());
        }
    }

    /// By the rules, and by what a write under way may yet do.
    pub fn classify(&mut self, plans: &Plans, catalog: &Catalog, now: Timestamp) -> (Classification, Option<Update>) {
        let mut found = self.by_the_rules(false, plans, catalog, now);
        let update = self.needs(&found.spec);
        if update.is_none() && found.contributions.iter().all(|(_, it)| it.request.is_none()) {
            self.pending.forget_failures();
        }
        // A SandboxNode that was made for an earlier Node must go first.
        let is_stale = self.stored.as_ref().is_some_and(|stored| stored.spec.node_uid != found.spec.node_uid);
        let is_writing = self.claim.is_some() || !self.pending.may_write(now) || is_stale;
        let home = found.contributions.iter_mut().find(|(pool, _)| Some(pool) == found.spec.pool.as_ref());
        if let Some((_, contribution)) = home.filter(|(_, it)| it.state.is_some()) {
            let request = contribution.request.take_if(|_| is_writing).map(|(request, _)| request);
            if request.is_some_and(|it| it.grant().is_some() || it.is_for_a_change() && contribution.cause.is_none()) {
                contribution.count(Counter::Moving);
                contribution.cause = Some(Cause::new(Reason::Granted, "it is the node's turn"));
            }
            if let Some(error) = &self.pending.error {
                let message = format!("the controller cannot write the SandboxNode: {error}");
                contribution.cause = Some(Cause::new(Reason::WriteRefused, message));
                contribution.count_if(Counter::Degraded, self.node.as_ref().is_some_and(|node| node.hold.is_none()));
            }
        }
        if let Some(claim) = self.claim.as_ref().filter(|it| self.node.is_some() && plans.contains_key(&it.pool)) {
            claim.count(found.contribution(&claim.pool), plans);
        }
        found.changes_by(self.pending.wake_at(now));
        (found, update.filter(|_| self.pending.may_write(now)))
    }

    fn by_the_rules(&self, may_prepare: bool, plans: &Plans, catalog: &Catalog, now: Timestamp) -> Classification {
        self.node.as_ref().map_or_else(Classification::default, |node| {
            let (stored, has_agent) = (self.stored.as_ref().or(self.lost.as_deref()), self.ready_pods > 0);
            // An agent cannot answer a spec that was never stored.
            let silent_since = self.silent_since.filter(|_| self.pending.error.is_none());
            let facts = NodeFacts { node, stored, has_agent, silent_since, writes_spec: true, may_prepare };
            classify(&facts, plans, catalog, now)
        })
    }

    /// Tells the node what to download, in one write with whatever else its spec lacks.
    pub fn let_prepare(
        &mut self,
        name: &str,
        request: Request,
        (plans, catalog): (&Plans, &Catalog),
        outbox: &mut Outbox,
        now: Timestamp,
    ) -> Option<Write> {
        let update = self.needs(&self.by_the_rules(true, plans, catalog, now).spec)?;
        let write = self.update(name, update, outbox)?;
        if let Some(claim) = &mut self.claim {
            claim.turn = Some((request, None));
        }
        Some(write)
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

    pub fn give_turn(
        &mut self,
        name: &str,
        (pool, plan): (&Name, &Plan),
        request: Request,
        outbox: &mut Outbox,
        now: Timestamp,
    ) -> Option<Write> {
        let stored = self.stored.as_ref()?;
        let mut spec = stored.spec.clone();
        let what = match request {
            Request::Grant(request) => {
                let (id, allows) = (self.highest_grant.saturating_add(1), request.disruption);
                let (at, exempt) = (conditions::time(now), request.slot == SlotKind::Exempt);
                let target = if request.for_next { spec.next.take()? } else { spec.desired.take()?.0 };
                let slot = if exempt { "with no slot" } else { "in a slot" };
                let what = format!("go to {} with {}, {slot}, as attempt {id}", target.describe(), cost(allows));
                let grant =
                    Grant { id, at, allows, exempt, proven: plan.has_proven(&target), retry: spec.retry.clone() };
                spec.desired = Some((target, grant));
                spec.withdraw &= !request.for_next;
                what
            }
            Request::Withdraw { .. } => {
                spec.withdraw = true;
                "stop taking sandboxes on the handlers that are to go".to_owned()
            }
            Request::Prepare { .. } => return None,
            Request::Evict | Request::StopEvicting => {
                spec.evict_outdated = request == Request::Evict;
                format!("{} evicting outdated sandboxes", if spec.evict_outdated { "start" } else { "stop" })
            }
        };
        let write = outbox.draft(Kind::SandboxNode, name, patch(stored, &spec), format!("pool {pool} has it {what}"));
        let version = request.grant().and(spec.desired_target()).map(|target| target.config_version.clone());
        self.claim = Some(Box::new(Claim { write: write.id, pool: pool.clone(), turn: Some((request, version)) }));
        Some(Write { granted_by: request.grant().map(|_| pool.to_string()), ..write })
    }

    pub fn update(&mut self, name: &str, update: Update, outbox: &mut Outbox) -> Option<Write> {
        let (stored, is_fence) = (self.stored.as_ref(), matches!(update, Update::Fence));
        let (action, why, pool) = match update {
            Update::Create(spec) => {
                let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": spec.node_uid});
                let mut object = json!({
                    "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode",
                    "metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec.to_json(),
                });
                if let Some(lost) = self.lost.as_ref().and_then(|it| it.lost) {
                    object["metadata"]["annotations"] = json!({RECREATED_ANNOTATION: lost.annotation()});
                }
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
        self.claim = self.claim.take().or(pool.map(|pool| Box::new(Claim { write: write.id, pool, turn: None })));
        Some(Write { is_fence, ..write })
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
        let Some((request, version)) = &self.turn else { return };
        contribution.count_if(Counter::Withdrawn, matches!(request, Request::Withdraw { .. }));
        contribution.count_if(Counter::Downloading, matches!(request, Request::Prepare { .. }));
        contribution.count_if(Counter::Slot, *request == Request::Evict);
        let Some(request) = request.grant() else { return };
        if request.slot != SlotKind::Exempt {
            contribution.count(Counter::Slot);
            contribution.uncount(Counter::FailedSlot);
            contribution.uncount(Counter::SoakingSlot);
        }
        contribution.count(Counter::Moving);
        contribution.count(Counter::Progressing);
        let wanted = plans.get(&self.pool).and_then(|plan| plan.as_ref()?.version());
        contribution.count_if(Counter::Trying, wanted == version.as_deref());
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
        Some(next) => format!("{pool}, queued for {}", next.describe()),
        None => pool,
    }
}

const fn cost(disruption: Disruption) -> &'static str {
    match disruption {
        Disruption::None => "no disruption",
        Disruption::RuntimeRestart => "a runtime restart",
        Disruption::Drain => "evictions",
        Disruption::Reboot => "a reboot",
    }
}
