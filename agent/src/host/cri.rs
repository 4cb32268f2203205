//! Asks the container runtime over gRPC. Only the fields that are used are declared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::ready;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use prost::Message;
use sandbar_api::PodName;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};

use super::{CriError, trust};
use crate::model::{CriStatus, Sandbox};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The kubelet's own limit for these calls.
const MESSAGE_LIMIT: usize = 16 << 20;

#[derive(Clone, Message)]
pub(super) struct Empty {}

#[derive(Message)]
struct VersionResponse {
    #[prost(string, tag = 2)]
    runtime_name: String,
    #[prost(string, tag = 3)]
    runtime_version: String,
}

#[derive(Message)]
struct StatusRequest {
    #[prost(bool, tag = 1)]
    verbose: bool,
}

#[derive(Message)]
struct StatusResponse {
    #[prost(message, optional, tag = 1)]
    status: Option<RuntimeStatus>,
    #[prost(map = "string, string", tag = 2)]
    info: HashMap<String, String>,
    #[prost(message, repeated, tag = 3)]
    runtime_handlers: Vec<RuntimeHandler>,
}

#[derive(Message)]
struct RuntimeStatus {
    #[prost(message, repeated, tag = 1)]
    conditions: Vec<RuntimeCondition>,
}

#[derive(Message)]
struct RuntimeCondition {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(bool, tag = 2)]
    status: bool,
}

#[derive(Message)]
struct RuntimeHandler {
    #[prost(string, tag = 1)]
    name: String,
}

#[derive(Message)]
struct ListPodSandboxResponse {
    #[prost(message, repeated, tag = 1)]
    items: Vec<PodSandbox>,
}

#[derive(Message)]
struct PodSandbox {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(message, optional, tag = 2)]
    metadata: Option<PodSandboxMetadata>,
    /// 0 is ready.
    #[prost(int32, tag = 3)]
    state: i32,
    #[prost(int64, tag = 4)]
    created_at: i64,
    #[prost(string, tag = 7)]
    runtime_handler: String,
}

#[derive(Message)]
struct PodSandboxMetadata {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    uid: String,
    #[prost(string, tag = 3)]
    namespace: String,
}

/// Also for removing a sandbox.
#[derive(Message)]
struct PodSandboxStatusRequest {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(bool, tag = 2)]
    verbose: bool,
}

#[derive(Message)]
struct PodSandboxStatusResponse {
    #[prost(map = "string, string", tag = 2)]
    info: HashMap<String, String>,
}

#[derive(Message)]
struct PluginsResponse {
    #[prost(message, repeated, tag = 1)]
    plugins: Vec<Plugin>,
}

#[derive(Message)]
struct Plugin {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(string, tag = 2)]
    id: String,
    #[prost(message, optional, tag = 7)]
    init_error: Option<Empty>,
}

/// containerd 1.x lists its handlers only in the config that a verbose `Status` carries.
#[derive(Deserialize)]
struct VerboseConfig {
    containerd: Runtimes,
}

#[derive(Deserialize)]
struct Runtimes {
    #[expect(clippy::zero_sized_map_values, reason = "a JSON object, of which only the keys matter")]
    runtimes: BTreeMap<String, IgnoredAny>,
}

/// The handlers of CRI-O's sandboxes, by id. Each takes a call of its own to learn, and never changes.
#[derive(Default)]
pub(super) struct KnownHandlers(Mutex<HashMap<String, String>>);

impl KnownHandlers {
    fn replace(&self, handlers: HashMap<String, String>) -> HashMap<String, String> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), handlers)
    }
}

impl From<Status> for CriError {
    fn from(status: Status) -> Self {
        if status.code() == Code::Unimplemented { Self::NotServed } else { Self::NoAnswer(status.message().to_owned()) }
    }
}

#[derive(Clone)]
pub(super) struct Client(Grpc<Channel>);

impl Client {
    pub async fn connect(socket: &Path) -> Result<Self, CriError> {
        Self::with_timeout(socket, TIMEOUT).await
    }

    pub async fn with_timeout(socket: &Path, timeout: Duration) -> Result<Self, CriError> {
        let stream = trust::connect(socket).await.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => CriError::NoAnswer(error.to_string()),
            _ => CriError::NoAnswer("its socket accepts no connection".to_owned()),
        })?;
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| ready(stream.take().ok_or(io::Error::other("the connection is closed"))));
        let endpoint = Endpoint::from_static("http://localhost").connect_timeout(TIMEOUT).timeout(timeout);
        let channel = endpoint.connect_with_connector(once).await.map_err(|it| CriError::NoAnswer(it.to_string()))?;
        Ok(Self(Grpc::new(channel).max_decoding_message_size(MESSAGE_LIMIT)))
    }

    pub async fn call<Q, A>(&mut self, method: &'static str, question: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.0.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let path = PathAndQuery::from_static(method);
        Ok(self.0.unary(Request::new(question), path, tonic_prost::ProstCodec::default()).await?.into_inner())
    }

    async fn sandboxes(&mut self) -> Result<Vec<Sandbox>, Status> {
        let list: ListPodSandboxResponse = self.call("/runtime.v1.RuntimeService/ListPodSandbox", Empty {}).await?;
        let sandboxes = list.items.into_iter().filter(|item| item.state == 0).map(|item| {
            let PodSandboxMetadata { name, uid, namespace } = item.metadata.unwrap_or_default();
            let created = Timestamp::from_nanosecond(item.created_at.into()).unwrap_or_default();
            Sandbox { id: item.id, pod: PodName { namespace, name }, uid, created, handler: item.runtime_handler }
        });
        Ok(sandboxes.collect())
    }

    /// CRI-O leaves `runtime_handler` empty, and names the handler only in a sandbox's verbose status.
    async fn add_crio_handlers(&mut self, sandboxes: &mut [Sandbox], known: &KnownHandlers) -> Result<(), Status> {
        let mut handlers = known.replace(HashMap::new());
        for sandbox in sandboxes.iter_mut().filter(|sandbox| sandbox.handler.is_empty()) {
            sandbox.handler = match handlers.remove(&sandbox.id) {
                Some(handler) => handler,
                None => self.crio_handler(&sandbox.id).await?,
            };
        }
        known.replace(sandboxes.iter().map(|it| (it.id.clone(), it.handler.clone())).collect());
        Ok(())
    }

    async fn crio_handler(&mut self, id: &str) -> Result<String, Status> {
        let question = PodSandboxStatusRequest { id: id.to_owned(), verbose: true };
        let status: PodSandboxStatusResponse =
            match self.call("/runtime.v1.RuntimeService/PodSandboxStatus", question).await {
                // It has ended since it was listed.
                Err(status) if status.code() == Code::NotFound => return Ok(String::new()),
                answer => answer?,
            };
        let info: serde_json::Value = status.info.get("info").and_then(|it| it.parse().ok()).unwrap_or_default();
        let handler = &info["runtimeSpec"]["annotations"]["io.kubernetes.cri-o.RuntimeHandler"];
        Ok(handler.as_str().unwrap_or_default().to_owned())
    }
}

pub(super) async fn ask(socket: &Path, known: &KnownHandlers) -> Result<CriStatus, CriError> {
    // A runtime makes its socket anew at each start.
    let made = socket.metadata().map_err(|_| CriError::NoAnswer("its socket is missing".to_owned()))?;
    let mut client = Client::connect(socket).await?;
    let version: VersionResponse = client.call("/runtime.v1.RuntimeService/Version", Empty {}).await?;
    let status: StatusResponse =
        client.call("/runtime.v1.RuntimeService/Status", StatusRequest { verbose: true }).await?;
    if !status.status.iter().flat_map(|it| &it.conditions).any(|it| it.kind == "RuntimeReady" && it.status) {
        return Err(CriError::NoAnswer("it does not report RuntimeReady".to_owned()));
    }
    let mut sandboxes = client.sandboxes().await?;
    if version.runtime_name == "cri-o" {
        client.add_crio_handlers(&mut sandboxes, known).await?;
    }
    Ok(CriStatus {
        name: version.runtime_name,
        version: version.runtime_version,
        invocation: format!("{}:{}.{}", made.ino(), made.mtime(), made.mtime_nsec()),
        started: made.modified().ok().and_then(|time| time.try_into().ok()),
        handlers: handlers(&status),
        sandboxes,
    })
}

fn handlers(status: &StatusResponse) -> Option<BTreeSet<String>> {
    if status.runtime_handlers.is_empty() {
        let config: VerboseConfig = serde_json::from_str(status.info.get("config")?).ok()?;
        return Some(config.containerd.runtimes.into_keys().collect());
    }
    Some(status.runtime_handlers.iter().map(|it| it.name.clone()).filter(|name| !name.is_empty()).collect())
}

pub(super) async fn snapshotters(socket: &Path) -> Result<BTreeSet<String>, CriError> {
    let method = "/containerd.services.introspection.v1.Introspection/Plugins";
    let answer: PluginsResponse = Client::connect(socket).await?.call(method, Empty {}).await?;
    let works = |plugin: &Plugin| plugin.kind == "io.containerd.snapshotter.v1" && plugin.init_error.is_none();
    Ok(answer.plugins.into_iter().filter(works).map(|plugin| plugin.id).collect())
}

pub(super) async fn remove_stopped(socket: &Path, handlers: &BTreeSet<String>) -> Result<(), CriError> {
    let mut client = Client::connect(socket).await?;
    let list: ListPodSandboxResponse = client.call("/runtime.v1.RuntimeService/ListPodSandbox", Empty {}).await?;
    let mut result = Ok(());
    for PodSandbox { id, runtime_handler, .. } in list.items.into_iter().filter(|item| item.state != 0) {
        if handlers.contains(&if runtime_handler.is_empty() {
            client.crio_handler(&id).await?
        } else {
            runtime_handler
        }) {
            // This stops it too. One that will not go is no reason to leave the others.
            let sandbox = PodSandboxStatusRequest { id, verbose: false };
            result = result
                .and(client.call("/runtime.v1.RuntimeService/RemovePodSandbox", sandbox).await.map(|Empty {}| ()));
        }
    }
    Ok(result?)
}
