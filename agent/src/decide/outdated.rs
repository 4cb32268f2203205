//! Sandboxes that still run an older version: how many they are, and their eviction in the node's turn.

use std::collections::BTreeMap;

use sandbar_api::{BarePods, OutdatedPolicy, OutdatedSandboxes, OutdatedVersion, Target};

use super::context::Context;
use super::decision::Decision;
use crate::model::{Action, Evictions, Origin, Sandbox, Step, pool_version};

const MOST_VERSIONS: usize = 16;
const MOST_PODS: usize = 256;

/// An edit to another extension, or to another handler, outdates none.
fn sandboxes<'a>(context: &Context<'a>) -> Vec<(&'a Sandbox, &'a Origin)> {
    let Context { observed, state, .. } = *context;
    let switched_to = state.change.as_ref().filter(|it| it.failure.is_none()).map(|it| &*it.target.config_version);
    // By version and handler, since each answer costs two hashes.
    let mut is_alike = BTreeMap::new();
    let is_outdated = |&(Sandbox { handler, .. }, origin): &(&'a Sandbox, &'a Origin)| {
        let is_newest = origin.version == observed.last_good.version() || Some(&*origin.version) == switched_to;
        let compare = || {
            let share = origin.resolved.as_ref().and_then(|it| it.share_of(handler));
            share.is_some() && share == observed.last_good.share_of(handler)
        };
        origin.is_older || !(is_newest || *is_alike.entry((&origin.version, handler)).or_insert_with(compare))
    };
    observed.sandboxes().iter().filter_map(|it| Some((it, observed.origins.get(&it.id)?))).filter(is_outdated).collect()
}

pub(super) fn may_be_evicted(context: &Context) -> bool {
    context.disruption().outdated_sandboxes == OutdatedPolicy::Evict && !sandboxes(context).is_empty()
}

fn evictions(context: &Context, outdated: &[(&Sandbox, &Origin)]) -> Evictions {
    let mut evictions = Evictions::default();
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
    let is_its_turn = context.spec().is_some_and(|spec| spec.evict_outdated);
    let evictions = is_its_turn.then(|| evictions(context, &sandboxes(context)));
    let Some(evictions) = evictions.filter(|it| *it != Evictions::default()) else { return Decision::default() };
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
    for (sandbox, origin @ Origin { version, is_older, .. }) in &outdated {
        let config_version = if *is_older { Origin::UNKNOWN } else { pool_version(version) };
        let entry = versions.entry(config_version).or_insert_with(|| OutdatedVersion {
            config_version: config_version.to_owned(),
            release: origin.target().map(Target::release),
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
        (|count: usize| count.try_into().unwrap_or(i32::MAX), evictions(context, &outdated));
    let unknown = reported.filter(|_| matches!(observed.pods, Some(Err(_)))).map(|it| it.evictable);
    Some(OutdatedSandboxes {
        count: number(outdated.len()),
        evictable: unknown.unwrap_or(number(pods.len() + ending.len())),
        versions: versions.into_values().take(MOST_VERSIONS).collect(),
    })
}
