//! What the scheduler may put on the node.
//!
//! A restarted kubelet fails running pods whose node label has gone. So a handler that is wanted but in doubt keeps
//! its label while anything may run on it, and the node is closed with a taint instead.

use std::collections::BTreeSet;

use sandbar_api::keys;

use super::context::Context;
use super::decision::{Decision, Stage};
use super::node::{Scheduling, has_own_startup_taint};
use crate::model::{Action, Job, ProbeKind};

pub(super) fn decide(context: &Context, decision: &Decision, next_is_staged: bool) -> Scheduling {
    let (observed, state, node) = (context.observed, context.state, context.node());
    let (proven, wanted) = (proven(context, decision), wanted(context, next_is_staged));
    // The kubelet admits a probe only on a node that its RuntimeClass selects.
    let is_probe = |it: &&Action| matches!(it.job(), Some(Job::Probe(probe)) if probe.kind == ProbeKind::Sandbox);
    let probing = decision.jobs.iter().find(is_probe).map(|it| it.subject.handler_names()).unwrap_or_default();
    let changing = state.change.is_some() && decision.stage() != Some(Stage::Waiting);
    let mut startup_taints = context.spec().into_iter().flat_map(|spec| &spec.startup_taints);
    let starting = startup_taints.any(|key| node.has_taint(key)) || has_own_startup_taint(node);

    let concerned: BTreeSet<String> = observed.diffs().flat_map(|diff| diff.handler_names()).collect();
    let installed = observed.last_good.handler_names();
    let stays = |handler: &String| {
        let coming = observed.next.as_ref().is_some_and(|next| next.handler_names().contains(handler));
        let in_use = match observed.cri() {
            Some(cri) => cri.sandboxes.iter().any(|sandbox| sandbox.handler == *handler),
            None => installed.contains(handler),
        };
        let passing = changing || decision.stage() == Some(Stage::Verifying);
        node.labels.contains_key(&keys::ready_label(handler))
            && if wanted.contains(handler) { in_use || passing || starting } else { coming && starting }
    };
    let open = &wanted & &proven;
    let earned = |handler: &String| open.contains(handler) || probing.contains(handler);
    let labelled: BTreeSet<String> = concerned.iter().filter(|it| earned(it) || stays(it)).cloned().collect();

    let in_doubt = !labelled.is_subset(&open) && (!starting || !probing.is_empty());
    let at_desired = observed.desired.as_ref().is_some_and(|desired| desired.version() == observed.last_good.version());
    let yet_to_install = installed.is_empty() && observed.next.is_some();
    Scheduling {
        tainted: in_doubt || (changing && !labelled.is_empty() && !starting),
        cordoned: state.change.as_ref().is_some_and(|change| change.progress.drain.is_cordoned()),
        started: at_desired && !yet_to_install && state.change.is_none() && proven == installed,
        proven,
        labelled,
        concerned,
    }
}

fn proven(context: &Context, decision: &Decision) -> BTreeSet<String> {
    let Context { observed, state, .. } = context;
    let holds = |verified_on: &String| match observed.fingerprint() {
        Some(fingerprint) => *verified_on == fingerprint,
        // Within its grace, an idle node's container runtime is taken to be restarting.
        None => state.change.is_none(),
    };
    let is_verified = state.last_good.as_ref().and_then(|it| it.verified_on.as_ref()).is_some_and(holds);
    if is_verified && decision.broken.is_none() { observed.last_good.working() } else { BTreeSet::new() }
}

/// The handlers that new pods should be sent to, if they work.
fn wanted(context: &Context, next_is_staged: bool) -> BTreeSet<String> {
    let Context { observed, state, .. } = context;
    let gave_up = context.failure().is_some() || state.is_rolling_back();
    let aim = match (&observed.next, &observed.desired) {
        (Some(next), _) if next_is_staged => next,
        (_, Some(desired)) if !(gave_up && desired.is_enabled()) => desired,
        _ => &observed.last_good,
    };
    match &observed.change {
        Some(change) if !state.is_rolling_back() => &aim.handler_names() & &change.handler_names(),
        _ => aim.handler_names(),
    }
}
