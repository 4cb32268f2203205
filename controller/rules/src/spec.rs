//! A SandboxNode's spec, with its large parts shared, and what it should be short of a grant.

use std::collections::BTreeMap;
use std::sync::Arc;

use sandbar_api::{
    Desired, DisruptionPolicy, Grant, NodeMetadata, SandboxNodeSpec, Target, VerificationPolicy, short_hash,
};
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::intern::{Few, Many, Name};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSpec {
    pub node_uid: String,
    pub pool: Option<Name>,
    pub desired: Option<(Arc<Target>, Grant)>,
    pub next: Option<Arc<Target>>,
    pub template: Arc<NodeTemplate>,
    pub classes: Arc<BTreeMap<String, String>>,
    pub retry: Option<String>,
    pub verify: Option<String>,
    pub withdraw: bool,
    pub evict_outdated: bool,
}

/// What a node copies from its pool as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeTemplate {
    pub metadata: NodeMetadata,
    pub startup_taints: Vec<String>,
    pub disruption: DisruptionPolicy,
    pub verification: VerificationPolicy,
}

/// The parts that specs share.
#[derive(Default)]
pub(crate) struct SpecParts {
    pools: Many<str>,
    targets: Few<Target>,
    templates: Few<NodeTemplate>,
    classes: Few<BTreeMap<String, String>>,
}

impl NodeSpec {
    pub(crate) fn new(spec: SandboxNodeSpec, parts: &mut SpecParts) -> Self {
        let template = NodeTemplate {
            metadata: spec.node_metadata,
            startup_taints: spec.startup_taints,
            disruption: spec.disruption,
            verification: spec.verification,
        };
        Self {
            node_uid: spec.node_uid,
            pool: spec.pool.map(|pool| parts.pools.intern(pool)),
            desired: spec.desired.map(|Desired { state, config_version, extensions, grant }| {
                (parts.targets.intern(Target { state, config_version, extensions }), grant)
            }),
            next: spec.next.map(|next| parts.targets.intern(next)),
            template: parts.templates.intern(template),
            classes: parts.classes.intern(spec.runtime_classes),
            retry: spec.retry,
            verify: spec.verify,
            withdraw: spec.withdraw,
            evict_outdated: spec.evict_outdated,
        }
    }

    pub fn to_json(&self) -> Value {
        json!(SandboxNodeSpec {
            node_uid: self.node_uid.clone(),
            pool: self.pool.as_deref().map(str::to_owned),
            desired: self.desired.as_ref().map(|(target, grant)| Desired::new((**target).clone(), grant.clone())),
            next: self.next.as_deref().cloned(),
            node_metadata: self.template.metadata.clone(),
            startup_taints: self.template.startup_taints.clone(),
            disruption: self.template.disruption.clone(),
            runtime_classes: (*self.classes).clone(),
            retry: self.retry.clone(),
            verify: self.verify.clone(),
            withdraw: self.withdraw,
            evict_outdated: self.evict_outdated,
            verification: self.template.verification.clone(),
        })
    }

    pub fn grant(&self) -> Option<&Grant> {
        self.desired.as_ref().map(|(_, grant)| grant)
    }

    pub fn desired_target(&self) -> Option<&Arc<Target>> {
        self.desired.as_ref().map(|(target, _)| target)
    }

    /// What a grant would be for.
    pub fn goal(&self) -> Option<&Arc<Target>> {
        self.next.as_ref().or(self.desired_target())
    }

    /// Its pool, and the version that it is headed for.
    pub(crate) fn aim(&self) -> (Option<&Name>, Option<&String>) {
        (self.pool.as_ref(), self.goal().map(|goal| &goal.config_version))
    }

    /// Queues the node for `wanted`. With none, it keeps what it has.
    pub fn aim_at(&mut self, wanted: Option<&Arc<Target>>) {
        self.next = wanted.cloned();
        if let (Some((desired, _)), Some(wanted)) = (&mut self.desired, wanted)
            && desired.config_version == wanted.config_version
        {
            // Addresses and names are outside the hash, and need no grant.
            *desired = Arc::clone(wanted);
            self.next = None;
        }
    }

    /// A class that has gone keeps its place, so that deleting and creating it again rewrites no node.
    pub(crate) fn name_classes(&mut self, installed: &[String], catalog: &Catalog) {
        let wanted = self.desired_target().into_iter().chain(&self.next).flat_map(|target| target.handlers());
        // After a rollback the host has handlers that the spec has not.
        let classes = wanted.map(|handler| &handler.name).chain(installed).filter_map(|handler| {
            Some((handler.clone(), catalog.guarded.get(handler).or(self.classes.get(handler))?.clone()))
        });
        self.classes = Arc::new(classes.collect());
    }

    /// The same node in no pool.
    pub fn released(&self) -> Self {
        Self { node_uid: self.node_uid.clone(), desired: self.desired.clone(), ..Self::default() }
    }

    /// Whether a retry annotation has a value that the grant has not seen, or the checks that it failed have changed.
    /// Removing an annotation is no retry.
    pub(crate) fn is_retried(&self, failed_a_check: bool) -> bool {
        let Some(grant) = self.grant() else { return false };
        let [[pool, node, checks], [seen_pool, seen_node, seen_checks]] = [&self.retry, &grant.retry].map(|token| {
            let mut parts = token.as_deref().unwrap_or_default().split('/');
            [(); 3].map(|()| parts.next().unwrap_or_default())
        });
        !["", seen_pool].contains(&pool) || !["", seen_node].contains(&node) || failed_a_check && checks != seen_checks
    }
}

/// What a spec holds for a retry or verify annotation. Hashed, since that may be far longer than a spec allows.
pub fn annotation_token(of_pool: Option<&str>, of_node: Option<&str>) -> Option<String> {
    let part = |value: Option<&str>| value.map(|value| short_hash(value, 10)).unwrap_or_default();
    of_pool.or(of_node).map(|_| format!("{}/{}", part(of_pool), part(of_node)))
}

/// As `POOL/NODE`, or `POOL/NODE/CHECKS` where there are checks.
pub fn retry_token(of_pool: Option<&str>, of_node: Option<&str>, checks: Option<&str>) -> Option<String> {
    let token = annotation_token(of_pool, of_node);
    checks.map(|checks| format!("{}/{checks}", token.as_deref().unwrap_or("/"))).or(token)
}
