//! The commands that `why` suggests. People paste them, so they hold only text that the API server or
//! [`args::name`] has checked.

use std::collections::BTreeSet;

use kube::ResourceExt;
use sandbar_api::SandboxPool;
use sandbar_api::reasons::node as reason;

use crate::cluster::{Fleet, Row, State};
use crate::parse::args;

/// Reasons that an edit of an extension corrects.
const IN_THE_EXTENSION: [&str; 9] = [
    reason::DIGEST_MISMATCH,
    reason::DOWNLOAD_FAILED,
    reason::NO_MATCHING_SOURCE,
    reason::ARCHIVE_INVALID,
    reason::ARCHIVE_TOO_LARGE,
    reason::SHIM_NOT_FOUND,
    reason::INVALID_CONFIG,
    reason::PROBE_FAILED,
    reason::NOT_SANDBOXED,
];

pub fn commands(fleet: &Fleet, row: &Row, namespace: &str) -> Vec<String> {
    let Row { node, pool: pool_name, state, .. } = row;
    let (cause, pool) = (row.reason.as_str(), fleet.pools.get(pool_name));
    let mut commands = match cause {
        _ if *state == State::Held => vec![format!("kubectl sandbar release {node}")],
        sandbar_api::reasons::pool::NODE_NOT_READY => vec![format!("kubectl describe node {node}")],
        _ if *state == State::Unknown => {
            vec![format!("kubectl -n {namespace} describe pods --field-selector spec.nodeName={node}")]
        }
        _ if IN_THE_EXTENSION.contains(&cause) => (pool.iter().flat_map(|pool| &pool.spec.extensions))
            .filter_map(|name| Some(format!("kubectl edit sandboxextension {}", args::name(name).ok()?)))
            .collect(),
        _ if *state == State::Ineligible => pool.and_then(|pool| leaving(pool, node)).into_iter().collect(),
        reason::SANDBOXES_RUNNING => (row.blocked_by.iter().filter_map(|pod| pod.split_once('/')))
            .filter_map(|(place, pod)| Some((args::name(place).ok()?, args::name(pod).ok()?)))
            .map(|(place, pod)| format!("kubectl -n {place} delete pod {pod}"))
            .collect(),
        reason::DRAINING | reason::DRAIN_TIMEOUT => relaxing(&row.message),
        reason::WAITING_FOR_REBOOT => vec![format!("kubectl drain {node} --ignore-daemonsets")],
        _ => Vec::new(),
    };
    let is_waiting = matches!(state, State::WaitingToEnable | State::WaitingToDisable);
    let has_failed = matches!(state, State::FailedToEnable | State::FailedToDisable);
    if has_failed {
        let note = if IN_THE_EXTENSION.contains(&cause) { "  # not needed after an edit" } else { "" };
        commands.push(format!("kubectl sandbar retry node/{node}{note}"));
    }
    if (is_waiting || has_failed) && pool.is_some_and(|pool| pool.spec.rollout.paused) {
        commands.push(format!("kubectl sandbar resume {pool_name}"));
    }
    if commands.is_empty() && is_waiting {
        commands.push(format!("kubectl sandbar status {pool_name}"));
    }
    commands
}

/// An edit of each budget in a drain's message, which names a pod as `namespace/name` and then its budget.
fn relaxing(message: &str) -> Vec<String> {
    let words: Vec<_> = message.split(' ').collect();
    let edit = |at: usize| {
        let (place, _) = words[..at].iter().rev().find_map(|word| word.split_once('/'))?;
        let (place, budget) = (args::name(place).ok()?, args::name(words.get(at + 1)?).ok()?);
        Some(format!("kubectl -n {place} edit poddisruptionbudget {budget}"))
    };
    let edits: BTreeSet<_> =
        (0..words.len()).filter(|&at| words[at] == "PodDisruptionBudget").filter_map(edit).collect();
    edits.into_iter().collect()
}

/// For each pool that selects on plain labels, the command that sets them.
pub fn joining(fleet: &Fleet, node: &str) -> Vec<String> {
    let command = |pool: &SandboxPool| {
        let selector = &pool.spec.node_selector;
        let labels: Vec<_> = selector.match_labels.as_ref()?.iter().map(|(key, it)| format!("{key}={it}")).collect();
        let suffices =
            selector.match_expressions.as_ref().is_none_or(Vec::is_empty) && labels.iter().all(|it| is_plain(it));
        (suffices && pool.metadata.deletion_timestamp.is_none())
            .then(|| format!("kubectl label node {node} {}  # {}", labels.join(" "), pool.name_any()))
    };
    fleet.pools.values().filter_map(command).collect()
}

/// A key with a prefix is likely a cloud's or the kubelet's, and others rely on it.
fn leaving(pool: &SandboxPool, node: &str) -> Option<String> {
    let key = pool.spec.node_selector.match_labels.as_ref()?.keys().find(|key| is_plain(key) && !key.contains('/'))?;
    Some(format!("kubectl label node {node} {key}-  # takes it out of {}", pool.name_any()))
}

fn is_plain(label: &str) -> bool {
    !label.starts_with('-') && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_budget_that_holds_a_drain_is_named_once_in_its_namespace() {
        let held = |pod: &str, budget: &str| {
            format!("{pod} cannot be evicted: PodDisruptionBudget {budget} allows no disruption")
        };
        let pods = [held("shop/a", "web"), held("shop/b", "web"), held("db/c", "quorum"), held("x/d", "$(date)")];
        assert_eq!(
            relaxing(&format!("evictions took more than 1h; {}, y/e is terminating", pods.join(", "))),
            ["kubectl -n db edit poddisruptionbudget quorum", "kubectl -n shop edit poddisruptionbudget web"]
        );
        assert_eq!(relaxing("PodDisruptionBudget a, y/e is terminating PodDisruptionBudget"), [""; 0]);
    }
}
