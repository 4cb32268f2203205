//! The real [`Cluster`]. Objects are plain JSON here, which keeps the agent small.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, ObjectReference, Pod};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Client, Resource};
use sandbar_api::{PodName, SandboxNode, SandboxNodeStatus};
use sandbar_service::watch::watch_one;
use sandbar_service::{Event, Events, RequestError, Shutdown};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::cache::Cache;
use super::probe::Prober;
use super::probe_pod::ProbeSettings;
use super::request::{Built, items, of, send};
use super::{Beside, Cluster};
use crate::model::{ApiError, KubeEvent, NodeView, PodOutcome, PodView, Probe, SandboxNodeView, View};

const FIELD_MANAGER: &str = "sandbar-agent";

/// Its calls block, so they must come from a thread other than those that drive the runtime.
#[derive(Clone)]
pub struct ApiCluster {
    client: Client,
    node_name: String,
    prober: Prober,
    runtime: Handle,
    events: Events,
    cache: Arc<Mutex<Cache>>,
}

impl ApiCluster {
    /// Starts the two watches on the current runtime. They call `wake` when something has changed.
    pub fn start(
        client: Client,
        node_name: &str,
        probes: ProbeSettings,
        wake: impl Fn() + Send + 'static,
        shutdown: Shutdown,
    ) -> Self {
        let cluster = Self {
            events: Events::new(client.clone(), "sandbar.dev/agent", node_name),
            prober: Prober {
                client: client.clone(),
                node_name: node_name.to_owned(),
                settings: probes,
                is_unsized: Arc::default(),
            },
            client,
            node_name: node_name.to_owned(),
            runtime: Handle::current(),
            cache: Arc::default(),
        };
        let this = cluster.clone();
        tokio::spawn(async move {
            let mut node = watch_one::<Node, _>(this.client.clone(), &this.node_name);
            let mut sandbox_node = watch_one::<SandboxNode, _>(this.client.clone(), &this.node_name);
            loop {
                let has_changed = tokio::select! {
                    Some(item) = node.next() => this.cache().node.hear(item),
                    Some(item) = sandbox_node.next() => this.cache().sandbox_node.hear(item),
                    () = shutdown.requested() => return wake(),
                };
                if has_changed {
                    wake();
                }
            }
        });
        cluster
    }

    pub fn is_connected(&self) -> bool {
        self.cache().is_connected()
    }

    /// Deletes the probe pods that an agent left when it died.
    pub async fn clear_probes(&self) {
        self.prober.clear().await;
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send<T: DeserializeOwned>(&self, request: Built) -> Result<T, RequestError> {
        self.runtime.block_on(send(&self.client, request))
    }

    /// Learns the object as it is afterwards. A conflict is followed by a read, as the watch may be silent.
    fn write<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
        &self,
        request: Built,
        learn: impl FnOnce(&mut Cache, T) -> bool,
    ) -> Result<(), ApiError> {
        let (object, result) = match self.send(request) {
            Ok(written) => (Some(written), Ok(())),
            Err(error) if error.is_conflict() => {
                (self.send(of::<K>(None).get(&self.node_name, &<_>::default())).ok(), Err(ApiError::Stale))
            }
            Err(error) => (None, Err(error.into())),
        };
        object.map(|object| learn(&mut self.cache(), object));
        result
    }
}

impl Cluster for ApiCluster {
    fn view(&self) -> Option<View> {
        self.cache().view()
    }

    fn write_status(&self, old: &SandboxNodeView, status: &SandboxNodeStatus) -> Result<(), ApiError> {
        let metadata = json!({"name": self.node_name, "resourceVersion": old.resource_version});
        let (version, kind) = (SandboxNode::api_version(&()), SandboxNode::kind(&()));
        let body = json!({"apiVersion": version, "kind": kind, "metadata": metadata, "status": status}).to_string();
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        let request = of::<SandboxNode>(None).replace_subresource("status", &self.node_name, &params, body.into());
        self.write::<SandboxNode, _>(request, |cache, object| cache.sandbox_node.learn(object))
    }

    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let request = of::<Node>(None).patch(&self.node_name, &params, &Patch::Merge(old.patch_to(new)));
        self.write::<Node, _>(request, |cache, object| cache.node.learn(object))
    }

    fn publish(&self, about: &SandboxNodeView, KubeEvent { warning, reason, note }: KubeEvent) {
        let regarding = ObjectReference {
            api_version: Some(SandboxNode::api_version(&()).into()),
            kind: Some(SandboxNode::kind(&()).into()),
            name: Some(self.node_name.clone()),
            uid: Some(about.uid.clone()),
            ..ObjectReference::default()
        };
        let events = self.events.clone();
        self.runtime.spawn(async move { events.publish(Event { regarding, warning, reason, note }).await });
    }

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", self.node_name));
        Ok(items(&self.send(of::<Pod>(None).list(&on_node))?)?.iter().map(PodView::from).collect())
    }

    fn evict(&self, PodView { name: PodName { namespace, name }, uid, .. }: &PodView) -> Result<(), ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            // A StatefulSet's pod of this name may be on another node by now.
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let body = eviction.to_string().into();
        match self.send::<Value>(of::<Pod>(Some(namespace)).create_subresource("eviction", name, &<_>::default(), body))
        {
            Err(error) if !error.is_not_found() && !error.is_conflict() => Err(budget_in_the_way(&error)
                .map_or_else(|| error.into(), |it| ApiError::Budget(PodName::new(namespace, it)))),
            _ => Ok(()),
        }
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        Ok(items(&self.send(of::<Node>(None).list(&ListParams::default().limit(2)))?)?.len() < 2)
    }

    fn admit(&self, runtime_class: &str) -> Result<(), ApiError> {
        self.runtime.block_on(self.prober.admit(runtime_class))
    }

    fn probe(&self, probe: &Probe, name: &str, beside: Beside) -> (PodOutcome, Option<String>) {
        self.runtime.block_on(self.prober.run(probe, name, beside))
    }
}

/// The API server names it in a sentence only.
fn budget_in_the_way(error: &RequestError) -> Option<String> {
    let RequestError::Failed(error) = error else { return None };
    let kube::Error::Api(status) = &**error else { return None };
    let cause = status.details.as_ref()?.causes.iter().find(|cause| cause.reason == "DisruptionBudget")?;
    cause.message.strip_prefix("The disruption budget ")?.split(' ').next().map(str::to_owned)
}
