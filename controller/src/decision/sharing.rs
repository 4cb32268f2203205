//! Keeps one copy of what thousands of nodes have in common.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sandbar_api::Target;

use super::orders::Terms;

pub(super) type Label = (String, String);

#[derive(Default)]
pub(super) struct Shared {
    pub targets: Few<Target>,
    pub terms: Few<Terms>,
    pub classes: Few<BTreeMap<String, String>>,
    labels: HashSet<Arc<Label>>,
    /// How many labels there may be before unused ones are dropped.
    label_limit: usize,
}

impl Shared {
    /// Label by label, since no two nodes have the same set: each has its own host name.
    pub fn label(&mut self, label: Label) -> Arc<Label> {
        if let Some(known) = self.labels.get(&label) {
            return Arc::clone(known);
        }
        if self.labels.len() >= self.label_limit {
            self.labels.retain(|label| Arc::strong_count(label) > 1);
            self.label_limit = 2 * self.labels.len() + 64;
        }
        let label = Arc::new(label);
        self.labels.insert(Arc::clone(&label));
        label
    }
}

/// For values of which a cluster has a handful.
pub(super) struct Few<T>(Vec<Arc<T>>);

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Few<T> {
    pub fn share(&mut self, value: T) -> Arc<T> {
        if let Some(known) = self.0.iter().find(|known| ***known == value) {
            return Arc::clone(known);
        }
        self.0.retain(|known| Arc::strong_count(known) > 1);
        let value = Arc::new(value);
        self.0.push(Arc::clone(&value));
        value
    }
}
