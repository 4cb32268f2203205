//! Labels, annotations, taints and other fixed names.

/// Prefix of the label that says a node serves a handler.
pub const READY_LABEL_PREFIX: &str = "handler.sandbar.dev/";
/// Closes a node while a handler is verified, repaired or rolled back. Its prefix keeps it out of
/// the cluster autoscaler's node templates.
pub const CLOSED_TAINT: &str = "startup-taint.cluster-autoscaler.kubernetes.io/sandbar";
/// On a pool or a Node: a new value retries what failed.
pub const RETRY_ANNOTATION: &str = "sandbar.dev/retry";
/// On a pool or a Node: a new value has its handlers probed and checked again.
pub const VERIFY_ANNOTATION: &str = "sandbar.dev/verify";
/// On a Node: a time, until which its agent and its sandbox runtimes write debug logs.
pub const DEBUG_ANNOTATION: &str = "sandbar.dev/debug-until";
/// On a Node, with any value: no new grant.
pub const HOLD_ANNOTATION: &str = "sandbar.dev/hold";
/// On a Node: the labels, annotations, taints and cordon that the agent set and so may remove.
pub const OWNED_ANNOTATION: &str = "sandbar.dev/owned";
/// On a SandboxNode that replaces a deleted one: `slot` if the node may have held one, or else `idle`.
pub const RECREATED_ANNOTATION: &str = "sandbar.dev/recreated";
/// On an extension or a pool: why it was edited, for the pool's history.
pub const CHANGE_CAUSE_ANNOTATION: &str = "kubernetes.io/change-cause";
/// Keeps a deleted pool until its nodes are disabled.
pub const POOL_FINALIZER: &str = "sandbar.dev/disable-nodes";
/// Where probe pods run, unless the agent is told otherwise.
pub const PROBE_NAMESPACE: &str = "sandbar-probes";
/// Selects the agent's pods in sandbar's namespace.
pub const AGENT_SELECTOR: &str = "app.kubernetes.io/name=sandbar,app.kubernetes.io/component=agent";

/// The label that a RuntimeClass for `handler` must select on.
pub fn ready_label(handler: &str) -> String {
    format!("{READY_LABEL_PREFIX}{handler}")
}
