//! Writes the Node and the status, each only if it differs, and spaces out the tries after a write has failed.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::conditions::{self, DEGRADED, PROGRESSING};
use sandbar_api::{Phase, SandboxNodeStatus};
use sandbar_service::Backoff;

use super::metrics::Metrics;
use crate::act::World;
use crate::cluster::Cluster;
use crate::decide::{self, NodeEdit, NodePart};
use crate::model::{ApiError, Error, NodeView, View, later};

/// Conflicts are normal, but a run of them must not become a busy loop.
const FREE_CONFLICTS: u32 = 5;

/// The cluster does not know what was decided.
#[derive(Clone, Copy, Default)]
pub(super) struct Untold {
    pub retry_at: Option<Timestamp>,
}

pub(super) struct Publisher {
    backoff: Backoff,
    conflicts: u32,
    not_before: Option<Timestamp>,
    refusal: Option<Refusal>,
}

/// Parts of the Node that the API server would not have changed.
struct Refusal {
    parts: BTreeSet<NodePart>,
    why: String,
    backoff: Backoff,
    retry_at: Timestamp,
}

impl Default for Publisher {
    fn default() -> Self {
        let backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(20));
        Self { backoff, conflicts: 0, not_before: None, refusal: None }
    }
}

impl Publisher {
    /// Gives the API server's refusal, since the status can still say so.
    pub fn node(&mut self, world: &World, view: Option<&View>, edit: &NodeEdit) -> Result<Option<String>, Untold> {
        let (cluster, view) = self.reach(world, view)?;
        let (old, now, mut parts) = (&view.node, world.system.now(), edit.parts(&view.node));
        self.refusal.take_if(|refusal| refusal.parts.is_disjoint(&parts));
        // A refusal that holds up every step is paced by the status, which fails with it.
        let resting = self.refusal.as_ref().filter(|it| it.retry_at > now && !it.parts.contains(&NodePart::Scheduling));
        let left_out = resting.map(|refusal| refusal.parts.clone()).unwrap_or_default();
        let mut current = old.clone();
        let mut why = match write(cluster, &mut current, edit.without(old, &left_out), edit) {
            Ok(()) if left_out.is_empty() => return Ok(self.refusal.take().and(None)),
            Ok(()) => return Ok(self.refusal.as_ref().map(|refusal| refusal.why.clone())),
            Err(ApiError::Refused(why)) => why,
            Err(error) => return Err(self.failed(&error, world)),
        };
        let singly = if parts.len() > 1 { parts.clone() } else { BTreeSet::new() };
        for part in singly {
            // A startup taint stays on a node that could not be opened.
            if matches!(part, NodePart::Taint(_)) && parts.contains(&NodePart::Scheduling) {
                break;
            }
            parts.remove(&part);
            match write(cluster, &mut current, edit.without(old, &parts), edit) {
                Ok(()) => continue,
                Err(ApiError::Refused(words)) => why = words,
                Err(error) => return Err(self.failed(&error, world)),
            }
            parts.insert(part);
        }
        if parts.is_empty() {
            return Ok(self.refusal.take().and(None));
        }
        let first = || Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
        let mut backoff = self.refusal.take().map_or_else(first, |refusal| refusal.backoff);
        let retry_at = later(now, backoff.pause());
        self.refusal = Some(Refusal { parts, why: why.clone(), backoff, retry_at });
        Ok(Some(why))
    }

    /// When to try again what was refused and holds up nothing.
    pub fn retry_at(&self) -> Option<Timestamp> {
        self.refusal.as_ref().filter(|it| !it.parts.contains(&NodePart::Scheduling)).map(|it| it.retry_at)
    }

    pub fn status(
        &mut self,
        world: &World,
        view: Option<&View>,
        status: &SandboxNodeStatus,
        metrics: &Metrics,
        node_refusal: Option<String>,
    ) -> Result<(), Untold> {
        let (cluster, View { sandbox_node: object, .. }) = self.reach(world, view)?;
        metrics.show(status);
        if *status != object.status {
            cluster.write_status(object, status).map_err(|error| self.failed(&error, world))?;
            log(status);
            for event in decide::events(&object.status, status) {
                cluster.publish(object, event);
            }
        }
        if let Some(why) = node_refusal.filter(|_| self.retry_at().is_none()) {
            return Err(self.failed(&ApiError::Refused(why), world));
        }
        *self = Self { refusal: self.refusal.take(), ..Self::default() };
        Ok(())
    }

    pub fn unreadable(
        &mut self,
        world: &World,
        view: Option<&View>,
        error: &Error,
        metrics: &Metrics,
    ) -> Result<(), Untold> {
        let status =
            decide::unreadable_status(&view.ok_or_else(Untold::default)?.sandbox_node, error, world.system.now());
        self.status(world, view, &status, metrics, None)
    }

    fn reach<'a>(&self, world: &'a World, view: Option<&'a View>) -> Result<(&'a dyn Cluster, &'a View), Untold> {
        let reached = world.cluster.as_deref().zip(view.filter(|view| view.connected)).ok_or_else(Untold::default)?;
        let retry_at = self.not_before.filter(|&at| at > world.system.now());
        if retry_at.is_some() { Err(Untold { retry_at }) } else { Ok(reached) }
    }

    fn failed(&mut self, error: &ApiError, world: &World) -> Untold {
        let now = world.system.now();
        if *error == ApiError::Stale && self.conflicts < FREE_CONFLICTS {
            self.conflicts += 1;
            return Untold { retry_at: Some(now) };
        }
        let pause = self.backoff.pause();
        tracing::warn!(cause = %error, retry_in = format_args!("{pause:.1?}"), "cannot write to the API server");
        self.not_before = Some(later(now, pause));
        Untold { retry_at: self.not_before }
    }
}

/// `current` is the Node as it was last read or written.
fn write(cluster: &dyn Cluster, current: &mut NodeView, mut new: NodeView, edit: &NodeEdit) -> Result<(), ApiError> {
    new.resource_version.clone_from(&current.resource_version);
    if new == *current {
        return Ok(());
    }
    cluster.edit_node(current, &new)?;
    tracing::info!(change = edit.summary, "Node changed");
    // If someone else has edited it since, the old version makes the next write fail as stale.
    let stored = cluster.view().map(|view| view.node);
    let is_ours = |it: &NodeView| *it == NodeView { resource_version: it.resource_version.clone(), ..new.clone() };
    *current = stored.filter(is_ours).unwrap_or(new);
    Ok(())
}

fn log(status: &SandboxNodeStatus) {
    let degraded = conditions::find(&status.conditions, DEGRADED).filter(|condition| condition.status == "True");
    let telling = degraded.or(conditions::find(&status.conditions, PROGRESSING));
    tracing::info!(
        phase = status.phase.map(Phase::as_str),
        version = status.config_version.as_ref().and_then(|versions| versions.current.as_ref()),
        next = status.next.as_ref().map(|next| &next.config_version),
        reason = telling.map(|condition| &condition.reason),
        cause = telling.map(|condition| &condition.message),
        "status changed"
    );
}
