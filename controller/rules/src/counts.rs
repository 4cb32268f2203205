//! A pool's sums over its nodes, kept up node by node so that no event walks the fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::NodeCounts;
use serde::Serialize;

use crate::cause::Cause;
use crate::coverage::{Coverage, Omitted};
use crate::intern::Name;
use crate::request::{GrantRequest, Request};

/// The count that a node is in, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum NodeState {
    FailedToEnable,
    FailedToDisable,
    Unknown,
    Conflicted,
    Enabling,
    Disabling,
    WaitingToDisable,
    WaitingToEnable,
    Ineligible,
    Held,
    Enabled,
}

impl NodeState {
    /// As in `status.attention`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::FailedToEnable => "FailedToEnable",
            Self::FailedToDisable => "FailedToDisable",
            Self::Unknown => "Unknown",
            Self::Conflicted => "Conflicted",
            Self::Enabling => "Enabling",
            Self::Disabling => "Disabling",
            Self::WaitingToDisable => "WaitingToDisable",
            Self::WaitingToEnable => "WaitingToEnable",
            Self::Ineligible => "Ineligible",
            Self::Held => "Held",
            Self::Enabled => "Enabled",
        }
    }

    pub const fn is_leaving(self) -> bool {
        matches!(self, Self::Disabling | Self::WaitingToDisable | Self::FailedToDisable)
    }
}

/// Something that a node adds to its pool's sums.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// A percentage is taken of these.
    Sized,
    /// It keeps a deleted pool from going.
    Bound,
    Slot,
    FailedSlot,
    SoakingSlot,
    /// Not Ready, and holding no slot.
    Down,
    /// It is downloading the pool's version, or is about to.
    Downloading,
    /// It has the files of the pool's version, and could be a canary.
    Downloaded,
    /// It has the pool's version, or will be ready for it with no one's help.
    Candidate,
    /// It has been granted the pool's version.
    Trying,
    Verified,
    /// It has verified and soaked the pool's version, and is well.
    Proven,
    FailedVersion,
    Unproven,
    Serving,
    /// It takes no new sandboxes on a handler, and waits for the old ones to end.
    Withdrawn,
    /// It has another version than the pool's.
    Outdated,
    /// The same, but new sandboxes land on it, and the rollout will reach it.
    ServesOutdated,
    /// It may have outdated sandboxes, and does not say.
    Uncounted,
    Unavailable,
    Progressing,
    Degraded,
    NoAgent,
    /// Something will happen on it with no help.
    Moving,
    /// It has work left that it cannot do.
    Stuck,
}

const COUNTERS: usize = Counter::Stuck as usize + 1;
const STATES: usize = NodeState::Enabled as usize + 1;

/// One node's part in one pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contribution {
    pub state: Option<NodeState>,
    counters: [bool; COUNTERS],
    /// Why it needs attention. For one that only waits for its turn, the pool knows why.
    pub cause: Option<Cause>,
    /// With the node's zone.
    pub request: Option<(Request, Name)>,
    pub soaks_until: Option<Timestamp>,
    pub omitted: Omitted,
    pub outdated: Option<Box<Outdated>>,
}

/// A node's outdated sandboxes.
#[derive(Clone, Debug, PartialEq)]
pub struct Outdated {
    pub count: i32,
    /// What becomes of them. For a node that only waits for its turn, the pool knows.
    pub note: Option<String>,
}

impl Contribution {
    pub fn is_selected(&self) -> bool {
        self.state.is_some_and(|state| !state.is_leaving())
    }

    pub fn count(&mut self, counter: Counter) {
        self.count_if(counter, true);
    }

    pub fn count_if(&mut self, counter: Counter, holds: bool) {
        self.counters[counter as usize] |= holds;
    }

    pub fn uncount(&mut self, counter: Counter) {
        self.counters[counter as usize] = false;
    }

    pub fn has(&self, counter: Counter) -> bool {
        self.counters[counter as usize]
    }

    pub fn request(&self) -> Option<Request> {
        self.request.as_ref().map(|(request, _)| *request)
    }

    pub(crate) fn grant_request(&self) -> Option<GrantRequest> {
        self.request()?.grant()
    }

    fn needs_attention(&self) -> bool {
        self.state.is_some() && (self.cause.is_some() || self.request().is_some_and(Request::is_for_a_change))
    }

    pub(crate) fn rank(&self) -> Rank {
        let only_waits = self.cause.is_none() || matches!(self.request(), Some(Request::Withdraw { .. }));
        (!self.needs_attention(), !self.has(Counter::Degraded), only_waits, self.state)
    }

    /// Nodes that evict come first, then those that wait to.
    fn eviction_rank(&self) -> (bool, bool) {
        (!self.has(Counter::Slot), self.request.is_none())
    }
}

/// Less is worse.
type Rank = (bool, bool, bool, Option<NodeState>);

#[derive(Debug, Default)]
pub struct PoolCounts {
    states: [i32; STATES],
    counters: [i32; COUNTERS],
    attention: BTreeMap<(Rank, Name), Arc<Contribution>>,
    /// Nodes by zone and name. All in one queue pass or wait for the same reason.
    pub(crate) queues: BTreeMap<Request, BTreeSet<(Name, Name)>>,
    /// Those on the pool's version first.
    pub(crate) soaking: BTreeSet<(bool, Timestamp, Name)>,
    pub(crate) with_outdated: BTreeMap<((bool, bool), Name), Arc<Contribution>>,
    pub outdated_sandboxes: i32,
    pub(crate) coverage: Coverage,
}

impl PoolCounts {
    pub fn add(&mut self, node: &Name, contribution: &Arc<Contribution>) {
        self.count(contribution, 1);
        self.soaking
            .extend(contribution.soaks_until.map(|until| (!contribution.has(Counter::Trying), until, node.clone())));
        if contribution.outdated.is_some() {
            self.with_outdated.insert((contribution.eviction_rank(), node.clone()), Arc::clone(contribution));
        }
        if contribution.needs_attention() {
            self.attention.insert((contribution.rank(), node.clone()), Arc::clone(contribution));
        }
        if let Some((request, zone)) = &contribution.request {
            self.queues.entry(*request).or_default().insert((zone.clone(), node.clone()));
        }
    }

    pub fn subtract(&mut self, node: &Name, contribution: &Contribution) {
        self.count(contribution, -1);
        if let Some(until) = contribution.soaks_until {
            self.soaking.remove(&(!contribution.has(Counter::Trying), until, node.clone()));
        }
        self.with_outdated.remove(&(contribution.eviction_rank(), node.clone()));
        self.attention.remove(&(contribution.rank(), node.clone()));
        if let Some((request, zone)) = &contribution.request
            && let Some(queue) = self.queues.get_mut(request)
        {
            queue.remove(&(zone.clone(), node.clone()));
            if queue.is_empty() {
                self.queues.remove(request);
            }
        }
    }

    fn count(&mut self, contribution: &Contribution, by: i32) {
        self.outdated_sandboxes += by * contribution.outdated.as_ref().map_or(0, |it| it.count);
        self.coverage.count(contribution, by);
        if let Some(state) = contribution.state {
            self.states[state as usize] += by;
        }
        for (sum, is_counted) in self.counters.iter_mut().zip(contribution.counters) {
            *sum += by * i32::from(is_counted);
        }
    }

    pub fn sum(&self, counter: Counter) -> i32 {
        self.counters[counter as usize]
    }

    pub fn any(&self, counter: Counter) -> bool {
        self.sum(counter) > 0
    }

    /// Worst first.
    pub(crate) fn attention(&self) -> impl Iterator<Item = (&Name, &Contribution)> {
        self.attention.iter().map(|((_, node), contribution)| (node, &**contribution))
    }

    pub fn nodes(&self) -> NodeCounts {
        let of = |state: NodeState| self.states[state as usize];
        let leaving = of(NodeState::Disabling) + of(NodeState::WaitingToDisable) + of(NodeState::FailedToDisable);
        NodeCounts {
            selected: self.states.iter().sum::<i32>() - leaving,
            enabled: of(NodeState::Enabled),
            enabling: of(NodeState::Enabling),
            waiting_to_enable: of(NodeState::WaitingToEnable),
            failed_to_enable: of(NodeState::FailedToEnable),
            ineligible: of(NodeState::Ineligible),
            held: of(NodeState::Held),
            conflicted: of(NodeState::Conflicted),
            unknown: of(NodeState::Unknown),
            disabling: of(NodeState::Disabling),
            waiting_to_disable: of(NodeState::WaitingToDisable),
            failed_to_disable: of(NodeState::FailedToDisable),
            unproven: self.sum(Counter::Unproven),
            serving: self.sum(Counter::Serving),
        }
    }
}
