//! One pass: observe, decide, tell the cluster, take one step.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Reason, Target};

use super::metrics::Metrics;
use super::publish::{Publisher, Untold};
use crate::act::{Executor, Jobs, Spawn, World};
use crate::cluster::Cluster;
use crate::decide::{self, Context, Memory, Moment, Plan, Requeue};
use crate::host::{Host, Root, Store, System};
use crate::model::layout::{STATE_DIR, STATE_FILE};
use crate::model::{
    Action, Error, Event, Job, Layout, Observed, Origin, Output, PodOutcome, PodView, Result, Sandbox, Settings, View,
    later,
};
use crate::observe::{self, Background, RuntimeFinder};

/// What waits only to be told would spin for as long as the API server is away.
const UNTOLD_PAUSE: Duration = Duration::from_millis(500);

pub struct Agent {
    pub(super) root: Root,
    pub(super) world: World,
    pub(super) store: Store,
    metrics: Metrics,
    publisher: Publisher,
    finder: RuntimeFinder,
    memory: Memory,
    jobs: Jobs,
    watched: BTreeSet<PathBuf>,
    /// The ids of the running sandboxes that the log has named.
    logged: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Again,
    Requeue(Requeue),
}

impl Agent {
    /// The guard has no cluster.
    pub fn new(
        root: Root,
        system: Arc<dyn System>,
        cluster: Option<Arc<dyn Cluster>>,
        settings: Settings,
        spawn: Spawn,
    ) -> Self {
        Self {
            store: Store::new(root.clone()),
            root,
            world: World { system, cluster, settings: Arc::new(settings) },
            metrics: Metrics::default(),
            publisher: Publisher::default(),
            finder: RuntimeFinder::default(),
            memory: Memory::default(),
            jobs: Jobs::new(spawn),
            watched: BTreeSet::new(),
            logged: BTreeSet::new(),
        }
    }

    pub(super) fn with_metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// The host's files whose change calls for another pass.
    pub(super) fn watched(&self) -> &BTreeSet<PathBuf> {
        &self.watched
    }

    /// Someone has touched a watched file, perhaps one that a pass does not compare.
    pub fn audit_soon(&mut self) {
        self.memory.audits.retain(|_, (_, damage)| damage.is_some());
    }

    /// Asks the container runtime alone, and says whether its answer calls for a pass.
    pub fn poll(&mut self) -> bool {
        let began = self.world.system.now();
        let Some(changed) = self.finder.has_changed(&*self.world.system, &self.world.settings) else {
            self.memory.outage.go_on(began, false);
            return true;
        };
        changed
    }

    pub(super) fn stop(&mut self) {
        self.jobs.stop();
    }

    pub fn pass(&mut self) -> Pass {
        let World { system, cluster, settings } = self.world.clone();
        let view = cluster.as_ref().and_then(|cluster| cluster.view());
        let spec = view.as_ref().and_then(View::spec);
        self.root.make_private(Path::new(STATE_DIR));
        let (root, facts, unreadable) = (self.root.clone(), system.facts(), self.store.refresh().err());
        let layout = Layout::of(self.store.state(), &settings);
        let host = Host { root: &root, system: &*system, layout: &layout, facts: &facts };
        if let Some(error) = unreadable {
            return self.pass_without_state(host, view.as_ref(), &error);
        }
        self.memory.started.get_or_insert(system.now());
        // What a rollback could not save is tried again. It goes on from memory either way.
        let _ = self.store.flush();
        spec.inspect(|spec| self.memory.follow(spec, system.now()));
        for (action, began, result) in self.jobs.collect() {
            match result {
                Some(result) => self.account(&action, result, began),
                None => {
                    tracing::info!(step = action.step.name(), version = action.subject.version(), "step broken off");
                }
            }
        }
        (self.memory.running, self.memory.transfers) = (self.jobs.running(), self.jobs.transfers());

        self.metrics.show_proof(self.store.state(), spec);
        let observed = Arc::new(self.observe(host, view.as_ref()));
        self.metrics.inventory.take_in(&observed);
        self.log_new_sandboxes(&observed);
        let plan = decide::decide(&self.context(&observed, view.as_ref()));
        self.jobs.cancel_all_but(&plan.jobs);

        // Nothing is worth saying before the container runtime is back.
        let is_rescuing = self.store.state().is_rolling_back() && observed.cri().is_none();
        let told = match &plan.action {
            Some(_) if plan.is_silent || is_rescuing => Err(Untold::default()),
            _ => self.publish(&observed, view.as_ref(), &plan),
        };
        let may_go = |action: &&Action| told.is_ok() || !action.needs_api();
        if let Some(action) = plan.action.as_ref().filter(may_go) {
            let (began, grant) = (system.now(), self.store.state().change.as_ref().map(|change| change.grant.clone()));
            let result = self.check_progress(action).and_then(|()| {
                let (cluster, store, observed) = (cluster.as_deref(), &mut self.store, &*observed);
                Executor { host, settings: &settings, cluster, store, observed, grant }.take(action)
            });
            self.account(action, result.map(|()| Output::Nothing), began);
            return Pass::Again;
        }
        for action in plan.jobs.iter().filter(may_go) {
            if let Err(error) = self.check_progress(action) {
                self.account(action, Err(error), system.now());
                return Pass::Again;
            }
            self.jobs.start(action, host, self.world.clone(), &observed, plan.pod_delay);
        }
        if plan.jobs.is_empty() {
            self.memory.rest();
        }
        self.watched = observe::watched(host, &observed);
        let earliest = later(system.now(), if told.is_ok() { Duration::ZERO } else { UNTOLD_PAUSE });
        let at = plan.requeue.at.map(|at| at.max(earliest)).into_iter().chain(told.err().and_then(|it| it.retry_at));
        let refused = self.publisher.retry_at().filter(|_| told.is_ok());
        Pass::Requeue(Requeue { at: at.chain(refused).min(), ..plan.requeue })
    }

    /// Changes nothing on the host, but leaves no broken node open.
    fn pass_without_state(&mut self, host: Host, view: Option<&View>, error: &Error) -> Pass {
        self.jobs.cancel_all_but(&[]);
        self.watched = [STATE_FILE.into()].into();
        let (spec, mut told) = (view.and_then(View::spec), Ok(()));
        let adopted = observe::served_target(host, spec).map(|target| Event::Adopted(target, host.layout.dir.clone()));
        if let Some(store) =
            adopted.and_then(|event| Store::provisional(self.root.clone(), event)).filter(|_| spec.is_some())
        {
            let observed =
                observe::observe(host, &self.world.settings, &mut self.finder, &store, spec, &<_>::default());
            let edit = decide::node_without_state(&Context { state: store.state(), ..self.context(&observed, view) });
            told = self.publisher.node(&self.world, view, &edit).map(drop);
            self.watched = observe::watched(host, &observed);
        }
        let told = told.and_then(|()| self.publisher.unreadable(&self.world, view, error, &self.metrics));
        Pass::Requeue(Requeue::at(told.err().and_then(|it| it.retry_at)))
    }

    fn observe(&mut self, host: Host, view: Option<&View>) -> Observed {
        let staging = self
            .memory
            .running
            .iter()
            .filter_map(|it| if let Some(Job::Stage(it)) = it.job() { Some(it) } else { None });
        let damaged = self.memory.audits.iter().filter_map(|(dir, (_, damage))| Some((dir, damage.as_ref()?)));
        let is_probing =
            self.memory.running.iter().any(|it| matches!(it.job(), Some(Job::Probe(probe)) if probe.may_share_kernel));
        let background = Background { staging: staging.collect(), damaged: damaged.collect(), is_probing };
        let (settings, spec) = (&self.world.settings, view.and_then(View::spec));
        let mut observed = observe::observe(host, settings, &mut self.finder, &self.store, spec, &background);
        match (observed.cri(), &observed.runtime.runtime) {
            (Some(_), _) => self.memory.outage.end(),
            (None, runtime) => {
                let is_stopped = runtime.as_ref().is_none_or(|runtime| host.system.is_stopped(&runtime.unit));
                self.memory.outage.go_on(host.system.now(), is_stopped);
            }
        }
        if self.context(&observed, view).needs_pods() {
            observed.pods = self.world.cluster.as_ref().map(|cluster| self.pods(&**cluster, view));
            observed.is_only_node = self.context(&observed, view).needs_node_count()
                && self.world.cluster.as_ref().is_some_and(|cluster| cluster.is_only_node() == Ok(true));
        }
        observed
    }

    /// So that a log store can answer what ran where.
    fn log_new_sandboxes(&mut self, observed: &Observed) {
        for Sandbox { id, pod, uid, created, handler } in observed.sandboxes() {
            let Some(origin) = observed.origins.get(id).filter(|_| !self.logged.contains(id)) else { continue };
            let release = origin.target().map_or_else(|| Origin::UNKNOWN.to_owned(), Target::describe);
            tracing::info!(%pod, uid, handler, release, started = %created, "sandbox found");
        }
        if observed.cri().is_some() && !self.logged.iter().eq(observed.origins.keys()) {
            self.logged = observed.origins.keys().cloned().collect();
        }
    }

    fn pods(&self, cluster: &dyn Cluster, view: Option<&View>) -> Result<Vec<PodView>> {
        let unknown = |why| Error::new(Reason::NodeBusy, format!("cannot list the node's pods: {why}"));
        view.filter(|view| view.connected).ok_or_else(|| unknown("the API server does not answer".to_owned()))?;
        let mut pods = cluster.pods().map_err(|error| unknown(error.to_string()))?;
        pods.retain(|pod| pod.name.namespace != self.world.settings.probe_namespace);
        Ok(pods)
    }

    fn context<'a>(&'a self, observed: &'a Observed, view: Option<&'a View>) -> Context<'a> {
        let (now, guard_timeout) =
            (self.world.system.now(), self.world.settings.start_timeout(observed.runtime.runtime.as_ref()));
        Context { now, state: self.store.state(), observed, memory: &self.memory, view, guard_timeout }
    }

    /// The Node comes first, so that no status promises a label that is not there.
    fn publish(&mut self, observed: &Observed, view: Option<&View>, plan: &Plan) -> Result<(), Untold> {
        if let Some(Err(error)) = view.map(|view| &view.sandbox_node.spec) {
            // Saying that the spec cannot be read is no leave to go on.
            return self.publisher.unreadable(&self.world, view, error, &self.metrics).and(Err(Untold::default()));
        }
        let refusal = self.publisher.node(&self.world, view, &plan.node)?;
        if refusal.is_none() && self.memory.node_edited(&plan.node, self.world.system.now()) {
            tracing::warn!(removed = ?plan.node.removed, "repaired the Node");
            self.metrics.repairs.inc();
        }
        let is_news = std::mem::replace(&mut self.memory.node_refusal, refusal.clone()) != refusal;
        let again = is_news.then(|| decide::decide(&self.context(observed, view)).status);
        self.publisher.status(&self.world, view, again.as_ref().unwrap_or(&plan.status), &self.metrics, refusal)
    }

    fn check_progress(&self, action: &Action) -> Result<()> {
        let message = || format!("step {} keeps being undone ({})", action.step.name(), action.cause);
        if self.memory.is_flapping(action) { Err(Error::new(Reason::DriftFight, message())) } else { Ok(()) }
    }

    fn account(&mut self, action: &Action, output: Result<Output>, began: Timestamp) {
        let (system, state) = (&self.world.system, self.store.state());
        let (now, step, version) = (system.now(), action.step.name(), action.subject.version());
        let took = now.duration_since(began).unsigned_abs();
        let is_old_news = self.memory.is_old_news(action, output.as_ref().err());
        let could_fail_change = state.change.is_some() && !matches!(output, Ok(Output::Nothing));
        if let Ok(Output::Pod(PodOutcome::Sandboxed(_), _)) = output {
            self.metrics.count_probe(action, took);
        }
        let is_shutting_down = could_fail_change && system.is_shutting_down();
        let moment = Moment { now, took, chance: fastrand::f64(), is_shutting_down };
        let (result, event) = decide::conclude(&mut self.memory, state, action, output, moment);

        self.metrics.count(action, &result, took);
        let release = action.subject.target.release();
        let duration = format_args!("{took:.1?}");
        match &result {
            Ok(()) if is_old_news => tracing::debug!(step, version, cause = action.cause, duration, "step done"),
            Ok(()) => tracing::info!(step, version, release, cause = action.cause, duration, "step done"),
            Err(error @ Error { message: cause, log_tail: journal, .. }) => match error.reason.as_str() {
                reason if is_old_news => tracing::debug!(step, version, reason, cause, duration, "step failed again"),
                reason if error.is_transient() => {
                    tracing::info!(step, version, reason, cause, duration, "step must wait");
                }
                reason => tracing::warn!(step, version, release, reason, cause, duration, journal, "step failed"),
            },
        }
        if let Some(Err(error)) = event.map(|event| self.store.commit(event)) {
            tracing::warn!(step, version, cause = error.message, "cannot record how the step ended");
        }
    }
}
