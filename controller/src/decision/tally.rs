//! A pool's sums over its nodes, kept up node by node so that no event walks the fleet.

use std::collections::{BTreeMap, BTreeSet};

use sandbar_api::NodeCounts;

use super::Name;
use super::ask::Ask;
use super::record::Cause;

/// The count that a node is in, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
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

/// Something that a node adds to its pool's sums.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mark {
    /// A percentage is taken of these.
    Sized,
    /// It keeps a deleted pool from going.
    Bound,
    Slot,
    FailedSlot,
    SoakingSlot,
    /// Not Ready, and holding no slot.
    Down,
    /// It has been granted the pool's version.
    Trying,
    Verified,
    /// It has verified and soaked the pool's version, and is well.
    Proven,
    FailedVersion,
    Unavailable,
    Progressing,
    Degraded,
    NoAgent,
    /// Something will happen on it with no help.
    Moving,
    /// It has work left that it cannot do.
    Stuck,
}

const MARKS: usize = Mark::Stuck as usize + 1;
const STATES: usize = State::Enabled as usize + 1;

/// One node's part in one pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Share {
    pub state: Option<State>,
    marks: [bool; MARKS],
    /// Why it needs attention. For one that only waits for its turn, the pool knows why.
    pub cause: Option<Cause>,
    /// With the node's zone.
    pub ask: Option<(Ask, Name)>,
}

impl Share {
    pub fn is_selected(&self) -> bool {
        !matches!(self.state, None | Some(State::Disabling | State::WaitingToDisable | State::FailedToDisable))
    }

    pub fn mark(&mut self, mark: Mark) {
        self.mark_if(mark, true);
    }

    pub fn mark_if(&mut self, mark: Mark, holds: bool) {
        self.marks[mark as usize] |= holds;
    }

    pub fn unmark(&mut self, mark: Mark) {
        self.marks[mark as usize] = false;
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks[mark as usize]
    }

    fn rank(&self) -> Option<Rank> {
        let state = self.state.filter(|_| self.cause.is_some() || self.ask.is_some())?;
        Some(Rank { is_sound: !self.has(Mark::Degraded), only_waits: self.cause.is_none(), state })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_sound: bool,
    only_waits: bool,
    state: State,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    states: [i32; STATES],
    marks: [i32; MARKS],
    attention: BTreeSet<(Rank, Name)>,
    /// Nodes by zone and name. All in one queue pass or wait for the same reason.
    pub queues: BTreeMap<Ask, BTreeSet<(Name, Name)>>,
}

impl Tally {
    pub fn add(&mut self, node: &Name, share: &Share) {
        self.count(share, 1);
        self.attention.extend(share.rank().map(|rank| (rank, node.clone())));
        if let Some((ask, zone)) = &share.ask {
            self.queues.entry(*ask).or_default().insert((zone.clone(), node.clone()));
        }
    }

    pub fn subtract(&mut self, node: &Name, share: &Share) {
        self.count(share, -1);
        if let Some(rank) = share.rank() {
            self.attention.remove(&(rank, node.clone()));
        }
        if let Some((ask, zone)) = &share.ask
            && let Some(queue) = self.queues.get_mut(ask)
        {
            queue.remove(&(zone.clone(), node.clone()));
            if queue.is_empty() {
                self.queues.remove(ask);
            }
        }
    }

    fn count(&mut self, share: &Share, by: i32) {
        if let Some(state) = share.state {
            self.states[state as usize] += by;
        }
        for (sum, marked) in self.marks.iter_mut().zip(share.marks) {
            *sum += by * i32::from(marked);
        }
    }

    pub fn sum(&self, mark: Mark) -> i32 {
        self.marks[mark as usize]
    }

    pub fn any(&self, mark: Mark) -> bool {
        self.sum(mark) > 0
    }

    /// Worst first.
    pub fn attention(&self) -> impl Iterator<Item = &Name> {
        self.attention.iter().map(|(_, node)| node)
    }

    pub fn counts(&self) -> NodeCounts {
        let of = |state: State| self.states[state as usize];
        let leaving = of(State::Disabling) + of(State::WaitingToDisable) + of(State::FailedToDisable);
        NodeCounts {
            selected: self.states.iter().sum::<i32>() - leaving,
            enabled: of(State::Enabled),
            enabling: of(State::Enabling),
            waiting_to_enable: of(State::WaitingToEnable),
            failed_to_enable: of(State::FailedToEnable),
            ineligible: of(State::Ineligible),
            held: of(State::Held),
            conflicted: of(State::Conflicted),
            unknown: of(State::Unknown),
            disabling: of(State::Disabling),
            waiting_to_disable: of(State::WaitingToDisable),
            failed_to_disable: of(State::FailedToDisable),
            ..NodeCounts::default()
        }
    }
}
