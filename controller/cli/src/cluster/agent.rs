//! The agents' pods and their logs.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, ResourceExt};
use sandbar_api::keys::AGENT_SELECTOR;

use super::client::{Among, Cluster};

/// During an upgrade there may be two. The one that stays is preferred.
pub async fn pod_on(cluster: &Cluster, namespace: &str, node: &str) -> Result<Option<Pod>> {
    let fields = &format!("spec.nodeName={node}");
    let pods = cluster.list::<Pod>(Among { namespace: Some(namespace), labels: AGENT_SELECTOR, fields }).await?;
    Ok(pods.into_iter().max_by_key(|pod| (pod.metadata.deletion_timestamp.is_none(), pod.creation_timestamp())))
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
