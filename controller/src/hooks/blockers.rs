//! What stands between a cluster and a clean uninstall, as one line each with its remedy.

use std::collections::BTreeMap;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::core::{Selector, SelectorExt};
use sandbar_api::keys::{HOLD_ANNOTATION, OWNED_ANNOTATION};
use sandbar_api::{PodName, RunningSandboxes, SandboxNode, SandboxPool};
use sandbar_rules::{installed_handlers, is_installed};

const MOST_NAMED: usize = 20;

/// The objects that say where nodes stand.
#[derive(Default)]
pub struct Fleet {
    pub pools: Vec<SandboxPool>,
    pub sandbox_nodes: Vec<SandboxNode>,
    /// Nodes' metadata, by name.
    pub nodes: BTreeMap<String, ObjectMeta>,
}

/// A live pod that has a RuntimeClass.
pub struct Sandbox {
    pub pod: PodName,
    pub node: String,
    pub handler: String,
    pub labels: BTreeMap<String, String>,
    pub is_ready: bool,
}

impl Fleet {
    /// What would keep a node from being cleaned. Found before any pool is deleted, so that a refusal costs nothing.
    pub fn obstacles(&self, sandboxes: &[Sandbox], budgets: &[PodDisruptionBudget]) -> Vec<String> {
        let (mut lines, mut to_evict) = (Vec::new(), Vec::new());
        for node in self.installed() {
            let name = node.name_any();
            if self.has_annotation(&name, HOLD_ANNOTATION) {
                lines.push(format!("node {name} is held: run `kubectl annotate node {name} {HOLD_ANNOTATION}-`"));
            } else if !self.pools.iter().any(|pool| pool.metadata.name == node.spec.pool) {
                lines.push(format!("node {name} has sandbar's files and no pool: run `kubectl sandbar clean {name}`"));
            }
            let handlers = installed_handlers(node);
            let ours = sandboxes.iter().filter(|sandbox| sandbox.node == name && handlers.contains(&sandbox.handler));
            match node.spec.disruption.running_sandboxes {
                RunningSandboxes::Evict => to_evict.extend(ours),
                RunningSandboxes::Wait => lines.extend(ours.map(|Sandbox { pod, handler, .. }| {
                    format!(
                        "pod {pod} runs in a {handler} sandbox on node {name}: end it, or set the pool's \
                         disruption.runningSandboxes to Evict, which also evicts pods that nothing would create again"
                    )
                })),
            }
        }
        lines.extend(budgets.iter().filter_map(|budget| never_met(budget, &to_evict)));
        lines
    }

    /// What is still on the nodes.
    pub fn leftovers(&self) -> Vec<String> {
        let files = self.installed().map(|node| {
            let name = node.name_any();
            format!("node {name} is not disabled: see `kubectl sandbar why {name}`")
        });
        let marked = self.nodes.keys().filter(|name| self.has_annotation(name, OWNED_ANNOTATION));
        let marks = marked.map(|name| {
            format!("node {name} still has what its annotation {OWNED_ANNOTATION} lists: check that its agent runs")
        });
        files.chain(marks).collect()
    }

    /// A SandboxNode may outlive its Node for a moment, and then there is no host to clean.
    fn installed(&self) -> impl Iterator<Item = &SandboxNode> {
        self.sandbox_nodes.iter().filter(|node| {
            let exists =
                self.nodes.get(&node.name_any()).is_some_and(|it| it.uid.as_ref() == Some(&node.spec.node_uid));
            exists && is_installed(node)
        })
    }

    fn has_annotation(&self, node: &str, key: &str) -> bool {
        self.nodes.get(node).and_then(|node| node.annotations.as_ref()).is_some_and(|all| all.contains_key(key))
    }
}

/// With every node disabled, no evicted sandbox comes back. So a budget must be met by its other pods alone.
fn never_met(budget: &PodDisruptionBudget, to_evict: &[&Sandbox]) -> Option<String> {
    let (name, status) = (PodName::new(budget.namespace()?, budget.name_any()), budget.status.as_ref()?);
    let selector = Selector::try_from(budget.spec.as_ref()?.selector.clone()?).ok()?;
    let is_covered = |it: &&&Sandbox| it.is_ready && it.pod.namespace == name.namespace && selector.matches(&it.labels);
    let (sandboxed, needed) = (i32::try_from(to_evict.iter().filter(is_covered).count()).ok()?, status.desired_healthy);
    (sandboxed > 0 && status.expected_pods - sandboxed < needed).then(|| {
        format!(
            "PodDisruptionBudget {name} can never be met, since it needs {needed} of {} pods and {sandboxed} run in \
             sandboxes: delete it, or its workload",
            status.expected_pods
        )
    })
}

/// Why deleted pools are still there.
pub fn of_pools(pools: &[SandboxPool]) -> Vec<String> {
    let mut lines = Vec::new();
    for pool in pools {
        let name = pool.name_any();
        let attention = pool.status.as_ref().map_or(&[][..], |status| &status.attention);
        if attention.is_empty() {
            lines
                .push(format!("pool {name} is not gone: check that sandbar-controller runs, and nothing recreates it"));
        }
        lines
            .extend(attention.iter().map(|it| format!("pool {name}, node {}: {}: {}", it.node, it.reason, it.message)));
    }
    lines
}

/// One line of bounded length, since Helm prints a hook's log as one quoted string.
pub fn list(lines: &[String]) -> String {
    let mut shown: Vec<_> = lines.iter().take(MOST_NAMED).zip(1..).map(|(line, n)| format!("({n}) {line}")).collect();
    if lines.len() > MOST_NAMED {
        shown.push(format!("and {} more", lines.len() - MOST_NAMED));
    }
    // Part of it is what nodes reported, and it ends up on a terminal.
    shown.join("; ").replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// One node, `n1`, enabled by the pool `workers`.
    fn fleet() -> Fleet {
        let status = json!({
            "phase": "Enabled", "configVersion": {"current": "abc"},
            "handlers": [{"name": "runsc", "verified": "Sandbox"}],
        });
        let node = json!({"metadata": {"name": "n1"}, "spec": {"nodeUID": "u1", "pool": "workers"}, "status": status});
        let metadata = json!({"uid": "u1", "annotations": {OWNED_ANNOTATION: "{}"}});
        Fleet {
            pools: vec![SandboxPool::new("workers", sandbar_api::SandboxPoolSpec::default())],
            sandbox_nodes: vec![from_value(node).unwrap()],
            nodes: [("n1".to_owned(), from_value(metadata).unwrap())].into(),
        }
    }

    fn sandbox(node: &str, handler: &str) -> Sandbox {
        let labels = [("app".into(), "web".into())].into();
        Sandbox { pod: "shop/web".into(), node: node.into(), handler: handler.into(), labels, is_ready: true }
    }

    #[test]
    fn only_our_sandboxes_that_would_be_waited_for_are_obstacles() {
        let mut fleet = fleet();
        assert!(fleet.obstacles(&[sandbox("n1", "nvidia"), sandbox("n2", "runsc")], &[]).is_empty());
        assert!(fleet.obstacles(&[sandbox("n1", "runsc")], &[])[0].starts_with("pod shop/web runs in a runsc sandbox"));
        fleet.sandbox_nodes[0].spec.disruption.running_sandboxes = RunningSandboxes::Evict;
        assert!(fleet.obstacles(&[sandbox("n1", "runsc")], &[]).is_empty());
    }

    #[test]
    fn a_sandbox_on_a_handler_in_doubt_is_an_obstacle_too() {
        let mut fleet = fleet();
        let status = fleet.sandbox_nodes[0].status.as_mut().unwrap();
        (status.handlers, status.installed_handlers) = (Vec::new(), vec!["runsc".into()]);
        assert_eq!(fleet.obstacles(&[sandbox("n1", "runsc")], &[]).len(), 1);
    }

    #[test]
    fn a_budget_that_needs_a_sandbox_to_stay_is_an_obstacle() {
        let mut fleet = fleet();
        fleet.sandbox_nodes[0].spec.disruption.running_sandboxes = RunningSandboxes::Evict;
        let is_obstacle = |namespace: &str, app: &str, needed: i32, of: i32| {
            let status = json!({"desiredHealthy": needed, "expectedPods": of, "currentHealthy": of, "disruptionsAllowed": of - needed});
            let (metadata, spec) =
                (json!({"namespace": namespace, "name": "b"}), json!({"selector": {"matchLabels": {"app": app}}}));
            let budget = from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
            !fleet.obstacles(&[sandbox("n1", "runsc"), sandbox("n1", "runsc")], &[budget]).is_empty()
        };
        assert!(is_obstacle("shop", "web", 2, 2) && is_obstacle("shop", "web", 1, 2));
        assert!(!is_obstacle("shop", "web", 0, 2) && !is_obstacle("shop", "web", 1, 3));
        assert!(!is_obstacle("other", "web", 2, 2) && !is_obstacle("shop", "db", 2, 2));
    }

    #[test]
    fn nodes_that_no_deletion_would_reach_are_obstacles() {
        let mut fleet = fleet();
        fleet.pools.clear();
        assert!(fleet.obstacles(&[], &[])[0].contains("no pool"));
        fleet.nodes.get_mut("n1").unwrap().annotations = Some([(HOLD_ANNOTATION.into(), String::new())].into());
        assert!(fleet.obstacles(&[], &[])[0].contains("is held"));
        fleet.nodes.get_mut("n1").unwrap().uid = Some("a new machine of that name".into());
        assert!(fleet.obstacles(&[], &[]).is_empty());
    }

    #[test]
    fn files_and_marks_are_both_leftovers() {
        let mut fleet = fleet();
        assert_eq!(fleet.leftovers().len(), 2);
        let status = json!({"phase": "Disabled", "configVersion": {"current": "none"}});
        fleet.sandbox_nodes[0].status = from_value(status).unwrap();
        assert!(fleet.leftovers()[0].contains(OWNED_ANNOTATION));
        fleet.nodes.get_mut("n1").unwrap().annotations = None;
        assert!(fleet.leftovers().is_empty());
    }

    #[test]
    fn a_list_is_short_and_plain() {
        let text = list(&vec!["a\x1b[2J\nb".to_owned(); 500]);
        assert!(text.starts_with("(1) a [2J b; (2) ") && text.ends_with("(20) a [2J b; and 480 more"), "{text}");
    }
}
