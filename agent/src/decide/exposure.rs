//! What the scheduler may put on the node.
//!
//! A restarted kubelet fails running pods whose node label has gone. So a handler that is wanted but in doubt keeps
//! its label while anything may run on it, and the node is closed with a taint instead.

use std::collections::BTreeSet;

use sandbar_api::keys;

use super::{Decision, Situation, Stage, Step};

#[derive(Debug, Default)]
pub struct Exposure {
    /// The handlers that are known to work.
    pub proven: BTreeSet<String>,
    /// The handlers whose ready label is to be on the Node.
    pub labelled: BTreeSet<String>,
    /// The handlers whose ready label is ours to set or remove, whoever put it there.
    pub concerned: BTreeSet<String>,
    pub closed: bool,
    pub cordoned: bool,
    /// The node is what it should be, so its startup taints go.
    pub started: bool,
}

pub(super) fn decide(situation: &Situation, decision: &Decision, next_is_staged: bool) -> Exposure {
    let Situation { seen, record, node, .. } = situation;
    let (proven, wanted) = (proven(situation, decision), wanted(situation, next_is_staged));
    let probing = decision.action.as_ref().filter(|action| matches!(action.step, Step::Verify));
    let probing = probing.map(|action| action.subject.target.handler_names()).unwrap_or_default();
    let changing = record.change.is_some() && decision.stage() != Some(Stage::Parked);
    let startup_taints = situation.spec.into_iter().flat_map(|spec| &spec.startup_taints);
    let starting = startup_taints.into_iter().any(|key| node.has_taint(key)) || crate::node_edit::is_born_closed(node);

    let concerned: BTreeSet<String> = seen.surveys().flat_map(|survey| survey.target.handler_names()).collect();
    let installed = seen.good.target.handler_names();
    let stays = |handler: &String| {
        let coming = seen.next.as_ref().is_some_and(|next| next.target.handler_names().contains(handler));
        let in_use = match seen.cri() {
            Some(cri) => cri.sandboxes.iter().any(|sandbox| sandbox.handler == *handler),
            None => installed.contains(handler),
        };
        let passing = changing || decision.stage() == Some(Stage::Verifying);
        node.labels.contains_key(&keys::ready_label(handler))
            && if wanted.contains(handler) { in_use || passing || starting } else { coming && starting }
    };
    // Even a handler that is about to go is probed, or an unproven version would become the last good state.
    let open = &wanted & &proven;
    let earned = |handler: &String| open.contains(handler) || probing.contains(handler);
    let labelled: BTreeSet<String> = concerned.iter().filter(|it| earned(it) || stays(it)).cloned().collect();

    let in_doubt = !labelled.is_subset(&open) && (!starting || !probing.is_empty());
    let at_desired = seen.desired.as_ref().is_some_and(|desired| desired.version() == seen.good.version());
    let yet_to_install = installed.is_empty() && seen.next.is_some();
    Exposure {
        closed: in_doubt || (changing && !labelled.is_empty() && !starting),
        cordoned: record.change.as_ref().is_some_and(|change| change.progress.cordoned),
        started: at_desired && !yet_to_install && record.change.is_none() && proven == installed,
        proven,
        labelled,
        concerned,
    }
}

fn proven(situation: &Situation, decision: &Decision) -> BTreeSet<String> {
    let Situation { seen, record, .. } = situation;
    let holds = |verified_on: &Option<String>| match seen.fingerprint() {
        Some(fingerprint) => verified_on.as_ref() == Some(&fingerprint),
        // Within its grace, an idle node's container runtime is taken to be restarting.
        None => verified_on.is_some() && record.change.is_none(),
    };
    let installed = record.current.as_ref().filter(|it| holds(&it.verified_on));
    let working = installed.filter(|_| decision.broken.is_none() && seen.good.works());
    working.map(|installed| installed.target.handler_names()).unwrap_or_default()
}

/// The handlers that new pods should be sent to, if they work.
fn wanted(situation: &Situation, next_is_staged: bool) -> BTreeSet<String> {
    let Situation { seen, record, .. } = situation;
    let gave_up = situation.failure().is_some() || record.is_rolling_back();
    let aim = match (&seen.next, &seen.desired) {
        (Some(next), _) if next_is_staged => next,
        (_, Some(desired)) if !(gave_up && desired.target.is_enabled()) => desired,
        _ => &seen.good,
    };
    match &seen.change {
        Some(change) if !record.is_rolling_back() => &aim.target.handler_names() & &change.target.handler_names(),
        _ => aim.target.handler_names(),
    }
}
