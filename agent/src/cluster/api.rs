//! The real [`Cluster`]. Objects are plain JSON here, which keeps the agent small.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use http::Method;
use k8s_openapi::api::core::v1::{Node, ObjectReference};
use kube::Client;
use sandbar_api::{SandboxNode, SandboxNodeStatus};
use sandbar_service::watch::watch_one;
use sandbar_service::{Event, Events, RequestError, Shutdown, request_within};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::cache::Cache;
use super::{ApiError, Cluster, News, NodeView, Orders, PodView, Probe, View, probe};
use crate::daemon::Alarm;

/// Short, since the agent does nothing else meanwhile.
const TIMEOUT: Duration = Duration::from_secs(15);
const API_VERSION: &str = "sandbar.dev/v1alpha1";

/// How to run probe pods.
#[derive(Clone, Debug)]
pub struct ProbeSettings {
    pub namespace: String,
    pub image: String,
    pub pull_secrets: Vec<String>,
    pub timeout: Duration,
}

/// Its calls block, so they must come from a thread other than those that drive the runtime.
#[derive(Clone)]
pub struct ApiCluster {
    pub(super) client: Client,
    pub(super) node_name: String,
    pub(super) probes: ProbeSettings,
    pub(super) shutdown: Shutdown,
    runtime: Handle,
    events: Events,
    cache: Arc<Mutex<Cache>>,
}

impl ApiCluster {
    /// Starts the two watches on the current runtime. They ring `alarm` when there is news.
    pub fn start(client: Client, node_name: &str, probes: ProbeSettings, alarm: &Alarm, shutdown: Shutdown) -> Self {
        let cluster = Self {
            events: Events::new(client.clone(), "sandbar.dev/agent", node_name),
            client,
            node_name: node_name.to_owned(),
            probes,
            shutdown,
            runtime: Handle::current(),
            cache: Arc::default(),
        };
        let (this, alarm) = (cluster.clone(), alarm.clone());
        tokio::spawn(async move {
            let mut node = watch_one::<Node, _>(this.client.clone(), &this.node_name);
            let mut orders = watch_one::<SandboxNode, _>(this.client.clone(), &this.node_name);
            loop {
                let news = tokio::select! {
                    Some(item) = node.next() => this.cache().node.hear(item),
                    Some(item) = orders.next() => this.cache().orders.hear(item),
                    () = this.shutdown.requested() => return alarm.ring(),
                };
                if news {
                    alarm.ring();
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
        probe::clear(self).await;
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, RequestError> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let built = http::Request::builder().method(method).uri(path).header(http::header::CONTENT_TYPE, content_type);
        let built = built.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
        request_within(TIMEOUT, async { self.client.request(built.map_err(kube::Error::HttpError)?).await }).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        self.call(Method::GET, path, None).await
    }

    /// The object as it is afterwards, if that is known. A conflict is followed by a read, as the watch may be silent.
    fn write<T: DeserializeOwned>(&self, method: Method, object: &str, tail: &str, body: &Value) -> Written<T> {
        self.runtime.block_on(async {
            match self.call(method, &format!("{object}{tail}?fieldManager=sandbar-agent"), Some(body)).await {
                Ok(written) => (Some(written), Ok(())),
                Err(error) if error.is_conflict() => (self.get(object).await.ok(), Err(ApiError::Stale)),
                Err(error) => (None, Err(error.into())),
            }
        })
    }
}

type Written<T> = (Option<T>, Result<(), ApiError>);

impl Cluster for ApiCluster {
    fn view(&self) -> Option<View> {
        self.cache().view()
    }

    fn write_status(&self, orders: &Orders, status: &SandboxNodeStatus) -> Result<(), ApiError> {
        let metadata = json!({"name": self.node_name, "resourceVersion": orders.resource_version});
        let body = json!({"apiVersion": API_VERSION, "kind": "SandboxNode", "metadata": metadata, "status": status});
        let path = format!("/apis/{API_VERSION}/sandboxnodes/{}", self.node_name);
        let (object, result) = self.write(Method::PUT, &path, "/status", &body);
        if let Some(object) = object {
            self.cache().orders.learn(object);
        }
        result
    }

    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError> {
        let path = format!("/api/v1/nodes/{}", self.node_name);
        let (object, result) = self.write(Method::PATCH, &path, "", &old.patch_to(new));
        if let Some(object) = object {
            self.cache().node.learn(object);
        }
        result
    }

    fn publish(&self, orders: &Orders, News { warning, reason, note }: News) {
        let regarding = ObjectReference {
            api_version: Some(API_VERSION.to_owned()),
            kind: Some("SandboxNode".to_owned()),
            name: Some(self.node_name.clone()),
            uid: Some(orders.uid.clone()),
            ..ObjectReference::default()
        };
        let events = self.events.clone();
        self.runtime.spawn(async move { events.publish(Event { regarding, warning, reason, note }).await });
    }

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", self.node_name);
        Ok(items(&self.runtime.block_on(self.get(&path))?)?.iter().map(PodView::read).collect())
    }

    fn evict(&self, pod: &PodView) -> Result<(), ApiError> {
        let PodView { namespace, name, uid, .. } = pod;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            // A StatefulSet's pod of this name may be on another node by now.
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        match self.runtime.block_on(self.call::<Value>(Method::POST, &path, Some(&eviction))) {
            Err(error) if !error.is_not_found() && !error.is_conflict() => {
                Err(budget_in_the_way(&error).map_or_else(|| error.into(), ApiError::Refused))
            }
            _ => Ok(()),
        }
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        Ok(items(&self.runtime.block_on(self.get("/api/v1/nodes?limit=2"))?)?.len() < 2)
    }

    fn probe(&self, runtime_class: &str) -> Probe {
        self.runtime.block_on(probe::run(self, runtime_class))
    }

    fn interrupts(&self, generation: i64) -> bool {
        self.shutdown.is_requested()
            || self.cache().orders.object.as_ref().is_some_and(|it| it.orders.generation != generation)
    }
}

/// An answer that is no list must not pass for an empty one.
pub(super) fn items(list: &Value) -> Result<&Vec<Value>, ApiError> {
    list["items"].as_array().ok_or_else(|| ApiError::Unreachable("the API server's answer is no list".to_owned()))
}

fn budget_in_the_way(error: &RequestError) -> Option<String> {
    let RequestError::Failed(error) = error else { return None };
    let kube::Error::Api(status) = &**error else { return None };
    let cause = status.details.as_ref()?.causes.iter().find(|cause| cause.reason == "DisruptionBudget")?;
    let name = cause.message.strip_prefix("The disruption budget ").and_then(|rest| rest.split(' ').next());
    Some(name.map_or_else(|| cause.message.clone(), |name| format!("PodDisruptionBudget {name} allows no disruption")))
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        match error.code() {
            Some(400 | 403 | 404 | 422) => Self::Refused(error.to_string()),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}
