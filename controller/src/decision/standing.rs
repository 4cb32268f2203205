//! One node: which pool it is in, what its spec should be, and what it adds to each pool.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use sandbar_api::reasons::pool as reason;
use sandbar_api::{Grant, NodeMetadata, Phase, Target};

use super::ask::{Ask, Seat};
use super::catalog::Catalog;
use super::grant::{Progress, Stage};
use super::machine::Machine;
use super::orders::{Orders, Terms, retry_token};
use super::pending::Pending;
use super::plan::Plan;
use super::pool::Pools;
use super::record::{Cause, Record};
use super::tally::{Mark, Share, State};
use super::verdict::{Case, is_new_node};
use super::{Name, after};

static DISABLED: LazyLock<Arc<Target>> = LazyLock::new(|| Arc::new(Target::disabled()));

/// All that is known under one node's name.
#[derive(Debug, Default)]
pub(super) struct Entry {
    pub machine: Option<Machine>,
    pub record: Option<Record>,
    pub pods: u32,
    pub ready_pods: u32,
    pub pending: Pending,
    pub claim: Option<Claim>,
    pub highest_grant: i64,
    pub silent_since: Option<Timestamp>,
    /// What it has added to pools' tallies.
    pub shares: Vec<(Name, Share)>,
    pub wake_at: Option<Timestamp>,
}

/// What a write that may or may not be stored would take.
#[derive(Debug)]
pub(super) struct Claim {
    pub write: u64,
    pub pool: Name,
    pub grant: Option<(Arc<Target>, Ask)>,
}

/// A write that the node needs, other than a grant.
#[derive(Debug)]
pub(super) enum Chore {
    Create(Orders),
    Update(Orders),
    /// Changes the object's version and nothing else, so that a write whose reply was lost can no longer be stored.
    Fence,
    Delete,
}

#[derive(Debug, Default)]
pub(super) struct Standing {
    pub shares: Vec<(Name, Share)>,
    pub chore: Option<Chore>,
    pub wake_at: Option<Timestamp>,
    pub silent_since: Option<Timestamp>,
}

impl Standing {
    fn share(&mut self, pool: &Name) -> &mut Share {
        let index = self.shares.iter().position(|(name, _)| name == pool).unwrap_or_else(|| {
            self.shares.reserve_exact(1);
            self.shares.push((pool.clone(), Share::default()));
            self.shares.len() - 1
        });
        &mut self.shares[index].1
    }

    fn wake_by(&mut self, time: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }
}

/// A node in its surroundings.
pub(super) struct Look<'a> {
    pub name: &'a str,
    pub entry: &'a Entry,
    pub pools: &'a Pools,
    pub catalog: &'a Catalog,
    pub now: Timestamp,
}

impl<'a> Look<'a> {
    pub fn standing(&self) -> Standing {
        let (entry, mut standing) = (self.entry, Standing::default());
        let mut chore = None;
        if let Some(machine) = &entry.machine {
            let orders = self.place(machine, &mut standing);
            chore = match (self.record(), orders) {
                (None, orders) if entry.pods > 0 || orders.pool.is_some() => Some(Chore::Create(orders)),
                (Some(record), _) if record.unreadable.is_some() => None,
                (Some(record), orders) if record.orders != orders => Some(Chore::Update(orders)),
                (Some(_), _) if entry.claim.is_some() => Some(Chore::Fence),
                _ => None,
            };
        }
        if let Some(stray) = entry.record.as_ref().filter(|_| self.record().is_none()) {
            chore = (!stray.terminating).then_some(Chore::Delete);
        }
        standing.chore = chore.filter(|_| entry.pending.may_write(self.now));
        standing.wake_by(entry.pending.wake_at(self.now));
        standing
    }

    /// The SandboxNode, unless it was made for another Node of this name.
    fn record(&self) -> Option<&'a Record> {
        let uid = &self.entry.machine.as_ref()?.uid;
        self.entry.record.as_ref().filter(|record| record.orders.node_uid == *uid)
    }

    fn plan(&self, pool: &str) -> Option<&'a Plan> {
        self.pools.get(pool)?.plan.as_ref()
    }

    /// Gives each pool its share, and returns the spec that the node should have.
    fn place(&self, machine: &Machine, standing: &mut Standing) -> Orders {
        let record = self.record();
        let blank = || Orders { node_uid: machine.uid.clone(), ..Orders::default() };
        let mut orders = record.map_or_else(blank, |record| record.orders.clone());
        let home = orders.pool.clone();
        let plans = self.pools.iter().filter_map(|(name, pool)| Some((name, pool.plan.as_ref()?)));
        let (deleting, selecting): (Vec<_>, Vec<_>) =
            plans.filter(|(_, plan)| machine.matches(&plan.selector)).partition(|(_, plan)| plan.deleting);

        // Nobody can tell whether an unreadable pool still selects its node.
        let is_frozen = home.as_ref().and_then(|home| self.pools.get(home)).is_some_and(|pool| pool.plan.is_none());
        let owner = selecting.iter().min_by_key(|(name, plan)| (Some(*name) != home.as_ref(), plan.created, *name));
        let owner = owner.copied().filter(|_| !is_frozen);
        for (pool, _) in selecting.iter().filter(|(pool, _)| owner.is_none_or(|(owner, _)| owner != *pool)) {
            let other = owner.map(|(name, _)| name).or(home.as_ref()).map_or("", |name| name);
            let share = standing.share(pool);
            share.state = Some(State::Conflicted);
            share.cause = Some(Cause::new(reason::NODE_CONFLICT, format!("the node belongs to the pool {other}")));
            share.mark(Mark::Degraded);
            share.mark_if(Mark::NoAgent, self.entry.ready_pods == 0);
        }
        // Or a percentage would shrink as the deletion goes on.
        for (pool, _) in deleting.iter().filter(|_| owner.is_none()) {
            standing.share(pool).mark(Mark::Sized);
        }

        let former = home.as_ref().and_then(|home| Some((home, self.plan(home)?)));
        if let Some((pool, plan)) = owner {
            let for_new = plan.for_new_nodes.as_ref().filter(|_| is_new_node(plan, machine, record));
            orders.pool = Some(pool.clone());
            orders.terms = Arc::clone(&plan.terms);
            orders.retry = retry_token(plan.retry.as_deref(), machine.retry.as_deref());
            orders.aim_at(for_new.or(plan.usable_target()), self.catalog);
            // A retry that finds nothing failed is used up, or it would answer some later failure.
            if self.progress(plan).is_finished()
                && record.is_some_and(|record| record.report.phase != Some(Phase::Failed))
                && let Some((_, grant)) = &mut orders.desired
            {
                grant.retry.clone_from(&orders.retry);
            }
            self.judge(pool, plan, machine, &orders, false, standing);
        } else if let Some((pool, plan)) = former {
            self.leave(pool, plan, machine, &mut orders, standing);
        } else if !is_frozen && home.is_some() {
            // Its pool is gone, and absence is no order: it keeps what it has, and is queued for nothing.
            orders = if self.is_clean() { orders.released() } else { Orders { next: None, ..orders } };
        }

        for (pool, plan) in owner.into_iter().chain(former) {
            self.count_slot(pool, plan, machine, standing);
        }
        if let Some(claim) = self.entry.claim.as_ref().filter(|claim| self.pools.contains_key(&claim.pool)) {
            self.count_claim(claim, standing.share(&claim.pool));
        }
        orders
    }

    /// Whether nothing of sandbar's is on the host, or on its way there.
    fn is_clean(&self) -> bool {
        self.record().is_none_or(|Record { orders, report, unreadable, .. }| {
            let is_done = |(target, grant): &(Arc<Target>, Grant)| {
                !target.is_enabled() && report.finished.is_some_and(|(id, _)| id == grant.id)
            };
            unreadable.is_none() && report.installed().is_none() && orders.desired.as_ref().is_none_or(is_done)
        })
    }

    fn progress(&self, plan: &Plan) -> Progress {
        self.record().map_or(Progress::NONE, |record| Progress::of(record, &plan.rollout, self.now))
    }

    fn leave(&self, pool: &Name, plan: &Plan, machine: &Machine, orders: &mut Orders, standing: &mut Standing) {
        let is_clean = self.is_clean();
        if is_clean && !self.progress(plan).holds_slot {
            *orders = orders.released();
            return standing.share(pool).mark_if(Mark::Bound, !machine.held);
        }
        let disruption = plan.terms.disruption.clone();
        orders.terms = Arc::new(Terms { metadata: NodeMetadata::default(), startup_taints: Vec::new(), disruption });
        orders.retry = retry_token(plan.retry.as_deref(), machine.retry.as_deref());
        orders.aim_at(Some(&DISABLED), self.catalog);
        if is_clean {
            // It stays only to soak.
            standing.share(pool).mark(Mark::Sized);
        } else {
            self.judge(pool, plan, machine, orders, true, standing);
        }
    }

    fn judge(&self, pool: &Name, plan: &Plan, machine: &Machine, orders: &Orders, leaving: bool, to: &mut Standing) {
        let (entry, record) = (self.entry, self.record());
        let mut case = Case {
            plan,
            machine,
            record,
            progress: self.progress(plan),
            leaving,
            has_agent: entry.ready_pods > 0,
            in_sync: record.is_some_and(|record| record.orders == *orders),
            long_silent: false,
        };
        if case.is_silent() && !machine.held {
            // A restart of the controller must not give a lost node more time.
            let is_known_lost = self.pools.get(pool).is_some_and(|pool| pool.inherits_as_lost(self.name));
            let since = entry.silent_since.unwrap_or(if is_known_lost { Timestamp::MIN } else { self.now });
            let deadline = after(since, plan.rollout.node_deadline);
            case.long_silent = deadline <= self.now;
            to.silent_since = Some(since);
            to.wake_by(Some(deadline).filter(|_| !case.long_silent));
        }

        let share = to.share(pool);
        share.ask = Ask::of(&case).map(|ask| (ask, machine.zone().into()));
        case.judge(share);
        share.mark(Mark::Sized);
        share.mark_if(Mark::Bound, !machine.held);
        share.mark_if(Mark::Down, !machine.ready && !machine.held && !case.progress.holds_slot);
        if (entry.claim.is_some() || !entry.pending.may_write(self.now)) && share.ask.take().is_some() {
            share.mark(Mark::Moving);
            share.cause = Some(Cause::new(reason::GRANTED, "the grant is being written"));
        }
        if let Some(refusal) = entry.pending.refusal.as_ref().filter(|_| !case.in_sync || share.has(Mark::Progressing))
        {
            share.cause = Some(Cause::new(reason::WRITE_REFUSED, refusal.clone()));
            share.mark_if(Mark::Degraded, !machine.held);
        }
    }

    /// During a transfer the slot counts in both pools.
    fn count_slot(&self, pool: &Name, plan: &Plan, machine: &Machine, standing: &mut Standing) {
        let progress = self.progress(plan);
        standing.wake_by(progress.changes_at());
        if !machine.held {
            let (share, is_soaking) = (standing.share(pool), matches!(progress.stage, Stage::Soaking { .. }));
            share.mark_if(Mark::Slot, progress.holds_slot);
            share.mark_if(Mark::FailedSlot, progress.holds_slot && progress.has_failed());
            share.mark_if(Mark::SoakingSlot, progress.holds_slot && is_soaking);
            share.mark_if(Mark::Moving, is_soaking && (progress.holds_slot || share.has(Mark::Trying)));
            // The pool must outlast a transfer, or the node could be left with none.
            share.mark_if(Mark::Bound, !self.is_clean());
        }
    }

    fn count_claim(&self, claim: &Claim, share: &mut Share) {
        share.mark(Mark::Bound);
        let Some((target, ask)) = &claim.grant else { return };
        if ask.seat != Seat::Exempt {
            share.mark(Mark::Slot);
            share.unmark(Mark::FailedSlot);
            share.unmark(Mark::SoakingSlot);
        }
        share.mark(Mark::Moving);
        share.mark(Mark::Progressing);
        share.mark_if(Mark::Trying, self.plan(&claim.pool).and_then(Plan::version) == Some(&target.config_version));
    }
}
