//! Sandboxes that still run an older version: how many they are, and their eviction in the node's turn.

use std::collections::BTreeMap;

use sandbar_api::{BarePods, OutdatedPolicy, OutdatedSandboxes, OutdatedVersion};

use super::context::Context;
use super::decision::Decision;
use crate::model::{Action, Evictions, Origin, Sandbox, Step};

const MOST_VERSIONS: usize = 16;
const MOST_PODS: usize = 256;
/// For a sandbox of which only its start time is known.
const UNKNOWN: &str = "unknown";

/// An edit to another extension, or to another handler, outdates none.
fn sandboxes<'a>(context: &Context<'a>) -> Vec<(&'a Sandbox, &'a Origin)> {
    let Context { observed, state, .. } = *context;
    let switched_to = state.change.as_ref().filter(|it| it.failure.is_none()).map(|it| &*it.target.config_version);
    let is_outdated = |(sandbox, origin): &(&Sandbox, &Origin)| {
        let is_newest = origin.version == observed.last_good.version() || Some(&*origin.version) == switched_to;
        let share = || origin.resolved.as_ref().and_then(|it| it.share_of(&sandbox.handler));
        origin.is_older
            || !(is_newest || share().is_some_and(|it| Some(it) == observed.last_good.share_of(&sandbox.handler)))
    };
    observed.sandboxes().iter().filter_map(|it| Some((it, observed.origins.get(&it.id)?))).filter(is_outdated).collect()
}

pub(super) fn may_be_evicted(context: &Context) -> bool {
    context.disruption().outdated_sandboxes == OutdatedPolicy::Evict && !sandboxes(context).is_empty()
}

fn evictions(context: &Context) -> Evictions {
    let (outdated, mut evictions) = (sandboxes(context), Evictions::default());
    for pod in context.pods().filter(|pod| outdated.iter().any(|(sandbox, _)| sandbox.pod == pod.name)) {
        match pod.controller.as_deref() {
            _ if pod.terminating => evictions.ending.push(pod.name.clone()),
            // A static pod's mirror can be evicted, but the pod itself would run on.
            Some("Node") => {}
            None if context.disruption().bare_pods == BarePods::Wait => {}
            _ => evictions.pods.push(pod.clone()),
        }
    }
    evictions
}

pub(super) fn decide(context: &Context) -> Decision {
    let evictions = evictions(context);
    if evictions == Evictions::default() || !context.spec().is_some_and(|spec| spec.evict_outdated) {
        return Decision::default();
    }
    let action = Action::new(Step::EvictOutdated(evictions), &context.observed.last_good, "they run an older version");
    Decision {
        budgets: context.last_error(&action).map(|it| it.budgets.clone()).unwrap_or_default(),
        ..context.attempt(action)
    }
}

pub(super) fn status(context: &Context, decision: &Decision) -> Option<OutdatedSandboxes> {
    let (observed, reported) = (context.observed, context.reported().outdated_sandboxes.as_ref());
    if observed.cri().is_none() && observed.last_good.is_enabled() {
        return reported.filter(|_| decision.broken.is_none()).cloned();
    }
    let (outdated, mut versions) = (sandboxes(context), BTreeMap::new());
    for (sandbox, Origin { version, resolved, is_older }) in &outdated {
        let config_version = if *is_older { UNKNOWN } else { version };
        let entry = versions.entry(config_version).or_insert_with(|| OutdatedVersion {
            config_version: config_version.to_owned(),
            release: resolved.as_ref().filter(|_| !is_older).map(|it| it.target.release()),
            pods: Vec::new(),
            by_start_time: *is_older,
        });
        entry.pods.push(sandbox.pod.clone());
    }
    for version in versions.values_mut() {
        version.pods.sort();
        version.pods.truncate(MOST_PODS);
    }
    let (number, Evictions { pods, ending, .. }) =
        (|count: usize| count.try_into().unwrap_or(i32::MAX), evictions(context));
    let unknown = reported.filter(|_| matches!(observed.pods, Some(Err(_)))).map(|it| it.evictable);
    Some(OutdatedSandboxes {
        count: number(outdated.len()),
        evictable: unknown.unwrap_or(number(pods.len() + ending.len())),
        versions: versions.into_values().take(MOST_VERSIONS).collect(),
    })
}
