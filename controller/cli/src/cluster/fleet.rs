//! The cluster as `status`, `why`, `plan` and `gather` see it.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use sandbar_api::keys::AGENT_SELECTOR;
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool};

use super::client::{Among, Cluster, Failure, Kind};

/// Objects by name.
pub type Named<K> = BTreeMap<String, K>;

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub pools: Named<SandboxPool>,
    pub extensions: Named<SandboxExtension>,
    pub nodes: Named<Node>,
    pub reports: Named<SandboxNode>,
    /// Nothing for a user who may not list pods.
    pub agents: Option<Named<Pod>>,
}

impl Fleet {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let agents = async {
            match cluster.list(Among { labels: AGENT_SELECTOR, ..Among::default() }).await {
                Err(error) if Failure::code(&error) == Some(403) => Ok(None),
                pods => pods.map(|pods| Some(named(pods))),
            }
        };
        let pools = named(cluster.all().await?);
        let (extensions, nodes, reports, agents) =
            Box::pin(futures::future::try_join4(cluster.all(), cluster.all(), cluster.all(), agents)).await?;
        Ok(Self { pools, extensions: named(extensions), nodes: named(nodes), reports: named(reports), agents })
    }

    /// The pool that a node belongs to or is leaving, if that pool exists.
    pub fn present_pool(&self, node: &Node) -> Option<&SandboxPool> {
        self.pools.get(self.report(node)?.spec.pool.as_ref()?)
    }

    /// A node stays with its pool while that selects it. Otherwise the oldest pool wins.
    pub fn rightful_pool(&self, node: &Node) -> Option<&SandboxPool> {
        let oldest = || self.pools.values().filter(|pool| selects(pool, node)).min_by_key(|it| it.creation_timestamp());
        self.present_pool(node).filter(|pool| selects(pool, node)).or_else(oldest)
    }

    /// Never that of an earlier Node of the same name.
    pub fn report(&self, node: &Node) -> Option<&SandboxNode> {
        self.reports.get(&node.name_any()).filter(|report| Some(&report.spec.node_uid) == node.metadata.uid.as_ref())
    }
}

/// A pool that is being deleted selects nothing.
pub fn selects(pool: &SandboxPool, node: &Node) -> bool {
    pool.metadata.deletion_timestamp.is_none()
        && Selector::try_from(pool.spec.node_selector.clone()).is_ok_and(|selector| selector.matches(node.labels()))
}

pub fn named<K: Kind>(objects: impl IntoIterator<Item = K>) -> Named<K> {
    objects.into_iter().map(|object| (object.name_any(), object)).collect()
}
