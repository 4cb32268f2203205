//! Which pods must leave the node, and which stay.

use std::collections::BTreeSet;
use std::sync::Arc;

use sandbar_api::{BarePods, PodName, Reason, keys, text};

use super::context::Context;
use super::{outdated, prepare};
use crate::model::{Drain, Error, Evictions, HostDiff, Observed, PodView};

impl Context<'_> {
    /// Whether the next decision depends on the pods that are bound to the node.
    pub fn needs_pods(&self) -> bool {
        let change = self.state.change.as_ref().filter(|change| change.failure.is_none());
        // While sandboxes run, they are reason enough to wait.
        let could_go_on =
            |dropped: &BTreeSet<String>| change.is_some() || self.observed.sandboxes_on(dropped).is_empty();
        !self.state.is_rolling_back()
            && (change.is_some_and(|change| matches!(change.progress.drain, Drain::Cordoned(_)))
                || outdated::may_be_evicted(self)
                || self.goals().any(|diff| may_meet_bare_pods(self, diff))
                || self.goals().map(|diff| dropped(self, diff)).any(|it| !it.is_empty() && could_go_on(&it)))
    }

    /// Whether it also depends on the cluster having other nodes.
    pub fn needs_node_count(&self) -> bool {
        self.pods().any(|pod| pod.controller.is_none()) && self.goals().any(|diff| may_meet_bare_pods(self, diff))
    }

    /// The targets that the node may work towards. In a change the last good one is none, and lacks every new handler.
    fn goals(&self) -> impl Iterator<Item = &Arc<HostDiff>> {
        let Observed { change, desired, next, last_good, .. } = self.observed;
        [change.as_ref().unwrap_or(last_good)].into_iter().chain(desired).chain(next)
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &PodView> {
        self.observed.pods.iter().flatten().flatten().filter(|pod| !pod.finished)
    }
}

/// The handlers of ours that the target does not have, or whose sandboxes could not outlive the change to it.
pub(super) fn dropped(context: &Context, diff: &HostDiff) -> BTreeSet<String> {
    let good = &context.observed.last_good;
    &(&(&diff.registered | &good.handler_names()) - &diff.handler_names()) | &good.lose_their_snapshots(diff)
}

/// The pods on those handlers. One that is bound but has no sandbox at the moment could never start again.
pub(super) fn pods_on_dropped_handlers(context: &Context, diff: &HostDiff) -> BTreeSet<PodName> {
    let handlers = dropped(context, diff);
    let uses = |pod: &PodView, handler: &String| {
        let class = context.spec().and_then(|spec| spec.runtime_classes.get(handler));
        pod.runtime_class.is_some()
            && (pod.runtime_class.as_ref() == class || pod.node_selector.contains_key(&keys::ready_label(handler)))
    };
    let bound = context.pods().filter(|pod| handlers.iter().any(|handler| uses(pod, handler))).map(|pod| &pod.name);
    context.observed.sandboxes_on(&handlers).into_iter().map(|sandbox| &sandbox.pod).chain(bound).cloned().collect()
}

pub(super) fn of_dropped_handlers(context: &Context, diff: &HostDiff) -> Option<Evictions> {
    let mut evictions = Evictions::default();
    for name in pods_on_dropped_handlers(context, diff) {
        match context.pods().find(|pod| pod.name == name && !pod.terminating) {
            Some(pod) => evictions.pods.push(pod.clone()),
            None => evictions.ending.push(name),
        }
    }
    Some(evictions).filter(|it| *it != Evictions::default())
}

fn may_meet_bare_pods(context: &Context, diff: &HostDiff) -> bool {
    context.disruption().bare_pods == BarePods::Wait && prepare::will_drain(context, diff)
}

/// They would hold a drain until its timeout, so the node says so before it is cordoned.
pub(super) fn bare_pods_in_the_way(context: &Context, diff: &HostDiff) -> Option<Error> {
    let bare = context.pods().filter(|pod| pod.controller.is_none() && !pod.terminating);
    let names: BTreeSet<&PodName> = bare.map(|pod| &pod.name).collect();
    (!names.is_empty() && may_meet_bare_pods(context, diff) && !context.observed.is_only_node).then(|| {
        let names = text::some_of(&Vec::from_iter(names), 5);
        Error::new(
            Reason::BarePodsRunning,
            format!("it needs a drain, and no controller would make these again: {names}"),
        )
    })
}

pub(super) fn for_drain(context: &Context) -> Evictions {
    let mut evictions = Evictions::default();
    match &context.observed.pods {
        Some(Ok(_)) => {}
        Some(Err(error)) => evictions.stuck.push(error.message.clone()),
        None => evictions.stuck.push("the node's pods are not known".to_owned()),
    }
    // Such a pod would come back after every eviction. The API server's times are whole seconds.
    let since = context.state.change.as_ref().and_then(|change| change.progress.drain.since()).unwrap_or(context.now);
    let came_back = |pod: &PodView| pod.tolerates_cordon && pod.created.as_second() >= since.as_second();
    for pod in context.pods().filter(|pod| !came_back(pod)) {
        match pod.controller.as_deref() {
            Some("DaemonSet" | "Node") => {}
            _ if pod.terminating => evictions.ending.push(pod.name.clone()),
            None if context.disruption().bare_pods == BarePods::Wait => {
                evictions.stuck.push(format!("{} has no controller to make it again, so delete it yourself", pod.name));
            }
            _ => evictions.pods.push(pod.clone()),
        }
    }
    evictions
}
