//! Keeps one copy of what thousands of nodes have in common.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub type Name = Arc<str>;
pub type Label = (Box<str>, Name);

/// Label by label, since no two nodes have the same set: each has its own host name.
pub type Labels = Many<Label>;

/// For values that most nodes share, but of which each may have its own.
pub struct Many<T: ?Sized> {
    known: HashSet<Arc<T>>,
    /// How many there may be before unused ones are dropped.
    limit: usize,
}

impl<T: ?Sized> Default for Many<T> {
    fn default() -> Self {
        Self { known: HashSet::new(), limit: 0 }
    }
}

impl<T: Eq + Hash + ?Sized> Many<T> {
    pub(crate) fn intern(&mut self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        if let Some(known) = self.known.get(value.borrow()) {
            return Arc::clone(known);
        }
        if self.known.len() >= self.limit {
            self.known.retain(|known| Arc::strong_count(known) > 1);
            self.limit = 2 * self.known.len() + 64;
        }
        let value = value.into();
        self.known.insert(Arc::clone(&value));
        value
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_stay_shared_while_those_that_come_and_go_are_dropped() {
        let mut messages = Many::<str>::default();
        let kept = messages.intern("waiting");
        for megabytes in 0..10_000 {
            messages.intern(format!("{megabytes} MB downloaded"));
        }
        assert!(Arc::ptr_eq(&kept, &messages.intern("waiting")));
        assert!(messages.known.len() < 100, "{} are kept", messages.known.len());
    }
}
