//! What a pool asks of its nodes. When it changes, every node is looked at again.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use sandbar_api::keys::{POOL_FINALIZER, RETRY_ANNOTATION, VERIFY_ANNOTATION};
use sandbar_api::{Outcome, Reason, Rollout, SandboxPoolSpec, Target, short_hash};
use serde_json::json;

use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::history::History;
use crate::spec::NodeTemplate;

/// A SandboxNode holds two versions and a status, and etcd takes 1.5 MiB.
const SIZE_LIMIT_KIB: usize = 512;

#[derive(Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct Plan {
    pub created: Option<Time>,
    pub deleting: bool,
    pub has_finalizer: bool,
    pub selector: LabelSelector,
    /// With no canary or soak while the pool goes back to a proven version.
    pub rollout: Rollout,
    pub retry: Option<String>,
    pub verify: Option<String>,
    /// A hash of the checks, if there are any.
    pub(crate) checks: Option<String>,
    pub template: Arc<NodeTemplate>,
    /// Known as soon as the extensions exist and are valid, whether or not they can be used.
    pub target: Option<Arc<Target>>,
    /// Why `ExtensionsReady` is False.
    pub obstacle: Option<Cause>,
    /// What a new node behind a startup taint gets at once.
    pub for_new_nodes: Option<Arc<Target>>,
    pub(crate) last_verified: Option<Arc<Target>>,
    /// Canaries have proven `target`.
    is_proven: bool,
    /// Every node has had `target`.
    pub(crate) is_completed: bool,
}

impl Plan {
    pub fn new(metadata: &ObjectMeta, spec: &SandboxPoolSpec, history: &History, catalog: &Catalog) -> Self {
        let annotation = |key| metadata.annotations.as_ref()?.get(key).cloned();
        let checks = &spec.verification.checks;
        let mut plan = Self {
            created: metadata.creation_timestamp.clone(),
            deleting: metadata.deletion_timestamp.is_some(),
            has_finalizer: metadata.finalizers.iter().flatten().any(|it| it == POOL_FINALIZER),
            selector: spec.node_selector.clone(),
            rollout: spec.rollout.clone(),
            retry: annotation(RETRY_ANNOTATION),
            verify: annotation(VERIFY_ANNOTATION),
            checks: (!checks.is_empty()).then(|| short_hash(&json!(checks).to_string(), 10)),
            template: Arc::new(NodeTemplate {
                metadata: spec.node_metadata.clone(),
                startup_taints: spec.startup_taints.clone(),
                disruption: spec.disruption.clone(),
                verification: spec.verification.clone(),
            }),
            target: catalog.target(&spec.extensions).map(Arc::new),
            obstacle: catalog.check(&spec.extensions).err(),
            for_new_nodes: None,
            last_verified: history.last_verified.clone(),
            is_proven: false,
            is_completed: false,
        };
        plan.obstacle = plan.obstacle.take().or_else(|| plan.too_large());
        if let Some(target) = &plan.target {
            let (current, is_return) =
                (history.current(&target.config_version), history.is_return(&target.config_version));
            plan.is_proven = is_return || current.is_some_and(|it| it.proven);
            plan.is_completed = current.is_some_and(|it| it.outcome == Outcome::Completed);
            if is_return && !plan.is_completed {
                (plan.rollout.canary, plan.rollout.soak) = (0, Duration::ZERO.into());
            }
        }
        if !spec.startup_taints.is_empty() {
            plan.for_new_nodes = plan.trusted(history).cloned();
        }
        plan
    }

    /// A version that nodes have already is let be, whatever its size.
    fn too_large(&self) -> Option<Cause> {
        let target = self.target.as_deref().filter(|it| !self.is_last_verified(&it.config_version))?;
        let size =
            json!((target, &self.template.metadata, &self.template.verification)).to_string().len().div_ceil(1024);
        let message = format!(
            "the pool's extensions, nodeMetadata and checks take {size} KiB, and the limit is {SIZE_LIMIT_KIB} KiB; \
             move what handlers share into a baseConfig, or split the pool"
        );
        (size > SIZE_LIMIT_KIB).then(|| Cause::new(Reason::PoolTooLarge, message))
    }

    fn is_last_verified(&self, version: &str) -> bool {
        self.last_verified.as_ref().is_some_and(|it| it.config_version == version)
    }

    /// Whether a node may take this version on other nodes' proof.
    pub fn has_proven(&self, target: &Target) -> bool {
        let version = target.config_version.as_str();
        target.is_enabled()
            && if self.version() == Some(version) { self.is_proven } else { self.is_last_verified(version) }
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
