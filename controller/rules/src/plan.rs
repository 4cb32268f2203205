//! What a pool asks of its nodes. When it changes, every node is looked at again.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use sandbar_api::keys::{POOL_FINALIZER, RETRY_ANNOTATION};
use sandbar_api::{Rollout, SandboxPoolSpec, Target};

use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::history::History;
use crate::spec::NodeTemplate;

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub created: Option<Time>,
    pub deleting: bool,
    pub has_finalizer: bool,
    pub selector: LabelSelector,
    pub rollout: Rollout,
    pub retry: Option<String>,
    pub template: Arc<NodeTemplate>,
    /// Known as soon as the extensions exist and are valid, whether or not they can be used.
    pub target: Option<Arc<Target>>,
    /// Why `ExtensionsReady` is False.
    pub obstacle: Option<Cause>,
    /// What a new node behind a startup taint gets at once.
    pub for_new_nodes: Option<Arc<Target>>,
}

impl Plan {
    pub fn new(metadata: &ObjectMeta, spec: &SandboxPoolSpec, history: &History, catalog: &Catalog) -> Self {
        let annotation = |key| metadata.annotations.as_ref()?.get(key).cloned();
        let mut plan = Self {
            created: metadata.creation_timestamp.clone(),
            deleting: metadata.deletion_timestamp.is_some(),
            has_finalizer: metadata.finalizers.iter().flatten().any(|it| it == POOL_FINALIZER),
            selector: spec.node_selector.clone(),
            rollout: spec.rollout.clone(),
            retry: annotation(RETRY_ANNOTATION),
            template: Arc::new(NodeTemplate {
                metadata: spec.node_metadata.clone(),
                startup_taints: spec.startup_taints.clone(),
                disruption: spec.disruption.clone(),
            }),
            target: catalog.target(&spec.extensions).map(Arc::new),
            obstacle: catalog.check(&spec.extensions).err(),
            for_new_nodes: None,
        };
        if !spec.startup_taints.is_empty() {
            plan.for_new_nodes = plan.trusted(history).cloned();
        }
        plan
    }

    fn trusted<'a>(&'a self, history: &'a History) -> Option<&'a Arc<Target>> {
        let fallback = history.last_verified.as_ref();
        let Some(current) = self.usable_target() else { return fallback };
        if !current.is_enabled() || fallback.is_some_and(|it| it.config_version == current.config_version) {
            Some(current)
        } else if self.rollout.paused {
            fallback
        } else if history.failed.as_ref() == Some(&current.config_version) {
            fallback.or(Some(current))
        } else {
            Some(current)
        }
    }

    pub fn usable_target(&self) -> Option<&Arc<Target>> {
        self.target.as_ref().filter(|_| self.obstacle.is_none())
    }

    pub fn version(&self) -> Option<&str> {
        self.target.as_ref().map(|target| target.config_version.as_str())
    }

    pub fn is_paused(&self) -> bool {
        self.rollout.paused && !self.deleting
    }

    /// How many slots a pool of this many nodes has.
    pub fn budget(&self, nodes: i32) -> i32 {
        let slots = match &self.rollout.max_unavailable {
            IntOrString::Int(count) => *count,
            IntOrString::String(text) => {
                let percent = text.strip_suffix('%').and_then(|number| number.parse().ok()).unwrap_or(0);
                nodes.saturating_mul(percent) / 100
            }
        };
        slots.max(1)
    }
}
