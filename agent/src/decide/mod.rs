//! All policy: what to do next, what the scheduler may put on the node, and what to report.
//!
//! Nothing here reads or writes anything. Time and chance are passed in.

mod change;
mod conclude;
mod context;
mod decision;
mod evict;
mod fresh;
mod guard;
mod idle;
mod memory;
mod node;
mod node_parts;
mod others;
mod outdated;
mod prepare;
mod proof;
mod reconnect;
mod repair;
mod rollback;
mod scheduling;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use conclude::{Moment, conclude};
pub use context::Context;
use decision::Decision;
pub use guard::{GuardStep, GuardWatch};
use jiff::Timestamp;
pub use memory::Memory;
pub use node::NodeEdit;
pub use node_parts::NodePart;
use sandbar_api::SandboxNodeStatus;
pub use status::{events, unreadable_status};

use crate::model::{Action, Job, Step, pool_version};

/// Soon enough to report a container runtime that hangs within half a minute.
const POLL: Duration = Duration::from_secs(8);

pub struct Plan {
    pub action: Option<Action>,
    /// The action goes first, and the cluster is told afterwards.
    pub is_silent: bool,
    /// The jobs that should be running. Any other is cancelled.
    pub jobs: Vec<Action>,
    /// How long a probe that starts now waits before it makes its pod.
    pub pod_delay: Duration,
    pub node: NodeEdit,
    pub status: SandboxNodeStatus,
    pub requeue: Requeue,
}

/// When to look again, if no watch calls for it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requeue {
    pub at: Option<Timestamp>,
    /// How often to ask the container runtime alone, since no event tells when it hangs or a sandbox ends.
    pub poll: Duration,
}

impl Requeue {
    pub const fn at(at: Option<Timestamp>) -> Self {
        Self { at, poll: POLL }
    }
}

/// For a host whose state file cannot be read: the Node is closed if what the host serves does not work.
pub fn node_without_state(context: &Context) -> NodeEdit {
    let broken = context.observed.runtime.cri.clone().err();
    let scheduling = scheduling::decide(context, &Decision { broken, ..Decision::default() }, false);
    node::edit(context, &node::Scheduling { cordoned: node::is_cordoned_by_us(context.node()), ..scheduling })
}

pub fn decide(context: &Context) -> Plan {
    let Context { state, observed, .. } = context;
    let mut own = match &state.change {
        Some(change) if change.failure.is_some() => rollback::decide(context, change),
        Some(change) => change::decide(context, change),
        None => idle::decide(context),
    };
    let repair = own.request.clone().filter(|it| it.config_version == pool_version(observed.last_good.version()));
    let next = observed.next.as_ref().map(|next| prepare::decide(context, next));
    let next_is_staged = next.as_ref().is_some_and(|next| next.staged);
    own.request.take_if(|_| next.is_some());
    let recheck = observed.recheck.map(|pause| context.wait(pause)).unwrap_or_default();
    let decision = own.or(next.map(|next| next.decision).unwrap_or_default()).or(recheck);

    let scheduling = scheduling::decide(context, &decision, next_is_staged);
    let node = node::edit(context, &scheduling);
    let status = SandboxNodeStatus { repair, ..status::of(context, &decision, &scheduling, &node) };
    // A check may take long, and a broken node must not stay open meanwhile.
    let is_check = |step: &Step| matches!(step, Step::CheckAdmission(_) | Step::CheckConfig(_));
    let is_silent = |it: &Action| it.step.is_silent() && !(is_check(&it.step) && decision.broken.is_some());
    let is_silent = decision.action.as_ref().is_some_and(is_silent);
    let Decision { action, mut jobs, requeue, poll, .. } = decision;
    // An outage, or a moment in which a decision is about something else, is no reason to start over.
    let goes_on = |running: &&Action| match running.job() {
        Some(Job::Stage(payload)) => observed.diffs().any(|diff| diff.payloads().any(|it| it == payload)),
        Some(Job::Probe(_)) => observed.cri().is_none() && !state.is_rolling_back(),
        _ => true,
    };
    jobs.extend(context.memory.running.iter().filter(goes_on).cloned());
    Plan {
        action,
        is_silent,
        jobs,
        pod_delay: reconnect::pod_delay(context),
        node,
        status,
        requeue: Requeue { at: requeue, poll: poll.unwrap_or(POLL).min(POLL) },
    }
}
