//! The commands that `why` suggests. People paste them, so they hold only text that the API server or
//! [`args::name`] has checked.

use kube::ResourceExt;
use sandbar_api::{PodName, Reason, SandboxPool};
use sandbar_rules::NodeState;

use crate::cluster::{Fleet, Row};
use crate::parse::args;

/// Reasons that an edit of an extension corrects.
const IN_THE_EXTENSION: [Reason; 10] = [
    Reason::DigestMismatch,
    Reason::DownloadFailed,
    Reason::NoMatchingSource,
    Reason::ArchiveInvalid,
    Reason::ArchiveTooLarge,
    Reason::ShimNotFound,
    Reason::InvalidConfig,
    Reason::ProbeFailed,
    Reason::NotSandboxed,
    Reason::DeviceInUse,
];

pub fn commands(fleet: &Fleet, row: &Row, namespace: &str) -> Vec<String> {
    let Row { node, pool: pool_name, state, reason, .. } = row;
    let (pool, needs_edit) =
        (fleet.pools.get(pool_name), reason.as_ref().is_some_and(|it| IN_THE_EXTENSION.contains(it)));
    let budgets = fleet.status(node).map_or(&[][..], |status| &status.blocking_budgets);
    let mut commands = match reason {
        Some(Reason::Held) => return vec![format!("kubectl sandbar release {node}")],
        Some(Reason::NodeNotReady) => vec![format!("kubectl describe node {node}")],
        Some(Reason::WaitingForDependency) => {
            vec![format!("kubectl get pods -A --field-selector spec.nodeName={node}")]
        }
        _ if *state == NodeState::Unknown || *reason == Some(Reason::AgentNotRunning) => {
            vec![format!("kubectl -n {namespace} describe pods --field-selector spec.nodeName={node}")]
        }
        _ if needs_edit => (pool.iter().flat_map(|pool| &pool.spec.extensions))
            .filter_map(|name| Some(format!("kubectl edit sandboxextension {}", args::name(name).ok()?)))
            .collect(),
        _ if *state == NodeState::Ineligible => pool.and_then(|pool| leaving(pool, node)).into_iter().collect(),
        _ if !budgets.is_empty() => for_each("edit poddisruptionbudget", budgets),
        Some(Reason::SandboxesRunning) => for_each("delete pod", &row.blocked_by),
        Some(Reason::WaitingForReboot) => vec![format!("kubectl drain {node} --ignore-daemonsets")],
        _ => Vec::new(),
    };
    let is_waiting = matches!(state, NodeState::WaitingToEnable | NodeState::WaitingToDisable);
    let has_failed = matches!(state, NodeState::FailedToEnable | NodeState::FailedToDisable);
    if has_failed {
        let note = if needs_edit { "  # not needed after an edit" } else { "" };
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

fn for_each(verb: &str, objects: &[PodName]) -> Vec<String> {
    let command = |it: &PodName| {
        Some(format!("kubectl -n {} {verb} {}", args::name(&it.namespace).ok()?, args::name(&it.name).ok()?))
    };
    objects.iter().filter_map(command).collect()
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
