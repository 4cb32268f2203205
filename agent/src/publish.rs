//! Tells the cluster what was decided: the Node first, so that no status promises a label that is not there.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::conditions::{self, DEGRADED, PROGRESSING};
use sandbar_api::reasons::node as reason;
use sandbar_api::{SandboxNodeSpec, SandboxNodeStatus, keys, text};
use sandbar_service::Backoff;

use crate::cluster::{ApiError, Cluster, Orders, View};
use crate::decide::{Exposure, Memory, REPAIR_LIMIT, later, recent};
use crate::metrics::Metrics;
use crate::node_edit;
use crate::problem::Problem;
use crate::report::{NodeOutcome, events};

/// Conflicts are normal, but a run of them must not become a busy loop.
const FREE_CONFLICTS: u32 = 5;

/// Spaces out the tries after a write has failed.
pub struct Pacer {
    backoff: Backoff,
    conflicts: u32,
    not_before: Option<Timestamp>,
}

impl Default for Pacer {
    fn default() -> Self {
        let backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(20));
        Self { backoff, conflicts: 0, not_before: None }
    }
}

impl Pacer {
    /// The time until which nothing is to be tried.
    pub fn holds(&self, now: Timestamp) -> Option<Timestamp> {
        self.not_before.filter(|&at| at > now)
    }

    /// Gives the time for the next try.
    pub fn failed(&mut self, error: &ApiError, now: Timestamp) -> Timestamp {
        if *error == ApiError::Stale && self.conflicts < FREE_CONFLICTS {
            self.conflicts += 1;
            return now;
        }
        let pause = self.backoff.pause();
        tracing::warn!(cause = %error, retry_in = format_args!("{pause:.1?}"), "cannot write to the API server");
        *self.not_before.insert(later(now, pause))
    }
}

/// A refusal is part of the outcome, since the status can still say so.
pub fn edit_node(
    (cluster, metrics): (&dyn Cluster, &Metrics),
    (view, spec): (&View, &SandboxNodeSpec),
    exposure: &Exposure,
    memory: &mut Memory,
    now: Timestamp,
) -> Result<NodeOutcome, ApiError> {
    memory.node_repairs = recent(&memory.node_repairs, now);
    let restore = memory.node_fight.is_none() && memory.node_repairs.len() < REPAIR_LIMIT;
    let edit = node_edit::plan(&view.node, spec, exposure, restore);
    let removed = format!("something removed the Node's {}", text::some_of(&edit.removed, 5));
    memory.node_fight = (!restore && !edit.removed.is_empty()).then(|| {
        let message = format!("{removed}, after {REPAIR_LIMIT} repairs within an hour; stop it, then retry");
        Problem::new(reason::DRIFT_FIGHT, message)
    });

    let (mut trouble, mut result) = (memory.node_fight.clone(), &edit.node);
    if edit.node != view.node {
        match cluster.edit_node(&view.node, &edit.node) {
            Err(ApiError::Refused(why)) => {
                (trouble, result) = (Some(Problem::new(reason::NODE_UPDATE_FAILED, why)), &view.node);
            }
            written => {
                written?;
                let Exposure { labelled, closed, cordoned, .. } = exposure;
                tracing::info!(handlers = ?labelled, closed, cordoned, "Node changed");
                if restore && !edit.removed.is_empty() {
                    tracing::warn!(cause = removed, "repaired the Node");
                    memory.node_repairs.push(now);
                    metrics.repairs.inc();
                }
            }
        }
    }
    let unlabelled = exposure.labelled.iter().any(|handler| !result.labels.contains_key(&keys::ready_label(handler)));
    Ok(NodeOutcome { conflicts: edit.conflicts, trouble, unlabelled })
}

pub fn write_status(cluster: &dyn Cluster, orders: &Orders, status: &SandboxNodeStatus) -> Result<(), ApiError> {
    if *status == orders.status {
        return Ok(());
    }
    cluster.write_status(orders, status)?;
    let degraded = conditions::find(&status.conditions, DEGRADED).filter(|condition| condition.status == "True");
    let telling = degraded.or(conditions::find(&status.conditions, PROGRESSING));
    let versions = status.config_version.clone().unwrap_or_default();
    tracing::info!(
        phase = status.phase.map(tracing::field::debug),
        version = versions.current,
        next = status.next.as_ref().map(|next| &next.config_version),
        reason = telling.map(|condition| &condition.reason),
        cause = telling.map(|condition| &condition.message),
        "status changed"
    );
    for news in events::between(&orders.status, status) {
        cluster.publish(orders, news);
    }
    Ok(())
}
