//! The [`Store`] as one agent sees it.

use std::sync::{Arc, Mutex};

use sandbar_agent::cluster::{Beside, Cluster};
use sandbar_agent::model::{ApiError, KubeEvent, NodeView, PodOutcome, PodView, Probe, SandboxNodeView, View};
use sandbar_api::{HandlerStatus, SandboxNodeStatus, Verification, conditions};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::machine::pod;
use crate::{Kind, Machine, Store, lock};

#[derive(Clone)]
pub(crate) struct SimulatedCluster {
    pub name: String,
    pub store: Arc<Mutex<Store>>,
    pub machine: Arc<Machine>,
    /// What its watches have brought so far.
    pub cache: Arc<Mutex<Option<View>>>,
}

impl SimulatedCluster {
    /// Says whether there was news.
    pub fn catch_up(&self) -> bool {
        let (store, mut cache) = (lock(&self.store), lock(&self.cache));
        let objects = store.get(Kind::Node, &self.name).zip(store.get(Kind::SandboxNode, &self.name));
        let objects = objects.filter(|(node, sandbox_node)| sandbox_node["spec"]["nodeUID"] == node["metadata"]["uid"]);
        let text = |object: &Value, field| object["metadata"][field].as_str().expect("metadata").to_owned();
        let versions = objects.map(|(node, sandbox_node)| [node, sandbox_node].map(|it| text(it, "resourceVersion")));
        if versions
            == cache
                .as_ref()
                .map(|it| [&it.node.resource_version, &it.sandbox_node.resource_version].map(String::clone))
        {
            return false;
        }
        *cache = objects.map(|(node, sandbox_node)| View {
            node: NodeView::deserialize(&**node).expect("a Node"),
            sandbox_node: Value::clone(sandbox_node).into(),
            connected: true,
        });
        true
    }

    fn write(&self, kind: Kind, version: &str, edit: impl FnOnce(&mut Value)) -> Result<(), ApiError> {
        self.machine.before("an API write");
        let stored = lock(&self.store).edit(kind, &self.name, Some(version), edit);
        self.catch_up();
        stored.then_some(()).ok_or(ApiError::Stale)
    }
}

impl Cluster for SimulatedCluster {
    fn view(&self) -> Option<View> {
        lock(&self.cache).clone()
    }

    fn write_status(&self, sandbox_node: &SandboxNodeView, status: &SandboxNodeStatus) -> Result<(), ApiError> {
        let claims = conditions::is_true(&status.conditions, conditions::AVAILABLE) && self.machine.served().is_some();
        let can_run = |it: &HandlerStatus| match it.verified {
            Verification::Handler if it.message.is_none() => {
                self.machine.served().is_some_and(|all| all.contains(&it.name))
            }
            _ => self.machine.can_run(&it.name),
        };
        assert!(
            !claims || (!status.handlers.is_empty() && status.handlers.iter().all(can_run)),
            "{} calls itself Available and is not: {status:?}",
            self.name
        );
        self.write(Kind::SandboxNode, &sandbox_node.resource_version, |object| object["status"] = json!(status))
    }

    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError> {
        let has = |node: &NodeView, key: &str| node.has_taint(key) || node.labels.contains_key(key);
        let frozen = self.machine.state().frozen_keys.clone();
        if let Some(key) = frozen.iter().find(|key| has(old, key) != has(new, key)) {
            return Err(ApiError::Refused(format!("{key} is the node pool's")));
        }
        self.write(Kind::Node, &old.resource_version, |node| {
            (node["metadata"]["labels"], node["metadata"]["annotations"]) = (json!(new.labels), json!(new.annotations));
            node["spec"] = json!({"taints": new.taints, "unschedulable": new.unschedulable});
        })
    }

    fn publish(&self, _: &SandboxNodeView, _: KubeEvent) {}

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        let mut state = self.machine.state();
        state.lists.insert("pods");
        Ok(state.sandboxes.iter().map(|it| pod(it.pod.clone(), &it.handler)).chain(state.pending.clone()).collect())
    }

    fn evict(&self, pod: &PodView) -> Result<(), ApiError> {
        self.machine.before("an eviction");
        self.machine.state().sandboxes.retain(|sandbox| sandbox.pod != pod.name);
        self.machine.state().pending.retain(|pending| pending.name != pod.name);
        let name = format!("{}-again", pod.name).as_str().into();
        let replacement = PodView { name, created: self.machine.clock.now(), ..pod.clone() };
        self.machine.state().pending.extend(pod.tolerates_cordon.then_some(replacement));
        Ok(())
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        self.machine.state().lists.insert("nodes");
        Ok(false)
    }

    fn admit(&self, _: &str) -> Result<(), ApiError> {
        self.machine.admit()
    }

    fn probe(&self, probe: &Probe, name: &str, _: Beside) -> (PodOutcome, Option<String>) {
        self.machine.run_probe(probe, name)
    }
}
