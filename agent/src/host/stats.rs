//! What sandboxes use, by the container runtime, and what Kata's shims say of themselves.

use std::io;
use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, stream};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::cri::Client;
use super::trust;

const AT_ONCE: usize = 8;
/// Of one sandbox's own metrics.
const PAGE_LIMIT: u64 = 1 << 20;

#[derive(Message)]
struct PodSandboxStatsRequest {
    #[prost(string, tag = 1)]
    id: String,
}

#[derive(Message)]
struct PodSandboxStatsResponse {
    #[prost(message, optional, tag = 1)]
    stats: Option<PodSandboxStats>,
}

#[derive(Message)]
struct PodSandboxStats {
    #[prost(message, optional, tag = 2)]
    linux: Option<PodUsage>,
}

/// Of the pod's whole cgroup, so with the sandbox's own kernel or hypervisor.
#[derive(Message)]
pub struct PodUsage {
    #[prost(message, optional, tag = 1)]
    cpu: Option<Reading>,
    #[prost(message, optional, tag = 2)]
    memory: Option<Reading>,
    #[prost(message, repeated, tag = 5)]
    containers: Vec<ContainerStats>,
}

#[derive(Message)]
struct ContainerStats {
    #[prost(message, optional, tag = 1)]
    attributes: Option<ContainerAttributes>,
    #[prost(message, optional, tag = 2)]
    cpu: Option<Reading>,
    #[prost(message, optional, tag = 3)]
    memory: Option<Reading>,
}

#[derive(Message)]
struct ContainerAttributes {
    #[prost(message, optional, tag = 2)]
    metadata: Option<ContainerMetadata>,
}

#[derive(Message)]
struct ContainerMetadata {
    #[prost(string, tag = 1)]
    name: String,
}

/// `CpuUsage` has its nanoseconds where `MemoryUsage` has its working set.
#[derive(Clone, Copy, Message)]
struct Reading {
    #[prost(message, optional, tag = 2)]
    amount: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cpu: Option<Duration>,
    pub memory_bytes: Option<u64>,
}

impl Usage {
    fn new(cpu: Option<Reading>, memory: Option<Reading>) -> Self {
        Self {
            cpu: cpu.and_then(|it| it.amount).map(Duration::from_nanos),
            memory_bytes: memory.and_then(|it| it.amount),
        }
    }
}

impl PodUsage {
    pub fn whole(&self) -> Usage {
        Usage::new(self.cpu, self.memory)
    }

    pub fn containers(&self) -> impl Iterator<Item = (&str, Usage)> {
        self.containers
            .iter()
            .filter_map(|it| Some((&*it.attributes.as_ref()?.metadata.as_ref()?.name, Usage::new(it.cpu, it.memory))))
    }
}

/// The answers that come within `limit`, each with its question's index. One sandbox that hangs hides no other.
pub(super) async fn within<T>(
    limit: Duration,
    asks: impl Iterator<Item = impl Future<Output = Option<T>>>,
) -> Vec<(usize, T)> {
    let numbered = asks
        .enumerate()
        .map(|(index, ask)| async move { Some((index, tokio::time::timeout(limit / 2, ask).await.ok()??)) });
    let answers = stream::iter(numbered).buffer_unordered(AT_ONCE).filter_map(std::future::ready);
    answers.take_until(tokio::time::sleep(limit)).collect().await
}

/// Sandbox by sandbox, since a list would have the runtime measure every ordinary pod too.
pub(super) async fn usage(socket: &Path, ids: &[&str], limit: Duration) -> Vec<(usize, PodUsage)> {
    let Ok(client) = Client::connect(socket).await else { return Vec::new() };
    let ask = |id: &&str| {
        let (mut client, question) = (client.clone(), PodSandboxStatsRequest { id: (*id).to_owned() });
        async move {
            let answer: PodSandboxStatsResponse =
                client.call("/runtime.v1.RuntimeService/PodSandboxStats", question).await.ok()?;
            answer.stats?.linux
        }
    };
    within(limit, ids.iter().map(ask)).await
}

pub(super) async fn get_metrics(socket: &Path) -> io::Result<String> {
    let (mut stream, mut answer) = (trust::connect(socket).await?, String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\nHost: shim\r\n\r\n").await?;
    stream.take(PAGE_LIMIT).read_to_string(&mut answer).await?;
    let page = answer.split_once("\r\n\r\n").filter(|(head, _)| head.split(' ').nth(1) == Some("200"));
    page.map(|(_, body)| body.to_owned()).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
