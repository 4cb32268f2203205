//! One node: which pool it is in, what its spec should be, and what it adds to each pool.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use sandbar_api::{NextState, Phase, Reason, Target};

use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::context::{NodeContext, is_new_node};
use crate::counts::{Contribution, Counter, NodeState};
use crate::intern::Name;
use crate::node::NodeInfo;
use crate::plan::Plan;
use crate::progress::{Progress, Stage};
use crate::request::Request;
use crate::sandbox_node::SandboxNodeInfo;
use crate::spec::{NodeSpec, NodeTemplate, annotation_token, retry_token};
use crate::time::after;

static DISABLED: LazyLock<Arc<Target>> = LazyLock::new(|| Arc::new(Target::disabled()));

/// Every pool. One whose spec cannot be read has no plan.
pub type Plans = BTreeMap<Name, Option<Arc<Plan>>>;

/// All that is known of one node.
#[derive(Clone, Copy)]
pub struct NodeFacts<'a> {
    pub node: &'a NodeInfo,
    /// The SandboxNode of its name.
    pub stored: Option<&'a SandboxNodeInfo>,
    pub has_agent: bool,
    /// From the last classification.
    pub silent_since: Option<Timestamp>,
    /// False for an onlooker. It may be of another release than the controller, which would word a spec otherwise.
    pub writes_spec: bool,
    /// It is the node's turn to download.
    pub may_prepare: bool,
}

#[derive(Debug, Default)]
pub struct Classification {
    /// What its spec should be, short of a grant.
    pub spec: NodeSpec,
    pub contributions: Vec<(Name, Contribution)>,
    /// When time alone changes the answer.
    pub changes_at: Option<Timestamp>,
    pub silent_since: Option<Timestamp>,
}

impl Classification {
    pub fn contribution(&mut self, pool: &Name) -> &mut Contribution {
        let index = self.contributions.iter().position(|(name, _)| name == pool).unwrap_or_else(|| {
            self.contributions.push((pool.clone(), Contribution::default()));
            self.contributions.len() - 1
        });
        &mut self.contributions[index].1
    }

    pub fn changes_by(&mut self, time: Option<Timestamp>) {
        self.changes_at = self.changes_at.into_iter().chain(time).min();
    }
}

pub fn classify(facts: &NodeFacts, plans: &Plans, catalog: &Catalog, now: Timestamp) -> Classification {
    // One that was made for another Node of this name says nothing about this one.
    let stored = facts.stored.filter(|stored| stored.spec.node_uid == facts.node.uid);
    let blank = || NodeSpec { node_uid: facts.node.uid.clone(), ..NodeSpec::default() };
    let found = Classification { spec: stored.map_or_else(blank, |it| it.spec.clone()), ..Classification::default() };
    let mut classifier =
        Classifier { facts: NodeFacts { stored, ..*facts }, catalog, now, found, awaits_download: false };
    classifier.place(plans);
    classifier.found
}

struct Classifier<'a> {
    facts: NodeFacts<'a>,
    catalog: &'a Catalog,
    now: Timestamp,
    found: Classification,
    awaits_download: bool,
}

impl Classifier<'_> {
    fn place(&mut self, plans: &Plans) {
        let (node, home) = (self.facts.node, self.found.spec.pool.clone());
        let readable = plans.iter().filter_map(|(name, plan)| Some((name, plan.as_deref()?)));
        let former = readable.clone().find(|(name, _)| Some(*name) == home.as_ref());
        let (deleting, selecting): (Vec<_>, Vec<_>) =
            readable.filter(|(_, plan)| node.matches(&plan.selector)).partition(|(_, plan)| plan.deleting);

        // Nobody can tell whether an unreadable pool still selects its node.
        let is_frozen = home.as_ref().and_then(|home| plans.get(home)).is_some_and(Option::is_none);
        let owner = selecting.iter().min_by_key(|(name, plan)| (Some(*name) != home.as_ref(), &plan.created, *name));
        let owner = owner.copied().filter(|_| !is_frozen);
        for (pool, _) in selecting.iter().filter(|(pool, _)| owner.is_none_or(|(owner, _)| owner != *pool)) {
            let other = owner.map(|(name, _)| name).or(home.as_ref()).map_or("", |name| name);
            let contribution = self.found.contribution(pool);
            contribution.state = Some(NodeState::Conflicted);
            contribution.cause =
                Some(Cause::new(Reason::NodeConflict, format!("the node belongs to the pool {other}")));
            contribution.count(Counter::Degraded);
            contribution.count_if(Counter::NoAgent, !self.facts.has_agent);
        }
        // Or a percentage would shrink as the deletion goes on.
        for (pool, _) in deleting.iter().filter(|_| owner.is_none()) {
            self.found.contribution(pool).count(Counter::Sized);
        }

        match (owner, former) {
            (Some((pool, plan)), _) => self.join(pool, plan),
            (None, Some((pool, plan))) => self.leave(pool, plan),
            _ if is_frozen || home.is_none() => {}
            _ if self.is_clean() => self.found.spec = self.found.spec.released(),
            // Its pool is gone, and absence is no order: it keeps what it has, and is queued for nothing.
            _ => {
                self.found.spec =
                    NodeSpec { next: None, withdraw: false, evict_outdated: false, ..self.found.spec.clone() }
            }
        }
        for (pool, plan) in owner.into_iter().chain(former) {
            self.count_slot(pool, plan);
        }
    }

    fn is_clean(&self) -> bool {
        self.facts.stored.is_none_or(SandboxNodeInfo::is_clean)
    }

    fn progress(&self, plan: &Plan) -> Progress {
        let is_up = self.facts.node.ready && self.facts.has_agent;
        self.facts.stored.map_or(Progress::NONE, |stored| Progress::of(stored, plan, is_up, self.now))
    }

    fn join(&mut self, pool: &Name, plan: &Plan) {
        let NodeFacts { node, stored, .. } = self.facts;
        let for_new = plan.for_new_nodes.as_ref().filter(|_| is_new_node(plan, node, stored));
        self.found.spec.pool = Some(pool.clone());
        let wanted = for_new.or(plan.usable_target());
        let is_exempt = self.facts.may_prepare || for_new.is_some() || self.progress(plan).holds_slot;
        self.awaits_download = !is_exempt && wanted.is_some_and(|it| needs_download(it, stored));
        self.aim_at(wanted.filter(|_| !self.awaits_download), Arc::clone(&plan.template), plan);
        // A retry that finds nothing failed is used up, or it would answer some later failure.
        if self.progress(plan).is_finished()
            && stored.is_some_and(|stored| stored.report.phase != Some(Phase::Failed))
            && let Some((_, grant)) = &mut self.found.spec.desired
        {
            grant.retry.clone_from(&self.found.spec.retry);
        }
        let is_full = stored.is_some_and(|stored| stored.report.waits_for(&Reason::NodeFull));
        if let Some((target, grant)) = self.found.spec.desired.as_mut().filter(|_| is_full) {
            grant.proven |= plan.has_proven(target);
        }
        self.count_state(pool, plan, false);
    }

    fn leave(&mut self, pool: &Name, plan: &Plan) {
        let is_clean = self.is_clean();
        if is_clean && !self.progress(plan).holds_slot {
            self.found.spec = self.found.spec.released();
            return self.found.contribution(pool).count_if(Counter::Bound, !self.facts.node.is_held());
        }
        let template = NodeTemplate { disruption: plan.template.disruption.clone(), ..NodeTemplate::default() };
        self.aim_at(Some(&DISABLED), Arc::new(template), plan);
        if is_clean {
            // It stays only to soak.
            self.found.contribution(pool).count(Counter::Sized);
        } else {
            self.count_state(pool, plan, true);
        }
    }

    fn aim_at(&mut self, wanted: Option<&Arc<Target>>, template: Arc<NodeTemplate>, plan: &Plan) {
        let (NodeFacts { node, stored, .. }, spec) = (self.facts, &mut self.found.spec);
        spec.template = template;
        spec.retry = retry_token(plan.retry.as_deref(), node.retry.as_deref(), plan.checks.as_deref());
        spec.verify = annotation_token(plan.verify.as_deref(), node.verify.as_deref());
        // The spec was lost, and the agent still knows its grant.
        if let Some((version, grant)) = stored.and_then(|stored| stored.report.accepted.as_deref()) {
            let mut known = plan.target.iter().chain(&plan.last_verified).chain([&*DISABLED]);
            spec.desired = known.find(|it| it.config_version == *version).map(|it| (Arc::clone(it), grant.clone()));
        }
        spec.aim_at(wanted);
        let keeps_turn = stored.is_some_and(|SandboxNodeInfo { spec: old, report, .. }| {
            let is_hopeless =
                report.next.as_ref().is_some_and(|it| matches!(it.state, NextState::Failed | NextState::Ineligible));
            old.withdraw && old.aim() == spec.aim() && !plan.is_paused() && !is_hopeless
        });
        spec.withdraw = spec.next.is_some() && !node.is_held() && (plan.deleting || keeps_turn);
        spec.name_classes(stored.map_or(&[], |stored| &stored.report.installed_handlers), self.catalog);
    }

    fn count_state(&mut self, pool: &Name, plan: &Plan, leaving: bool) {
        let NodeFacts { node, stored, has_agent, silent_since, writes_spec, .. } = self.facts;
        let (progress, now) = (self.progress(plan), self.now);
        let (in_sync, long_silent, awaits_download) = (false, false, self.awaits_download);
        let mut context = NodeContext {
            plan,
            node,
            stored,
            progress,
            now,
            leaving,
            has_agent,
            in_sync,
            long_silent,
            awaits_download,
        };
        self.found.spec.evict_outdated &= context.may_evict();
        self.found.changes_by(context.evicts_from().filter(|from| *from > now));
        context.in_sync = stored.is_some_and(|SandboxNodeInfo { spec, .. }| {
            if writes_spec { *spec == self.found.spec } else { spec.aim() == self.found.spec.aim() }
        });
        if !(context.is_up() && context.is_answered() || node.is_held()) {
            let since = silent_since.unwrap_or(self.now);
            let deadline = after(since, plan.rollout.node_deadline);
            context.long_silent = deadline <= self.now;
            self.found.silent_since = Some(since);
            self.found.changes_by(Some(deadline).filter(|_| !context.long_silent));
        }

        let (next, prepare) = (self.found.spec.next.clone(), Request::Prepare { is_up: context.is_up() });
        let contribution = self.found.contribution(pool);
        let request = Request::of(&context).or(awaits_download.then_some(prepare));
        contribution.request = request.map(|request| (request, node.zone()));
        context.count_download(next.as_ref().map(|next| next.config_version.as_str()), contribution);
        context.fill_in(contribution);
        context.count_outdated(contribution);
        contribution.count(Counter::Sized);
        contribution.count_if(Counter::Bound, !node.is_held());
        contribution.count_if(Counter::Down, !node.ready && !node.is_held() && !progress.holds_slot);
    }

    /// During a transfer the slot counts in both pools.
    fn count_slot(&mut self, pool: &Name, plan: &Plan) {
        let (progress, is_clean) = (self.progress(plan), self.is_clean());
        self.found.changes_by(progress.changes_at().filter(|time| *time > self.now));
        if let Some(SandboxNodeInfo { spec, report, .. }) = self.facts.stored {
            let is_dropping =
                spec.desired_target().is_some_and(|it| !it.is_enabled()) || report.waits_for(&Reason::SandboxesRunning);
            let is_postponed = progress.stage == Stage::Postponed && is_dropping && !self.facts.node.is_held();
            let it = self.found.contribution(pool);
            it.count_if(Counter::Withdrawn, spec.withdraw || is_postponed);
            it.count_if(Counter::Slot, spec.evict_outdated);
        }
        if !self.facts.node.is_held() {
            let (it, is_soaking) = (self.found.contribution(pool), matches!(progress.stage, Stage::Soaking { .. }));
            it.count_if(Counter::Slot, progress.holds_slot);
            it.count_if(Counter::FailedSlot, progress.holds_slot && progress.has_failed());
            it.count_if(Counter::SoakingSlot, progress.holds_slot && is_soaking);
            it.soaks_until =
                progress.changes_at().filter(|_| is_soaking && (progress.holds_slot || it.has(Counter::Trying)));
            it.count_if(Counter::Moving, it.soaks_until.is_some());
            // The pool must outlast a transfer, or the node could be left with none.
            it.count_if(Counter::Bound, !is_clean);
        }
    }
}

/// Whether it has files that the node has not been told of. One whose SandboxNode cannot be read is told nothing anyway.
fn needs_download(wanted: &Target, stored: Option<&SandboxNodeInfo>) -> bool {
    let version = Some(wanted.config_version.as_str());
    let is_known = |it: &SandboxNodeInfo| {
        let mut told = it.spec.next.iter().chain(it.spec.desired_target());
        let has_all = |told: &Arc<Target>| {
            Some(&*told.config_version) == version || wanted.digests().iter().all(|it| told.digests().contains(it))
        };
        it.unreadable.is_some() || it.report.installed() == version || told.any(has_all)
    };
    wanted.sources().next().is_some() && !stored.is_some_and(is_known)
}
