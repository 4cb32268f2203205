//! Asks the container runtime over gRPC. Only the fields that are used are declared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::ready;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request};

use super::{Cri, CriError, Sandbox, trust};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The kubelet's own limit for these calls.
const MESSAGE_LIMIT: usize = 16 << 20;

#[derive(Clone, Message)]
struct Empty {}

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
    #[prost(message, optional, tag = 2)]
    metadata: Option<PodSandboxMetadata>,
    /// 0 is ready.
    #[prost(int32, tag = 3)]
    state: i32,
    #[prost(string, tag = 7)]
    runtime_handler: String,
}

#[derive(Message)]
struct PodSandboxMetadata {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 3)]
    namespace: String,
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

struct Client(Grpc<Channel>);

impl Client {
    async fn connect(socket: &Path) -> Result<Self, CriError> {
        let stream = trust::connect(socket).await.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => CriError::NoAnswer(error.to_string()),
            _ => CriError::NoAnswer("its socket accepts no connection".to_owned()),
        })?;
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| ready(stream.take().ok_or(io::Error::other("the connection is closed"))));
        let endpoint = Endpoint::from_static("http://localhost").connect_timeout(TIMEOUT).timeout(TIMEOUT);
        let channel = endpoint.connect_with_connector(once).await.map_err(|it| CriError::NoAnswer(it.to_string()))?;
        Ok(Self(Grpc::new(channel).max_decoding_message_size(MESSAGE_LIMIT)))
    }

    async fn call<Q, A>(&mut self, method: &'static str, question: Q) -> Result<A, CriError>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.0.ready().await.map_err(|error| CriError::NoAnswer(error.to_string()))?;
        let path = PathAndQuery::from_static(method);
        match self.0.unary(Request::new(question), path, tonic_prost::ProstCodec::default()).await {
            Ok(answer) => Ok(answer.into_inner()),
            Err(status) if status.code() == Code::Unimplemented => Err(CriError::NotServed),
            Err(status) => Err(CriError::NoAnswer(status.message().to_owned())),
        }
    }
}

pub(super) async fn ask(socket: &Path) -> Result<Cri, CriError> {
    // A runtime makes its socket anew at each start.
    let run = socket.metadata().map(|it| format!("{}:{}.{}", it.ino(), it.mtime(), it.mtime_nsec()));
    let run = run.map_err(|_| CriError::NoAnswer("its socket is missing".to_owned()))?;
    let mut client = Client::connect(socket).await?;
    let version: VersionResponse = client.call("/runtime.v1.RuntimeService/Version", Empty {}).await?;
    let status: StatusResponse =
        client.call("/runtime.v1.RuntimeService/Status", StatusRequest { verbose: true }).await?;
    if !status.status.iter().flat_map(|it| &it.conditions).any(|it| it.kind == "RuntimeReady" && it.status) {
        return Err(CriError::NoAnswer("it does not report RuntimeReady".to_owned()));
    }
    let list: ListPodSandboxResponse = client.call("/runtime.v1.RuntimeService/ListPodSandbox", Empty {}).await?;
    let sandboxes = list.items.into_iter().filter(|item| item.state == 0).map(|item| {
        let metadata = item.metadata.unwrap_or_default();
        Sandbox { pod: format!("{}/{}", metadata.namespace, metadata.name), handler: item.runtime_handler }
    });
    Ok(Cri {
        name: version.runtime_name,
        version: version.runtime_version,
        run,
        handlers: handlers(&status),
        sandboxes: sandboxes.collect(),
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
