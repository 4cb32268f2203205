//! Evictions, one round to a step. A round that leaves pods fails with the names of what holds them.

use sandbar_api::reasons::node as reason;
use sandbar_api::text;

use super::Workbench;
use crate::cluster::{ApiError, PodView};
use crate::problem::{Problem, Result};

impl Workbench<'_> {
    /// The Node itself is edited with the next status.
    pub(super) fn cordon(&mut self) -> Result<()> {
        let only = self.cluster.is_only_node().map_err(|error| held("cannot count the nodes", &error))?;
        let now = self.host.system.now();
        self.store.update(self.host.root, |record| {
            record.progress(|it| (it.drained, it.cordoned, it.evicting_since) = (only, !only, Some(now)));
        })
    }

    pub(super) fn drain(&mut self) -> Result<()> {
        let stays = |pod: &PodView| {
            pod.finished
                || pod.namespace == self.settings.probe_namespace
                || matches!(pod.controller.as_deref(), Some("DaemonSet" | "Node"))
        };
        let evict = |pod: &PodView| match pod.controller {
            None if !pod.terminating => {
                (0, format!("{} has no controller to make it again, so delete it yourself", pod.full_name()))
            }
            _ => self.evict(pod),
        };
        let left: Vec<_> = self.pods()?.iter().filter(|pod| !stays(pod)).map(evict).collect();
        if !left.is_empty() {
            return Err(waiting_for(left));
        }
        self.store.update(self.host.root, |record| record.progress(|progress| progress.drained = true))
    }

    /// It never succeeds: the container runtime tells when the sandboxes are gone.
    pub(super) fn evict_sandboxes(&self, names: &[String]) -> Result<()> {
        let pods = self.pods()?;
        let evict = |name: &String| match pods.iter().find(|pod| pod.full_name() == *name) {
            Some(pod) => self.evict(pod),
            None => terminating(name),
        };
        Err(waiting_for(names.iter().map(evict).collect()))
    }

    fn pods(&self) -> Result<Vec<PodView>> {
        self.cluster.pods().map_err(|error| held("cannot list the node's pods", &error))
    }

    /// Why the pod is still there, with a rank that puts what needs a person first.
    fn evict(&self, pod: &PodView) -> (u8, String) {
        match if pod.terminating { Ok(()) } else { self.cluster.evict(pod) } {
            Ok(()) => terminating(&pod.full_name()),
            Err(error) => (0, format!("{} cannot be evicted: {error}", pod.full_name())),
        }
    }
}

fn terminating(pod: &str) -> (u8, String) {
    (1, format!("{pod} is terminating"))
}

fn waiting_for(mut pods: Vec<(u8, String)>) -> Problem {
    pods.sort();
    Problem::new(reason::DRAINING, text::some_of(&pods.into_iter().map(|(_, why)| why).collect::<Vec<_>>(), 5))
}

fn held(action: &str, error: &ApiError) -> Problem {
    Problem::new(reason::DRAINING, format!("{action}: {error}"))
}
