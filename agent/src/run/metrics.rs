//! The agent's Prometheus metrics. Every label has a small, fixed set of values, but for the handlers' names.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use sandbar_api::{Handler, Phase, SandboxNodeSpec, SandboxNodeStatus, Verification};

use super::sandbox_metrics::Inventory;
use crate::model::{Action, ChangeEvent, Error, Event, Job, Probe, ProbeKind, Result, State, Step};

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub struct Metrics {
    steps: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    phase: Family<Labels<1>, Gauge>,
    handlers: Family<Labels<1>, Gauge>,
    proven_at: Family<Labels<1>, Gauge>,
    interval: Gauge,
    runtime_restarts: Counter,
    rollbacks: Counter,
    pub(super) repairs: Counter,
    probe_durations: Family<Labels<2>, Gauge<f64, AtomicU64>>,
    pub(super) inventory: Inventory,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            steps: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new([0.1, 0.5, 2.0, 10.0, 60.0, 300.0])),
            phase: Family::default(),
            handlers: Family::default(),
            proven_at: Family::default(),
            interval: Gauge::default(),
            runtime_restarts: Counter::default(),
            rollbacks: Counter::default(),
            repairs: Counter::default(),
            probe_durations: Family::default(),
            inventory: Inventory::default(),
        }
    }
}

impl Metrics {
    pub(super) fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("sandbar_agent");
        registry.register("steps", "Steps taken", self.steps.clone());
        registry.register("step_duration_seconds", "How long steps took", self.durations.clone());
        registry.register("phase", "1 for the node's phase", self.phase.clone());
        registry.register("handler_verified", "1 while the handler works", self.handlers.clone());
        registry.register(
            "probe_last_success_timestamp_seconds",
            "When the handler was last proven",
            self.proven_at.clone(),
        );
        registry.register("probe_interval_seconds", "How often it should be, or 0", self.interval.clone());
        registry.register("runtime_restarts", "Restarts of the container runtime", self.runtime_restarts.clone());
        registry.register(
            "probe_duration_seconds",
            "How long the last probe that passed took",
            self.probe_durations.clone(),
        );
        registry.register("rollbacks", "Changes that failed and were undone", self.rollbacks.clone());
        registry.register("repairs", "Drift that was repaired", self.repairs.clone());
        registry
    }

    pub(super) fn count(&self, action: &Action, result: &Result<()>, took: Duration) {
        match (&action.step, result) {
            (Step::RestartRuntime, Ok(())) => self.runtime_restarts.inc(),
            (Step::Commit(Event::Change(_, ChangeEvent::RolledBack)), Ok(())) => self.rollbacks.inc(),
            (Step::Commit(Event::RepairBegan(_)), Ok(())) => self.repairs.inc(),
            _ => 0,
        };
        let (step, result) =
            (action.step.name(), if result.as_ref().err().is_none_or(Error::is_transient) { "ok" } else { "error" });
        self.steps.get_or_create(&[("step", step.to_owned()), ("result", result.to_owned())]).inc();
        self.durations.get_or_create(&[("step", step.to_owned())]).observe(took.as_secs_f64());
    }

    pub(super) fn show_proof(&self, state: &State, spec: Option<&SandboxNodeSpec>) {
        let interval = spec.map(|spec| Duration::from(spec.verification.interval).as_secs());
        self.interval.set(interval.and_then(|it| it.try_into().ok()).unwrap_or_default());
        self.proven_at.clear();
        let Some(installed) = &state.last_good else { return };
        // Where no time is stored, the version's grant is the last that anything was known.
        let at = installed.proof.at.or(state.accepted_grant().map(|grant| grant.at.0)).unwrap_or_default();
        let is_due = |handler: &&Handler| {
            let has_run = installed.handlers.is_empty() || installed.handlers.iter().any(|it| it.name == handler.name);
            let runtime = installed.target.extension_of(&handler.name).map(|it| it.runtime);
            has_run
                && handler.verification() != Verification::Handler
                && runtime.is_some_and(|it| handler.is_verified_periodically(it))
        };
        for handler in installed.target.handlers().filter(is_due) {
            self.proven_at.get_or_create(&[("handler", handler.name.clone())]).set(at.as_second());
        }
    }

    /// For a probe pod that has run in a sandbox.
    pub(super) fn count_probe(&self, action: &Action, took: Duration) {
        let Some(Job::Probe(Probe { handler, kind: ProbeKind::Sandbox, .. })) = action.job() else { return };
        if let Some(extension) = action.subject.target.extension_of(handler) {
            let labels = [("handler", handler.clone()), ("release", extension.release())];
            self.probe_durations.get_or_create(&labels).set(took.as_secs_f64());
        }
    }

    pub(super) fn show(&self, status: &SandboxNodeStatus) {
        use Phase::{Disabled, Disabling, Enabled, Enabling, Failed, Ineligible};
        for phase in [Disabled, Enabling, Enabled, Disabling, Ineligible, Failed] {
            self.phase.get_or_create(&[("phase", phase.as_str().to_owned())]).set((status.phase == Some(phase)).into());
        }
        self.handlers.clear();
        for handler in &status.handlers {
            self.handlers.get_or_create(&[("handler", handler.name.clone())]).set(1);
        }
    }
}
