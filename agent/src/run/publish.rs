//! Writes the Node and the status, each only if it differs, and spaces out the tries after a write has failed.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::conditions::{self, DEGRADED, PROGRESSING};
use sandbar_api::{Phase, SandboxNodeStatus};
use sandbar_service::Backoff;

use super::metrics::Metrics;
use crate::act::World;
use crate::cluster::Cluster;
use crate::decide::{self, NodeEdit};
use crate::model::{ApiError, Error, View, later};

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
}

impl Default for Publisher {
    fn default() -> Self {
        let backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(20));
        Self { backoff, conflicts: 0, not_before: None }
    }
}

impl Publisher {
    /// Gives the API server's refusal, since the status can still say so.
    pub fn node(&mut self, world: &World, view: Option<&View>, edit: &NodeEdit) -> Result<Option<String>, Untold> {
        let (cluster, view) = self.reach(world, view)?;
        if edit.node == view.node {
            return Ok(None);
        }
        match cluster.edit_node(&view.node, &edit.node) {
            Ok(()) => tracing::info!(change = edit.summary, "Node changed"),
            Err(ApiError::Refused(why)) => return Ok(Some(why)),
            Err(error) => return Err(self.failed(&error, world)),
        }
        Ok(None)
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
        node_refusal.map_or(Ok(()), |why| Err(self.failed(&ApiError::Refused(why), world)))?;
        *self = Self::default();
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
