//! The objects that say where nodes stand.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::ResourceExt;
use sandbar_api::keys::AGENT_SELECTOR;
use sandbar_api::{Desired, NO_VERSION, SandboxExtension, SandboxNode, SandboxNodeStatus, SandboxPool, Target};
use sandbar_rules::is_installed;

use super::client::{Among, Cluster, Kind, if_allowed};

/// Objects by name.
pub type Named<K> = BTreeMap<String, K>;

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub pools: Named<SandboxPool>,
    pub extensions: Named<SandboxExtension>,
    pub nodes: Named<Node>,
    pub reports: Named<SandboxNode>,
    /// Nothing for a user who may not list them.
    pub classes: Option<Named<RuntimeClass>>,
    /// Likewise.
    pub agents: Option<Named<Pod>>,
}

impl Fleet {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let pools = named(cluster.all().await?);
        let agents = cluster.list(Among { labels: AGENT_SELECTOR, ..Among::default() });
        let all = futures::future::join5(cluster.all(), cluster.all(), cluster.all(), cluster.all(), agents);
        let (extensions, nodes, reports, classes, agents) = Box::pin(all).await;
        let (classes, agents) = (if_allowed(classes)?.map(named), if_allowed(agents)?.map(named));
        Ok(Self {
            pools,
            extensions: named(extensions?),
            nodes: named(nodes?),
            reports: named(reports?),
            classes,
            agents,
        })
    }

    /// What the controller makes of these objects.
    pub fn classified(&self, now: Timestamp) -> sandbar_rules::Fleet {
        let objects = sandbar_rules::Objects {
            pools: self.pools.values().collect(),
            extensions: self.extensions.values().collect(),
            nodes: self.nodes.values().collect(),
            sandbox_nodes: self.reports.values().collect(),
            classes: self.classes.as_ref().map(|all| all.values().collect()),
            agents: self.agents.as_ref().map(|all| all.values().collect()),
        };
        sandbar_rules::Fleet::new(&objects, now)
    }

    /// Never that of an earlier Node of the same name.
    pub fn report(&self, node: &str) -> Option<&SandboxNode> {
        let uid = self.nodes.get(node)?.metadata.uid.as_ref()?;
        self.reports.get(node).filter(|report| report.spec.node_uid == *uid)
    }

    /// Nothing until the agent has reported.
    pub fn status(&self, node: &str) -> Option<&SandboxNodeStatus> {
        self.report(node)?.status.as_ref().filter(|status| status.phase.is_some())
    }

    pub fn current_version(&self, node: &str) -> Option<&str> {
        self.status(node)?.config_version.as_ref()?.current.as_deref()
    }

    /// What a version installs. After a rollback the node's own spec no longer describes what it has.
    pub fn target(&self, node: &str, version: &str) -> Option<Target> {
        let spec = self.report(node).map(|report| &report.spec);
        let desired = spec.and_then(|spec| spec.desired.as_ref()).filter(|it| it.config_version == version);
        let verified = self.pools.values().filter_map(|pool| pool.status.as_ref()?.last_verified.as_ref());
        let mut others = spec.and_then(|spec| spec.next.as_ref()).into_iter().chain(verified);
        (version == NO_VERSION)
            .then(Target::disabled)
            .or_else(|| desired.map(Desired::target))
            .or_else(|| others.find(|it| it.config_version == version).cloned())
    }

    /// Such as `gvisor 20260928.0`.
    pub fn release(&self, node: &str, version: &str) -> Option<String> {
        let mut history =
            self.pools.values().filter_map(|pool| pool.status.as_ref()).flat_map(|status| &status.history);
        let known = self.target(node, version).map(|target| target.release());
        known
            .or_else(|| Some(history.find(|it| it.config_version == version)?.release.clone()))
            .filter(|_| version != NO_VERSION)
    }

    /// The nodes that have sandbar's files and no pool.
    pub fn orphans(&self, now: Timestamp) -> Vec<&String> {
        let classified = self.classified(now);
        let is_orphan =
            |node: &&String| classified.pool_of(node).is_none() && self.report(node).is_some_and(is_installed);
        self.nodes.keys().filter(is_orphan).collect()
    }
}

pub fn named<K: Kind>(objects: impl IntoIterator<Item = K>) -> Named<K> {
    objects.into_iter().map(|object| (object.name_any(), object)).collect()
}
