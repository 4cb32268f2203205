//! Keeps one copy of what thousands of nodes have in common.

use std::collections::HashSet;
use std::sync::Arc;

pub type Name = Arc<str>;
pub type Label = (String, String);

/// Label by label, since no two nodes have the same set: each has its own host name.
#[derive(Default)]
pub struct Labels {
    known: HashSet<Arc<Label>>,
    /// How many there may be before unused ones are dropped.
    limit: usize,
}

impl Labels {
    pub(crate) fn intern(&mut self, label: Label) -> Arc<Label> {
        if let Some(known) = self.known.get(&label) {
            return Arc::clone(known);
        }
        if self.known.len() >= self.limit {
            self.known.retain(|label| Arc::strong_count(label) > 1);
            self.limit = 2 * self.known.len() + 64;
        }
        let label = Arc::new(label);
        self.known.insert(Arc::clone(&label));
        label
    }
}

/// For values of which a cluster has a handful.
pub struct Few<T>(Vec<Arc<T>>);

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Few<T> {
    pub fn intern(&mut self, value: T) -> Arc<T> {
        if let Some(known) = self.0.iter().find(|known| ***known == value) {
            return Arc::clone(known);
        }
        self.0.retain(|known| Arc::strong_count(known) > 1);
        Arc::clone(self.0.push_mut(Arc::new(value)))
    }
}
