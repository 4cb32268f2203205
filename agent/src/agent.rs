//! One pass: observe, decide, tell the cluster, take one step.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::SandboxNodeStatus;
use sandbar_api::reasons::node as reason;

use crate::cluster::{ApiError, Cluster, NodeView, View};
use crate::decide::{self, Action, Decision, Exposure, Memory, Outage, Purpose, Situation, Step};
use crate::host::{Host, Root, System};
use crate::layout::{Layout, STATE_FILE};
use crate::metrics::Metrics;
use crate::observe::{RuntimeFinder, Seen, observe};
use crate::problem::{Problem, Result};
use crate::publish::{self, Pacer};
use crate::report;
use crate::settings::Settings;
use crate::steps::Workbench;
use crate::store::Store;

/// The reason of a download that was broken off on purpose.
const CANCELLED: &str = "Cancelled";
const UNTOLD_PAUSE: Duration = Duration::from_millis(500);

pub struct Agent {
    pub(crate) root: Root,
    pub(crate) system: Box<dyn System>,
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    cluster: Box<dyn Cluster>,
    metrics: Metrics,
    finder: RuntimeFinder,
    memory: Memory,
    pacer: Pacer,
    watched: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Again,
    /// There is nothing to do until something changes, or until this time.
    Rest(Option<Timestamp>),
}

impl Agent {
    pub fn new(
        root: Root,
        system: Box<dyn System>,
        cluster: Box<dyn Cluster>,
        settings: Settings,
        metrics: Metrics,
    ) -> Self {
        Self {
            root,
            system,
            settings,
            cluster,
            metrics,
            store: Store::default(),
            finder: RuntimeFinder::default(),
            memory: Memory::default(),
            pacer: Pacer::default(),
            watched: BTreeSet::new(),
        }
    }

    /// The host's files whose change calls for another pass.
    pub fn watched(&self) -> &BTreeSet<PathBuf> {
        &self.watched
    }

    pub fn pass(&mut self) -> Pass {
        let view = self.cluster.view();
        if let Err(problem) = self.store.refresh(&self.root) {
            self.watched = [STATE_FILE.into()].into();
            return Pass::Rest(
                self.publish(view.as_ref(), |agent, view| agent.report_helpless(view, &problem)).err().flatten(),
            );
        }
        // What a rollback could not save is tried again. It goes on from memory either way.
        let _ = self.store.flush(&self.root);
        let spec = view.as_ref().and_then(|view| view.orders.spec.as_ref().ok());
        spec.inspect(|spec| self.memory.follow(spec));

        let facts = self.system.facts();
        let layout = Layout::new(self.store.record().install_dir.as_ref().unwrap_or(&self.settings.install_dir));
        let host = Host { root: &self.root, system: &*self.system, layout: &layout, facts: &facts };
        let seen = observe(host, &self.settings, &mut self.finder, &self.store, spec);
        match (&seen.runtime.runtime, seen.cri()) {
            (Some(runtime), None) => self.memory.outage.go_on(host.system.now(), host.system.is_stopped(&runtime.unit)),
            (None, None) => self.memory.outage.go_on(host.system.now(), true),
            (_, Some(_)) => self.memory.outage = Outage::default(),
        }
        let (decision, exposure) = self.with_situation(view.as_ref(), &seen, decide::decide);

        // Nothing is worth saying before the container runtime is back.
        let rescuing = self.store.record().is_rolling_back() && seen.cri().is_none();
        let told = match &decision.action {
            Some(action) if action.step.is_silent() || rescuing => Err(None),
            // Saying that the spec cannot be read is no leave to go on.
            _ => self
                .publish(view.as_ref(), |agent, view| agent.report(view, &seen, &decision, &exposure))
                .and_then(|()| spec.map(drop).ok_or(None)),
        };
        let host = Host { root: &self.root, system: &*self.system, layout: &layout, facts: &facts };
        let Some(action) = decision.action.as_ref().filter(|action| told.is_ok() || !action.needs_api()) else {
            self.memory.rest();
            self.watched = seen.watched(host);
            // What waits only to be told would spin for as long as the API server is away.
            let earliest = decide::later(host.system.now(), if told.is_ok() { Duration::ZERO } else { UNTOLD_PAUSE });
            return Pass::Rest(decision.wake.map(|at| at.max(earliest)).into_iter().chain(told.err().flatten()).min());
        };

        let (began, generation) = (host.system.now(), view.as_ref().map_or(0, |view| view.orders.generation));
        let (settings, cluster, store) = (&self.settings, &*self.cluster, &mut self.store);
        let result = if self.memory.is_futile(action) {
            let message = format!("step {} keeps being undone ({})", action.step.name(), action.cause);
            Err(Problem::new(reason::DRIFT_FIGHT, message))
        } else {
            Workbench { host, settings, cluster, store, seen: &seen, spec, generation }.take(action)
        };
        // Much fails on a node that is going down, and none of it is the change's fault.
        let result = result.map_err(|problem| {
            let excused =
                !problem.is_passing() && self.store.record().change.is_some() && self.system.is_shutting_down();
            if excused {
                Problem::new(reason::NODE_BUSY, "systemd is shutting down, or does not answer")
            } else {
                problem
            }
        });
        self.account(action, result, began);
        Pass::Again
    }

    fn with_situation<T>(&self, view: Option<&View>, seen: &Seen, work: impl FnOnce(&Situation) -> T) -> T {
        let (no_node, no_status) = (NodeView::default(), SandboxNodeStatus::default());
        work(&Situation {
            now: self.system.now(),
            record: self.store.record(),
            seen,
            memory: &self.memory,
            spec: view.and_then(|view| view.orders.spec.as_ref().ok()),
            node: view.map_or(&no_node, |view| &view.node),
            reported: view.map_or(&no_status, |view| &view.orders.status),
            guard_timeout: self.settings.guard_timeout,
        })
    }

    /// An error is the time to try again, if there is one.
    fn publish(
        &mut self,
        view: Option<&View>,
        write: impl FnOnce(&mut Self, &View) -> Result<(), ApiError>,
    ) -> Result<(), Option<Timestamp>> {
        let view = view.filter(|view| view.connected).ok_or(None)?;
        self.pacer.holds(self.system.now()).map_or(Ok(()), |until| Err(Some(until)))?;
        write(self, view).map_err(|error| Some(self.pacer.failed(&error, self.system.now())))?;
        self.pacer = Pacer::default();
        Ok(())
    }

    fn report(&mut self, view: &View, seen: &Seen, decision: &Decision, exposure: &Exposure) -> Result<(), ApiError> {
        let spec = match &view.orders.spec {
            Ok(spec) => spec,
            Err(problem) => return self.report_helpless(view, problem),
        };
        let (cluster, now) = (&*self.cluster, self.system.now());
        let node = publish::edit_node((cluster, &self.metrics), (view, spec), exposure, &mut self.memory, now)?;
        let status = self.with_situation(Some(view), seen, |situation| {
            report::status(situation, decision, exposure, &node, view.orders.generation)
        });
        self.metrics.show(&status);
        publish::write_status(cluster, &view.orders, &status)?;
        let refusal = node.trouble.filter(|problem| problem.is(reason::NODE_UPDATE_FAILED));
        refusal.map_or(Ok(()), |problem| Err(ApiError::Refused(problem.message)))
    }

    fn report_helpless(&self, view: &View, problem: &Problem) -> Result<(), ApiError> {
        let status = report::helpless(&view.orders.status, problem, view.orders.generation, self.system.now());
        self.metrics.show(&status);
        publish::write_status(&*self.cluster, &view.orders, &status)
    }

    fn account(&mut self, action: &Action, result: Result<()>, began: Timestamp) {
        let (now, step, version) = (self.system.now(), action.step.name(), action.subject.version());
        let took = now.duration_since(began).unsigned_abs();
        let duration = format_args!("{took:.1?}");
        self.metrics.step(step, result.as_ref().err().is_none_or(Problem::is_passing), took);
        match result {
            Ok(()) => {
                // Each try of a failing download is tidied away, which would push its error out of the log's tail.
                if matches!(action.step, Step::Tidy) && self.memory.has_failed_to_stage() {
                    tracing::debug!(step, version, cause = action.cause, duration, "step done");
                } else {
                    tracing::info!(step, version, cause = action.cause, duration, "step done");
                }
                self.succeeded(action);
            }
            Err(problem) if problem.is(CANCELLED) => tracing::info!(step, version, duration, "step broken off"),
            Err(problem) => {
                let Problem { reason, message: cause, log_tail: journal } = &problem;
                if self.memory.setback(action).is_some_and(|setback| setback.problem.message == *cause) {
                    tracing::debug!(step, version, reason, cause, duration, "step failed again");
                } else if problem.is_passing() {
                    tracing::info!(step, version, reason, cause, duration, "step must wait");
                } else {
                    tracing::warn!(step, version, reason, cause, duration, journal, "step failed");
                }
                self.failed(action, problem, now);
            }
        }
    }

    fn succeeded(&mut self, action: &Action) {
        self.memory.succeeded(action);
        match action.step {
            Step::Reboot => self.memory.reboot_requested = true,
            Step::RestartRuntime => drop(self.metrics.runtime_restarts.inc()),
            Step::Note("EndRollback", _) => {
                self.metrics.rollbacks.inc();
                self.memory.forget_steps();
            }
            Step::Note("BeginRepair", _) => drop(self.metrics.repairs.inc()),
            _ => {}
        }
        if action.purpose == Purpose::Repair {
            let files_changed = !matches!(action.step, Step::EditConfig | Step::LoadModules);
            let noted = self.store.update(&self.root, |record| {
                record.installed(|installed| {
                    installed.mended.get_or_insert_default().insert(action.key());
                    installed.verified_on.take_if(|_| files_changed);
                });
            });
            noted.unwrap_or_else(|problem| tracing::warn!(cause = problem.message, "cannot record a repair"));
        }
    }

    fn failed(&mut self, action: &Action, problem: Problem, now: Timestamp) {
        let changing = self.store.record().change.is_some();
        let ends_change = !problem.is_passing()
            && match action.step {
                // A milestone that cannot be saved.
                Step::Note(..) => changing && !self.store.record().is_rolling_back(),
                _ => action.purpose == Purpose::Change,
            };
        if ends_change && self.store.update(&self.root, |it| it.fail(action.step.name(), &problem, now)).is_ok() {
            self.memory.forget_steps();
        } else {
            self.memory.failed(action, problem, now, changing);
        }
    }
}
