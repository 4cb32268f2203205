//! The agents' pods: their logs, and the read-only subcommands that can be run in them.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, LogParams};
use kube::{Api, ResourceExt};
use sandbar_api::keys::AGENT_SELECTOR;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::client::{Among, Cluster};

const ANSWER_LIMIT: u64 = 64 << 20;

/// During an upgrade there may be two. The one that stays is preferred.
pub async fn pod_on(cluster: &Cluster, namespace: &str, node: &str) -> Result<Option<Pod>> {
    let fields = &format!("spec.nodeName={node}");
    let pods = cluster.list::<Pod>(Among { namespace: Some(namespace), labels: AGENT_SELECTOR, fields }).await?;
    Ok(pods.into_iter().max_by_key(|pod| (pod.metadata.deletion_timestamp.is_none(), pod.creation_timestamp())))
}

pub async fn require_pod_on(cluster: &Cluster, node: &str) -> Result<Pod> {
    let namespace = cluster.namespace().await;
    pod_on(cluster, &namespace, node).await?.with_context(|| {
        format!(
            "node {node} has no agent pod in the namespace {namespace}; \
             `kubectl -n {namespace} describe daemonset sandbar-agent` shows where agents may run"
        )
    })
}

/// Lines of the container runtime and the shims, masked.
#[derive(Deserialize)]
pub struct Journal {
    pub lines: Vec<String>,
    /// For `--after`.
    pub cursor: Option<String>,
}

pub async fn journal(cluster: &Cluster, pod: &Pod, flags: &[String]) -> Result<Journal> {
    ask(cluster, pod, &[&["journal".to_owned()], flags].concat()).await
}

/// What `sandbar-agent ARGUMENTS` prints as JSON in an agent's pod.
pub async fn ask<T: DeserializeOwned>(cluster: &Cluster, pod: &Pod, arguments: &[impl AsRef<str>]) -> Result<T> {
    let (api, name) = (Api::<Pod>::namespaced(cluster.client(), &pod.namespace().unwrap_or_default()), pod.name_any());
    let command: Vec<_> = ["/sandbar-agent"].into_iter().chain(arguments.iter().map(AsRef::as_ref)).collect();
    let what = format!("run `{}` in {name}", command[..2].join(" "));
    let run = async {
        let mut process = api.exec(&name, command, &AttachParams::default().container("agent")).await?;
        let read = futures::try_join!(read_all(process.stdout()), read_all(process.stderr()));
        read.map_err(kube::Error::ReadEvents)
    };
    let (printed, complaint) =
        cluster.call(&what, run).await.context("this takes a running agent, and the permission for pods/exec")?;
    match serde_json::from_str(&printed) {
        Ok(answer) => Ok(answer),
        Err(_) => bail!("cannot {what}: {}", complaint.lines().next().unwrap_or("it gave no answer")),
    }
}

async fn read_all(stream: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take(ANSWER_LIMIT).read_to_end(&mut bytes).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The last lines of a pod's log, whatever bytes they hold.
pub async fn tail(cluster: &Cluster, pod: &Pod, lines: u32, previous: bool) -> Result<String> {
    let (api, name) = (Api::<Pod>::namespaced(cluster.client(), &pod.namespace().unwrap_or_default()), pod.name_any());
    let parameters = LogParams { tail_lines: Some(lines.into()), previous, ..parameters_for(pod) };
    let read = async {
        let mut bytes = Vec::new();
        let log = api.log_stream(&name, &parameters).await?;
        futures::io::copy_buf(log, &mut bytes).await.map_err(kube::Error::ReadEvents)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(cluster.call(&format!("read the log of {name}"), read).await?)
}

/// Names sandbar's container, as something may have injected others.
pub fn parameters_for(pod: &Pod) -> LogParams {
    LogParams { container: pod.labels().get("app.kubernetes.io/component").cloned(), ..LogParams::default() }
}
