//! The controller's metrics. No series names a node.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::engine::{Core, Kind, Outcome, Write};

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Metrics {
    pool_nodes: Family<Labels, Gauge>,
    pool_condition: Family<Labels, Gauge>,
    outdated_sandboxes: Family<Labels, Gauge>,
    extension_ready: Family<Labels, Gauge>,
    leader: Gauge,
    grants: Family<Labels, Counter>,
    writes: Family<Labels, Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let (metrics, registry) = (Self::default(), registry.sub_registry_with_prefix("sandbar"));
        registry.register("pool_nodes", "A pool's nodes in each state", metrics.pool_nodes.clone());
        registry.register("pool_condition", "1 if a pool's condition is True", metrics.pool_condition.clone());
        registry.register(
            "pool_outdated_sandboxes",
            "Sandboxes that run an older version than their node serves",
            metrics.outdated_sandboxes.clone(),
        );
        registry.register("extension_ready", "1 if an extension is Ready", metrics.extension_ready.clone());
        registry.register("controller_leader", "1 on the replica that leads", metrics.leader.clone());
        registry.register("controller_grants", "Turns to change that nodes were given", metrics.grants.clone());
        registry.register("controller_api_writes", "Writes to the API server", metrics.writes.clone());
        // A counter that starts at 1 shows no increase.
        for kind in [Kind::Extension, Kind::Pool, Kind::SandboxNode] {
            for result in ["ok", "conflict", "error"] {
                metrics.count_writes(kind, result, 0);
            }
        }
        metrics
    }

    pub fn is_leading(&self) -> bool {
        self.leader.get() == 1
    }

    /// A replica that stands by watches nothing, so it says nothing about pools.
    pub fn set_leading(&self, is_leading: bool) {
        self.leader.set(is_leading.into());
        self.show(&Core::default());
    }

    pub fn show(&self, core: &Core) {
        for family in [&self.pool_nodes, &self.pool_condition, &self.outdated_sandboxes, &self.extension_ready] {
            family.clear();
        }
        for (pool, status) in core.pool_statuses() {
            let with = |key, value: &str| vec![("pool", pool.to_owned()), (key, value.to_owned())];
            for (state, count) in json!(status.nodes).as_object().into_iter().flatten() {
                self.pool_nodes.get_or_create(&with("state", state)).set(count.as_i64().unwrap_or(0));
            }
            for it in &status.conditions {
                self.pool_condition.get_or_create(&with("condition", &it.type_)).set((it.status == "True").into());
            }
            self.outdated_sandboxes
                .get_or_create(&vec![("pool", pool.to_owned())])
                .set(status.outdated_sandboxes.into());
            self.grants.get_or_create(&vec![("pool", pool.to_owned())]).inc_by(0);
        }
        for (extension, is_ready) in core.extension_readiness() {
            self.extension_ready.get_or_create(&vec![("extension", extension.to_owned())]).set(is_ready.into());
        }
    }

    pub fn count(&self, write: &Write, outcome: &Outcome) {
        let result = match outcome {
            Outcome::Stored => "ok",
            Outcome::Conflict => "conflict",
            Outcome::Refused(_) | Outcome::Unknown(_) => "error",
        };
        self.count_writes(write.kind, result, 1);
        if let (Some(pool), Outcome::Stored) = (&write.granted_by, outcome) {
            self.grants.get_or_create(&vec![("pool", pool.clone())]).inc();
        }
    }

    fn count_writes(&self, kind: Kind, result: &str, count: u64) {
        let labels = vec![("kind", kind.name().to_owned()), ("result", result.to_owned())];
        self.writes.get_or_create(&labels).inc_by(count);
    }
}
