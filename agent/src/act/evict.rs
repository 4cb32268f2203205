//! Evictions, one round to a step. A round that leaves pods fails with the names of what holds them.

use sandbar_api::{Reason, text};

use super::Executor;
use crate::cluster::Cluster;
use crate::model::{ApiError, ChangeEvent, Drain, Error, Evictions, Result};

impl Executor<'_> {
    /// The Node itself is edited with the next status.
    pub(super) fn cordon(&mut self) -> Result<()> {
        let is_only = self.cluster().and_then(Cluster::is_only_node);
        let is_only =
            is_only.map_err(|error| Error::new(Reason::Draining, format!("cannot count the nodes: {error}")))?;
        let now = self.host.system.now();
        self.advance(ChangeEvent::Drain(if is_only { Drain::Skipped(Some(now)) } else { Drain::Cordoned(now) }))
    }

    pub(super) fn drain(&mut self, evictions: &Evictions) -> Result<()> {
        self.evict(evictions)?;
        let since = self.store.state().change.as_ref().and_then(|change| change.progress.drain.since());
        self.advance(ChangeEvent::Drain(Drain::Drained(since.unwrap_or_default())))
    }

    pub(super) fn evict(&self, evictions: &Evictions) -> Result<()> {
        let (Evictions { pods, mut stuck, mut ending }, mut budgets) = (evictions.clone(), Vec::new());
        for pod in pods {
            let Err(error) = self.cluster().and_then(|cluster| cluster.evict(&pod)) else {
                ending.push(pod.name);
                continue;
            };
            stuck.push(format!("{} cannot be evicted: {error}", pod.name));
            if let ApiError::Budget(budget) = error
                && !budgets.contains(&budget)
            {
                budgets.push(budget);
            }
        }
        // What needs a person comes first.
        stuck.sort();
        ending.sort();
        stuck.extend(ending.iter().map(|pod| format!("{pod} is terminating")));
        let held = Error { budgets, ..Error::new(Reason::Draining, text::some_of(&stuck, 5)) };
        if stuck.is_empty() { Ok(()) } else { Err(held) }
    }
}
