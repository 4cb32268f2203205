//! Sandboxed pods and their releases. Agents name the pods that began on an older version; the others have the node's.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sandbar_api::{NO_VERSION, PodName};
use sandbar_rules::installed_handlers;
use serde::Serialize;

use super::client::{Among, Cluster};
use super::fleet::Fleet;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    pub namespace: String,
    pub pod: String,
    pub node: String,
    /// Nothing once its RuntimeClass is gone.
    pub handler: Option<String>,
    pub config_version: Option<String>,
    pub release: Option<String>,
    /// Whether it differs from what the node's pool asks for. Nothing if its agent cannot tell.
    pub outdated: Option<bool>,
    /// The install method hides the version, so the agent went by when the sandbox started.
    pub by_start_time: bool,
    pub created: Option<Timestamp>,
    pub owner: Option<String>,
}

/// Whether it names a RuntimeClass, and is none of sandbar's probes.
pub fn is_sandboxed(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.runtime_class_name.is_some())
        && pod.labels().get("app.kubernetes.io/name").is_none_or(|name| name != "sandbar")
}

impl Fleet {
    pub async fn sandboxes(&self, cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Sandbox>> {
        let fields = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!=";
        let pods = cluster.list::<Pod>(Among { namespace, fields, ..Among::default() }).await?;
        Ok(pods.iter().filter_map(|pod| self.sandbox(pod)).collect())
    }

    /// Nothing for a pod on none of sandbar's handlers.
    pub fn sandbox(&self, pod: &Pod) -> Option<Sandbox> {
        let spec = pod.spec.as_ref().filter(|_| is_sandboxed(pod))?;
        let (node, class) = (spec.node_name.as_ref()?, spec.runtime_class_name.as_ref()?);
        let (name, report) = (PodName::new(pod.namespace()?, pod.name_any()), self.report(node)?);
        let older = report.status.as_ref().and_then(|status| status.outdated_sandboxes.as_ref());
        let listed = older.and_then(|older| older.versions.iter().find(|version| version.pods.contains(&name)));
        let probed_with =
            || report.spec.runtime_classes.iter().find(|(_, it)| *it == class).map(|(handler, _)| handler);
        let handler = self.classes.as_ref().and_then(|all| Some(&all.get(class)?.handler)).or_else(probed_with);
        let ours = installed_handlers(report);
        if listed.is_none() && (ours.is_empty() || handler.is_some_and(|handler| !ours.contains(handler))) {
            return None;
        }
        let all_are_named =
            older.is_some_and(|it| usize::try_from(it.count) == Ok(it.versions.iter().map(|it| it.pods.len()).sum()));
        let current = self.current_version(node);
        let version =
            listed.map(|it| it.config_version.as_str()).or(current.filter(|it| all_are_named && *it != NO_VERSION));
        let pool = report.spec.pool.as_ref().and_then(|pool| self.pools.get(pool)?.status.as_ref());
        let wanted = pool.and_then(|status| status.config_version.as_deref()).or(current);
        Some(Sandbox {
            namespace: name.namespace,
            pod: name.name,
            node: node.clone(),
            handler: handler.cloned(),
            config_version: version.map(str::to_owned),
            release: listed.and_then(|it| it.release.clone()).or_else(|| self.release(node, version?)),
            outdated: version.map(|version| listed.is_some() || Some(version) != wanted),
            by_start_time: listed.is_some_and(|it| it.by_start_time),
            created: pod.creation_timestamp().map(|time| time.0),
            owner: owner(pod),
        })
    }
}

/// What `kubectl rollout restart` would take.
fn owner(pod: &Pod) -> Option<String> {
    let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    let hash = pod.labels().get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
    Some(match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => format!("deployment/{deployment}"),
        None => format!("{}/{}", owner.kind.to_lowercase(), owner.name),
    })
}
