//! Gets every node clean while there are still agents to do it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::api::{DeleteParams, ListParams, ObjectMeta};
use kube::{Api, Client, Resource, ResourceExt};
use sandbar_api::{PodName, SandboxPool};
use sandbar_service::request;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::blockers::{self, Fleet, Sandbox};

const POLL: Duration = Duration::from_secs(1);
const PAGE: u32 = 500;

pub async fn disable_nodes(client: &Client, timeout: Duration, probe_namespace: &str) -> Result<()> {
    let deadline = Instant::now() + timeout;
    let (sandboxes, budgets) = (sandboxes(client, probe_namespace).await?, list(client, "", Some).await?);
    let obstacles = fleet(client).await?.obstacles(&sandboxes, &budgets);
    if !obstacles.is_empty() {
        bail!(
            "nothing was changed. Settle these and uninstall again, or keep sandbar with `helm rollback RELEASE \
             REVISION`, at the present revision: {}",
            blockers::list(&obstacles)
        );
    }

    // Progress is logged at debug level only: Helm prints a failed hook's whole log as one line.
    let mut reported = Vec::new();
    loop {
        // Restarting k3s or rebooting a control plane node takes the API server away for a while.
        let remaining = advance(client).await.unwrap_or_else(|error| vec![format!("{error:#}")]);
        if remaining.is_empty() {
            tracing::info!("every node is clean");
            return Ok(());
        }
        if Instant::now() >= deadline {
            bail!(
                "the nodes are not clean after {timeout:?}. sandbar goes on disabling them, so uninstall again when \
                 these are settled: {}",
                blockers::list(&remaining)
            );
        }
        if remaining != reported {
            tracing::debug!(count = remaining.len(), first = remaining.first(), "waiting");
            reported = remaining;
        }
        sleep(POLL).await;
    }
}

/// Deletes what pools there are, and says what is left.
async fn advance(client: &Client) -> Result<Vec<String>> {
    let pools: Vec<SandboxPool> = list(client, "", Some).await?;
    // Pools are few, and their finalizers do the waiting. The whole fleet is read only once they are gone.
    if pools.is_empty() {
        return Ok(fleet(client).await?.leftovers());
    }
    let api = Api::<SandboxPool>::all(client.clone());
    for name in pools.iter().filter(|pool| pool.metadata.deletion_timestamp.is_none()).map(ResourceExt::name_any) {
        tracing::debug!(pool = name, "deleting");
        match request(api.delete(&name, &DeleteParams::background())).await {
            Err(error) if !error.is_not_found() => bail!("cannot delete pool {name}: {error}"),
            _ => {}
        }
    }
    Ok(blockers::of_pools(&pools))
}

async fn fleet(client: &Client) -> Result<Fleet> {
    let nodes = list(client, "", |node: Node| {
        Some((node.name_any(), ObjectMeta { managed_fields: None, labels: None, ..node.metadata }))
    });
    Ok(Fleet {
        pools: list(client, "", Some).await?,
        sandbox_nodes: list(client, "", Some).await?,
        nodes: nodes.await?.into_iter().collect(),
    })
}

async fn sandboxes(client: &Client, probe_namespace: &str) -> Result<Vec<Sandbox>> {
    let classes = list(client, "", |class: RuntimeClass| Some((class.name_any(), class.handler))).await?;
    let handlers: BTreeMap<_, _> = classes.into_iter().collect();
    let live = format!("status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!={probe_namespace}");
    list(client, &live, |pod: Pod| {
        let (name, labels) = (PodName::new(pod.namespace()?, pod.name_any()), pod.labels().clone());
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let is_ready = conditions.any(|it| it.type_ == "Ready" && it.status == "True");
        // One that is ending already is worth waiting for.
        let spec = pod.spec.filter(|_| pod.metadata.deletion_timestamp.is_none())?;
        let handler = handlers.get(&spec.runtime_class_name?)?.clone();
        Some(Sandbox { pod: name, node: spec.node_name?, handler, labels, is_ready })
    })
    .await
}

/// Page by page, holding only what `keep` returns: a cluster's pods may not fit in memory.
async fn list<K, T>(client: &Client, fields: &str, mut keep: impl FnMut(K) -> Option<T>) -> Result<Vec<T>>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let api = Api::<K>::all(client.clone());
    let mut parameters = ListParams::default().fields(fields).limit(PAGE);
    let mut kept = Vec::new();
    loop {
        let page = match request(api.list(&parameters)).await {
            // Someone has deleted the CRD already.
            Err(error) if error.is_not_found() => return Ok(kept),
            page => page.with_context(|| format!("cannot list {}", K::plural(&())))?,
        };
        kept.extend(page.items.into_iter().filter_map(&mut keep));
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(kept);
        }
    }
}
