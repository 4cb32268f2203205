//! Which of a version's handlers the canaries have covered, where nodes differ in what they can run.

use std::collections::BTreeMap;

use sandbar_api::Target;

use crate::counts::{Contribution, Counter};

/// The handlers that a node goes without: a bit for each of the target's, in order. All from the 64th on share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Omitted(u64);

fn bit(index: usize) -> u64 {
    1 << index.min(63)
}

impl Omitted {
    pub(crate) fn of(target: &Target, names: &[String]) -> Self {
        let omitted = target.handlers().enumerate().filter(|(_, handler)| names.contains(&handler.name));
        Self(omitted.fold(0, |all, (index, _)| all | bit(index)))
    }
}

const COUNTED: [Counter; 3] = [Counter::Candidate, Counter::Trying, Counter::Proven];

/// For each kind of node, its sums of [`COUNTED`]. Most pools have one kind.
#[derive(Debug, Default)]
pub(crate) struct Coverage(BTreeMap<Omitted, [i32; 3]>);

impl Coverage {
    pub fn count(&mut self, contribution: &Contribution, by: i32) {
        let sums = self.0.entry(contribution.omitted).or_default();
        for (sum, counter) in sums.iter_mut().zip(COUNTED) {
            *sum += by * i32::from(contribution.has(counter));
        }
        self.0.retain(|_, sums| *sums != [0; 3]);
    }

    /// The handlers of candidates, of nodes that try the version, and of those that have proven it.
    fn handlers(&self) -> [u64; 3] {
        [0, 1, 2].map(|sum| self.0.iter().filter(|(_, sums)| sums[sum] > 0).fold(0, |all, (kind, _)| all | !kind.0))
    }

    /// Whether such a node has a handler that no node has been given yet.
    pub fn is_first_with_a_handler(&self, node: Omitted) -> bool {
        let [_, tried, _] = self.handlers();
        !node.0 & !tried != 0
    }

    /// A handler that some node can run and none has proven, other than those in `ignored`.
    pub fn unproven<'a>(&self, target: &'a Target, ignored: Omitted) -> Option<&'a str> {
        let [runnable, _, proven] = self.handlers();
        let mut handlers = target.handlers().enumerate();
        handlers
            .find(|(index, _)| runnable & !proven & !ignored.0 & bit(*index) != 0)
            .map(|(_, handler)| &*handler.name)
    }
}
