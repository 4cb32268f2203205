//! A watch that never ends, never stays silent for long, and survives an object it cannot read.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tokio::time::Instant;

use crate::request::describe;
use crate::{Backoff, REQUEST_TIMEOUT, RequestError};

/// Below the 240 seconds after which common load balancers drop a quiet connection without a word.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(200);
/// A page is held whole while it is parsed, and Nodes are large.
const PAGE_SIZE: u32 = 100;
/// A watch that has lasted this long starts its backoff over.
const STABLE_AFTER: Duration = Duration::from_mins(1);

/// What to watch.
#[derive(Clone, Debug)]
pub struct Scope {
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    /// How often the watch is renewed, and so how long a silent one goes unnoticed. At most 290 seconds.
    pub timeout: Duration,
}

impl Default for Scope {
    fn default() -> Self {
        Self { namespace: None, labels: None, fields: None, timeout: DEFAULT_TIMEOUT }
    }
}

impl Scope {
    /// One cluster-scoped object.
    pub fn named(name: &str) -> Self {
        Self { fields: Some(format!("metadata.name={name}")), ..Self::default() }
    }
}

/// One object, read as a `T`.
#[derive(Clone, Debug)]
pub struct Object<T> {
    pub name: String,
    pub content: Result<T, Unreadable>,
}

/// An object that is no valid `T`.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub error: String,
    pub json: Value,
}

impl<T: DeserializeOwned> Object<T> {
    pub fn read(json: Value) -> Self {
        let name = json["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Self { name, content: T::deserialize(&json).map_err(|error| Unreadable { error: error.to_string(), json }) }
    }
}

/// News from a watch.
#[derive(Clone, Debug)]
pub enum Change<T> {
    /// A list begins. Until `Listed`, an object's absence means nothing.
    Listing,
    /// Listed, created or changed.
    Applied(Object<T>),
    /// With its last state.
    Deleted(Object<T>),
    /// The list is complete: an object that was not `Applied` since `Listing` is gone.
    Listed,
    /// What is known may be stale until the next `Listed`. The cause is logged already.
    Lost(String),
}

/// Watches objects of kind `K`, reading each as a `T`, which need name only the fields it uses.
pub fn watch<K, T>(client: Client, scope: &Scope) -> BoxStream<'static, Change<T>>
where
    K: Resource<DynamicType = ()> + 'static,
    T: DeserializeOwned + Clone + Send + 'static,
{
    let api: Api<Item<K, T>> = match &scope.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &()),
        None => Api::all(client),
    };
    // The jitter spreads the renewals of agents that started together.
    let seconds = u32::try_from(scope.timeout.as_secs()).unwrap_or(u32::MAX).clamp(1, 290);
    let config = watcher::Config {
        label_selector: scope.labels.clone(),
        field_selector: scope.fields.clone(),
        timeout: Some(seconds - fastrand::u32(0..=seconds / 5)),
        page_size: Some(PAGE_SIZE),
        ..watcher::Config::default()
    };
    let watch = Watch {
        events: watcher::watcher(api.clone(), config.clone()).boxed(),
        api,
        config,
        listed_at: None,
        backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
        pause: None,
    };
    stream::unfold(watch, |mut watch| async move { Some((watch.next().await, watch)) }).boxed()
}

/// Watches one cluster-scoped object.
pub fn watch_one<K, T>(client: Client, name: &str) -> BoxStream<'static, One<T>>
where
    K: Resource<DynamicType = ()> + 'static,
    T: DeserializeOwned + Clone + Send + 'static,
{
    let mut seen = false;
    watch::<K, T>(client, &Scope::named(name))
        .filter_map(move |change| {
            let was_seen = std::mem::replace(&mut seen, matches!(change, Change::Applied(_)));
            std::future::ready(match change {
                Change::Applied(object) => Some(object.content.map_or_else(One::Unreadable, One::Present)),
                Change::Listed if was_seen => None,
                Change::Deleted(_) | Change::Listed => Some(One::Absent),
                Change::Lost(why) => Some(One::Lost(why)),
                Change::Listing => None,
            })
        })
        .boxed()
}

/// The state of one watched object.
#[derive(Clone, Debug)]
pub enum One<T> {
    Present(T),
    Unreadable(Unreadable),
    /// The API server said that it does not exist.
    Absent,
    /// Nothing is known until the next item. The cause is logged already.
    Lost(String),
}

struct Watch<K, T> {
    api: Api<Item<K, T>>,
    config: watcher::Config,
    events: BoxStream<'static, watcher::Result<Event<Item<K, T>>>>,
    listed_at: Option<Instant>,
    backoff: Backoff,
    pause: Option<Duration>,
}

impl<K, T> Watch<K, T>
where
    K: Resource<DynamicType = ()> + 'static,
    T: DeserializeOwned + Clone + Send + 'static,
{
    async fn next(&mut self) -> Change<T> {
        if let Some(pause) = self.pause.take() {
            tokio::time::sleep(pause).await;
        }
        // kube notices a silent watch, but not a silent list.
        let event = match self.listed_at {
            Some(_) => self.events.next().await,
            None => match tokio::time::timeout(REQUEST_TIMEOUT, self.events.next()).await {
                Ok(event) => event,
                Err(_) => return self.start_over(RequestError::TimedOut(REQUEST_TIMEOUT).to_string()),
            },
        };
        match event {
            Some(Ok(Event::Init)) => Change::Listing,
            Some(Ok(Event::InitApply(item) | Event::Apply(item))) => Change::Applied(item.object),
            Some(Ok(Event::Delete(item))) => Change::Deleted(item.object),
            Some(Ok(Event::InitDone)) => {
                self.listed_at = Some(Instant::now());
                Change::Listed
            }
            Some(Err(error)) => self.start_over(cause(&error)),
            None => self.start_over("the watch ended".to_owned()),
        }
    }

    /// Every failure leads to a new list: kube would resume for ever from a version that the server refuses
    /// outright, and only a finished list shows that contact is back.
    fn start_over(&mut self, why: String) -> Change<T> {
        if self.listed_at.take().is_some_and(|at| at.elapsed() > STABLE_AFTER) {
            self.backoff.reset();
        }
        let pause = self.backoff.pause();
        tracing::warn!(kind = %K::kind(&()), cause = why, retry_in = format_args!("{pause:.1?}"), "watch lost");
        self.pause = Some(pause);
        self.events = watcher::watcher(self.api.clone(), self.config.clone()).boxed();
        Change::Lost(why)
    }
}

fn cause(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => describe(error),
        WatchError(status) => format!("{} (HTTP {})", status.message, status.code),
        NoResourceVersion => error.to_string(),
    }
}

/// Lets kube's watcher carry any `T` under `K`'s address.
struct Item<K, T> {
    metadata: ObjectMeta,
    object: Object<T>,
    kind: PhantomData<fn() -> K>,
}

impl<'de, K, T: DeserializeOwned> Deserialize<'de> for Item<K, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let resource_version = json["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        let metadata = ObjectMeta { resource_version, ..ObjectMeta::default() };
        Ok(Self { metadata, object: Object::read(json), kind: PhantomData })
    }
}

impl<K, T: Clone> Clone for Item<K, T> {
    fn clone(&self) -> Self {
        Self { metadata: self.metadata.clone(), object: self.object.clone(), kind: PhantomData }
    }
}

impl<K, T> fmt::Debug for Item<K, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.object.name)
    }
}

impl<K: Resource<DynamicType = ()>, T> Resource for Item<K, T> {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
