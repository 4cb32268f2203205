//! What the scheduler may put on the node.
//!
//! A restarted kubelet fails running pods whose node label has gone. So a handler that is wanted but in doubt keeps
//! its label while anything may run on it, and the node is closed with a taint instead.

use std::collections::BTreeSet;

use sandbar_api::keys;

use super::context::Context;
use super::decision::{Decision, Stage};
use super::node::Scheduling;
use crate::model::HostDiff;

pub(super) fn decide(context: &Context, decision: &Decision, next_is_staged: bool) -> Scheduling {
    let (observed, state, node) = (context.observed, context.state, context.node());
    let has_label = |handler: &String| node.labels.contains_key(&keys::ready_label(handler));
    let (wanted, (working, is_proven)) = (wanted(context, next_is_staged), working(context, decision));
    let change = state.change.as_ref().filter(|_| decision.stage() != Some(Stage::Waiting));
    let starting = context.is_starting();

    // What worked on another kernel or under a lost state file stays as it is, open or closed, until its probe ends.
    let may_open = |it: &String| match (is_proven, has_label(it)) {
        (true, is_labelled) => is_labelled || context.grant().is_some(),
        (false, is_labelled) => is_labelled && !node.has_taint(keys::CLOSED_TAINT),
    };
    let open: BTreeSet<String> = wanted.intersection(&working).filter(|it| may_open(it)).cloned().collect();
    let concerned: BTreeSet<String> = observed.diffs().flat_map(|diff| diff.handler_names()).collect();
    let installed = observed.last_good.runnable();
    let stays = |handler: &String| {
        let coming = observed.next.as_ref().is_some_and(|next| next.handler_names().contains(handler));
        let in_use = match observed.cri() {
            Some(cri) => cri.sandboxes.iter().any(|sandbox| sandbox.handler == *handler),
            None => installed.contains(handler),
        };
        let passing = (change.is_some() || decision.stage() == Some(Stage::Verifying))
            && !observed.last_good.unmet.contains_key(handler);
        has_label(handler) && if wanted.contains(handler) { in_use || passing || starting } else { coming && starting }
    };
    let is_labelled =
        |handler: &&String| open.contains(*handler) || decision.probed.contains(*handler) || stays(handler);
    let labelled: BTreeSet<String> = concerned.iter().filter(is_labelled).cloned().collect();

    let in_doubt = !labelled.is_subset(&open) && (!starting || !decision.probed.is_empty());
    // Only a change to the container runtime, a snapshotter or the OS can get in the way of a pod.
    let is_risky = change.is_some_and(|change| change.progress.guarded);
    let proven = if is_proven { working } else { BTreeSet::new() };
    let at_desired = observed.desired.as_ref().is_some_and(|desired| desired.version() == observed.last_good.version());
    let yet_to_install = !observed.last_good.is_enabled() && observed.next.is_some();
    Scheduling {
        tainted: in_doubt || (is_risky && !labelled.is_empty() && !starting),
        cordoned: state.change.as_ref().is_some_and(|change| change.progress.drain.is_cordoned()),
        started: at_desired
            && !yet_to_install
            && state.change.is_none()
            && proven == installed
            && (!proven.is_empty() || !observed.last_good.is_enabled()),
        proven,
        labelled,
        concerned,
    }
}

/// The handlers that nothing speaks against, and whether their proof is for the host as it is.
fn working(context: &Context, decision: &Decision) -> (BTreeSet<String>, bool) {
    let Context { observed, state, .. } = context;
    let verified_on =
        state.last_good.as_ref().and_then(|it| it.verified_on.as_ref()).filter(|_| decision.broken.is_none());
    // One that lacked something at the last proof has had none.
    let has_proof = |name: &String| state.last_good.iter().flat_map(|it| &it.handlers).any(|it| it.name == *name);
    let proven = || observed.last_good.working().into_iter().filter(has_proof).collect();
    match (verified_on, observed.fingerprint()) {
        (Some(verified_on), Some(host)) if *verified_on == host => (proven(), true),
        (Some(_), Some(_)) => (observed.last_good.working(), false),
        // Within its grace, an idle node's container runtime is taken to be restarting.
        (Some(_), None) if state.change.is_none() => (proven(), true),
        _ => (BTreeSet::new(), false),
    }
}

/// The handlers that new pods should be sent to, if they work.
fn wanted(context: &Context, next_is_staged: bool) -> BTreeSet<String> {
    let Context { observed, state, .. } = context;
    let gave_up = context.failure().is_some() || state.is_rolling_back();
    let granted = observed.desired.as_ref().filter(|desired| !(gave_up && desired.is_enabled()));
    let granted = granted.unwrap_or(&observed.last_good).handler_names();
    let carried_over = |diff: &HostDiff| &diff.handler_names() - &observed.last_good.lose_their_snapshots(diff);
    let aim = match observed.next.as_ref().filter(|_| next_is_staged) {
        // Only the controller knows how many nodes are closed, so one wrong edit closes no more than it allows.
        Some(next) if context.spec().is_some_and(|spec| spec.withdraw) => carried_over(next),
        next => &granted | &next.map(|next| next.handler_names()).unwrap_or_default(),
    };
    match &observed.change {
        Some(change) if !state.is_rolling_back() => &aim & &carried_over(change),
        _ => aim,
    }
}
