//! The [`Store`] as one agent sees it.

use std::sync::{Arc, Mutex};

use sandbar_agent::cluster::{ApiError, Cluster, News, NodeView, Orders, PodView, Probe, View};
use sandbar_api::{SandboxNodeStatus, conditions};
use serde::Deserialize;
use serde_json::{Value, json};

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
        let objects = objects.filter(|(node, orders)| orders["spec"]["nodeUID"] == node["metadata"]["uid"]);
        let text = |object: &Value, field| object["metadata"][field].as_str().expect("metadata").to_owned();
        let versions = objects.map(|(node, orders)| [node, orders].map(|it| text(it, "resourceVersion")));
        if versions
            == cache.as_ref().map(|it| [&it.node.resource_version, &it.orders.resource_version].map(String::clone))
        {
            return false;
        }
        *cache = objects.map(|(node, orders)| View {
            node: NodeView::deserialize(&**node).expect("a Node"),
            orders: Orders {
                uid: text(orders, "uid"),
                resource_version: text(orders, "resourceVersion"),
                generation: orders["metadata"]["generation"].as_i64().expect("a generation"),
                spec: Ok(Deserialize::deserialize(&orders["spec"]).expect("a spec")),
                status: Deserialize::deserialize(&orders["status"]).unwrap_or_default(),
            },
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

    fn write_status(&self, orders: &Orders, status: &SandboxNodeStatus) -> Result<(), ApiError> {
        let claims = conditions::is_true(&status.conditions, conditions::AVAILABLE) && self.machine.served().is_some();
        assert!(
            !claims || self.machine.can_run("runsc"),
            "{} calls itself Available and is not: {status:?}",
            self.name
        );
        self.write(Kind::SandboxNode, &orders.resource_version, |object| object["status"] = json!(status))
    }

    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError> {
        self.write(Kind::Node, &old.resource_version, |node| {
            (node["metadata"]["labels"], node["metadata"]["annotations"]) = (json!(new.labels), json!(new.annotations));
            node["spec"] = json!({"taints": new.taints, "unschedulable": new.unschedulable});
        })
    }

    fn publish(&self, _: &Orders, _: News) {}

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        let pod = |name: &str| {
            let (namespace, name) = name.split_once('/').expect("a namespace");
            PodView {
                namespace: namespace.into(),
                name: name.into(),
                controller: Some("Job".into()),
                ..PodView::default()
            }
        };
        Ok(self.machine.state().sandboxes.iter().map(|sandbox| pod(&sandbox.pod)).collect())
    }

    fn evict(&self, pod: &PodView) -> Result<(), ApiError> {
        self.machine.before("an eviction");
        self.machine.state().sandboxes.retain(|sandbox| sandbox.pod != pod.full_name());
        Ok(())
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        Ok(false)
    }

    /// Each RuntimeClass has its handler's name.
    fn probe(&self, runtime_class: &str) -> Probe {
        self.machine.before("a probe");
        if self.machine.state().dies_of_probes {
            self.machine.state().served = None;
            Probe::NotAdmitted("the kubelet did not take it up".into())
        } else if self.machine.can_run(runtime_class) {
            Probe::Sandboxed(Some("4.4.0".into()))
        } else {
            Probe::Failed("the shim is broken".into())
        }
    }

    fn interrupts(&self, _: i64) -> bool {
        false
    }
}
