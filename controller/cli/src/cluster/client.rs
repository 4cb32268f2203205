//! Requests to the API server: each has a time limit, and each failure says what to do.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::DaemonSet;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, Config, Resource, ResourceExt};
use sandbar_api::keys::AGENT_SELECTOR;
use sandbar_service::{RequestError, request_within};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub const FIELD_MANAGER: &str = "kubectl-sandbar";
const USUAL_NAMESPACE: &str = "sandbar-system";
const PAGE_SIZE: u32 = 500;
const NOT_INSTALLED: &str = "sandbar is not installed in this cluster: the API server does not know its kinds. \
                             Check the context, or install sandbar's chart";

/// A kind that is known at compile time.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static> Kind for K {}

/// A request that failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    pub error: RequestError,
}

impl Failure {
    /// The HTTP status behind `error`, if it is an answer of the API server.
    pub fn code(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>()?.error.code()
    }

    /// Whether trying again may help.
    pub fn may_pass(error: &anyhow::Error) -> bool {
        error.is::<Self>() && Self::code(error).is_none_or(|code| code == 410 || code == 429 || code >= 500)
    }
}

/// Which objects to list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Among<'a> {
    pub namespace: Option<&'a str>,
    pub labels: &'a str,
    pub fields: &'a str,
}

pub struct Cluster {
    client: Client,
    server: String,
    namespace: Option<String>,
    context_namespace: String,
    timeout: Duration,
}

impl Cluster {
    pub fn new(config: Config, namespace: Option<String>, timeout: Duration) -> Result<Self> {
        let address = config.cluster_url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        Ok(Self {
            server: address.unwrap_or_default().to_owned(),
            context_namespace: config.default_namespace.clone(),
            client: Client::try_from(config).context("cannot use the kubeconfig's credentials")?,
            namespace,
            timeout: if timeout.is_zero() { Duration::MAX } else { timeout },
        })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn api<K: Kind>(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
    }

    /// `what` completes "cannot ...".
    pub async fn call<T>(&self, what: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
        request_within(self.timeout, call).await.map_err(|error| {
            let message = match error.code() {
                Some(401) => format!("{} refused the credentials; log in again, or check the context", self.server),
                Some(_) => format!("cannot {what}: {error}"),
                None => format!("cannot {what} at {}: {error}", self.server),
            };
            Failure { message, error }
        })
    }

    /// Objects as they are stored, with any fields that this plugin does not know.
    pub async fn list_json<K: Kind>(&self, among: Among<'_>) -> Result<Vec<Value>> {
        let (api, what) = (self.api::<K>(among.namespace), format!("list {}", K::plural(&())));
        let mut parameters = ListParams::default().labels(among.labels).fields(among.fields).limit(PAGE_SIZE);
        let mut all = Vec::new();
        loop {
            let page = self.call(&what, api.list(&parameters)).await.map_err(|mut failure| {
                if failure.error.is_not_found() && K::group(&()) == "sandbar.dev" {
                    NOT_INSTALLED.clone_into(&mut failure.message);
                }
                failure
            })?;
            for mut object in page.items {
                object.metadata.managed_fields = None;
                let mut object = serde_json::to_value(object)?;
                (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
                all.push(object);
            }
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => parameters = parameters.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    pub async fn list<K: Kind>(&self, among: Among<'_>) -> Result<Vec<K>> {
        self.list_json::<K>(among).await?.iter().map(typed).collect()
    }

    pub async fn all<K: Kind>(&self) -> Result<Vec<K>> {
        self.list(Among::default()).await
    }

    /// The names of all objects of a kind.
    pub async fn names<K: Kind>(&self) -> Result<Vec<String>> {
        Ok(self.list_json::<K>(Among::default()).await?.iter().map(|object| name_of(object).to_owned()).collect())
    }

    /// A cluster-scoped object as it is stored. A list, unlike a get, tells a missing kind from a missing object.
    pub async fn find_json<K: Kind>(&self, name: &str) -> Result<Option<Value>> {
        let fields = &format!("metadata.name={name}");
        Ok(self.list_json::<K>(Among { fields, ..Among::default() }).await?.pop())
    }

    pub async fn merge<K: Kind>(&self, name: &str, patch: &Value) -> Result<()> {
        let parameters = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let what = format!("change {} {name}", K::kind(&()));
        self.call(&what, self.api::<K>(None).patch(name, &parameters, &Patch::Merge(patch))).await?;
        Ok(())
    }

    pub async fn create<K: Kind>(&self, mut object: Value) -> Result<()> {
        (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        let parameters = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        let what = format!("create {} {}", K::kind(&()), name_of(&object));
        self.call(&what, self.api::<K>(None).create(&parameters, &serde_json::from_value(object)?)).await?;
        Ok(())
    }

    /// Fails with the usual advice if sandbar's kinds are missing.
    pub async fn require_sandbar(&self) -> Result<()> {
        if_allowed(self.names::<sandbar_api::SandboxPool>().await).map(drop)
    }

    /// For commands about a user's pods, `-n` is theirs, as it is for kubectl.
    pub fn take_pods_namespace(&mut self) -> String {
        self.namespace.take().unwrap_or_else(|| self.context_namespace.clone())
    }

    /// Where sandbar runs. The context's namespace is the user's own, so it does not count.
    pub async fn namespace(&self) -> String {
        if let Some(namespace) = &self.namespace {
            return namespace.clone();
        }
        // Whoever may not search can still be allowed into the usual place.
        let agents = self.list::<DaemonSet>(Among { labels: AGENT_SELECTOR, ..Among::default() }).await;
        let found = agents.iter().flatten().filter_map(ResourceExt::namespace);
        found.min_by_key(|namespace| namespace != USUAL_NAMESPACE).unwrap_or_else(|| USUAL_NAMESPACE.to_owned())
    }
}

pub fn typed<K: Kind>(object: &Value) -> Result<K> {
    K::deserialize(object).with_context(|| {
        format!("cannot read {} {}; use the plugin of the cluster's sandbar version", K::kind(&()), name_of(object))
    })
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Nothing where the user lacks the permission.
pub fn if_allowed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if Failure::code(&error) == Some(403) => Ok(None),
        outcome => outcome.map(Some),
    }
}
