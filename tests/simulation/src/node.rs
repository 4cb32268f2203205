//! A machine with its agent, its guard, and what a kubelet and systemd would do for them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_agent::model::{Job, Settings};
use sandbar_agent::run::{Agent, Pass, guard};
use sandbar_api::keys;

use crate::cluster::SimulatedCluster;
use crate::faults::unless_killed;
use crate::{Fault, Kind, Machine, SimulatedSystem, Store, lock};

pub struct SimulatedNode {
    pub machine: Arc<Machine>,
    cluster: SimulatedCluster,
    agent: Option<Agent>,
    last: Pass,
    jobs: Arc<Mutex<Jobs>>,
    pub settings: Settings,
    /// How many the agent has made.
    pub passes: usize,
}

/// A job runs inline, unless it hangs.
#[derive(Default)]
struct Jobs {
    has_ended: bool,
    /// Downloads hang whose address ends in this.
    hanging: Option<&'static str>,
    held: Vec<Box<dyn FnOnce() + Send>>,
}

impl SimulatedNode {
    pub(crate) fn new(name: &str, machine: Machine, store: &Arc<Mutex<Store>>) -> Self {
        let (name, machine, store) = (name.to_owned(), Arc::new(machine), Arc::clone(store));
        let cluster = SimulatedCluster { name, store, machine: Arc::clone(&machine), cache: Arc::default() };
        Self {
            machine,
            cluster,
            agent: None,
            last: Pass::Again,
            jobs: Arc::default(),
            settings: Settings::default(),
            passes: 0,
        }
    }

    /// Brings the agent's watches up to date.
    pub fn catch_up(&mut self) {
        if self.cluster.catch_up() | self.agent.as_mut().is_some_and(Agent::poll) {
            self.wake();
        }
    }

    pub fn wake(&mut self) {
        self.last = Pass::Again;
    }

    /// `None` lets those that hang go on.
    pub fn hang_downloads(&mut self, of: Option<&'static str>) {
        lock(&self.jobs).hanging = of;
        for work in std::mem::take(&mut lock(&self.jobs).held) {
            work();
        }
        self.wake();
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        match self.last {
            Pass::Again => Some(Timestamp::MIN),
            Pass::Requeue(requeue) => requeue.at,
        }
    }

    /// One pass of the agent, or whatever else comes next on this machine.
    pub fn step(&mut self) {
        if self.machine.state().rebooting {
            self.agent = None;
            self.machine.boot(true);
        }
        self.pass();
    }

    /// The same, but a shutdown under way does not end yet.
    pub fn pass(&mut self) {
        // Only a container runtime that answers can start an agent.
        if self.agent.is_none() && self.machine.served().is_none() {
            return self.run_guard(Duration::ZERO);
        }
        let agent = self.agent.get_or_insert_with(|| {
            self.cluster.catch_up();
            let (system, cluster) = (Arc::new(SimulatedSystem::new(&self.machine)), Arc::new(self.cluster.clone()));
            let jobs = Arc::clone(&self.jobs);
            let spawn = move |job: &Job, work: Box<dyn FnOnce() + Send>| {
                let hangs = |end| matches!(job, Job::Stage(it) if it.sources[0].url.as_ref().is_some_and(|url| url.ends_with(end)));
                if lock(&jobs).hanging.is_some_and(hangs) {
                    return lock(&jobs).held.push(work);
                }
                work();
                lock(&jobs).has_ended = true;
            };
            Agent::new(self.machine.faulty_root(), system, Some(cluster), self.settings.clone(), Box::new(spawn))
        });
        self.passes += 1;
        match unless_killed(|| agent.pass()) {
            Ok(_) if std::mem::take(&mut lock(&self.jobs).has_ended) => self.wake(),
            Ok(pass) => self.last = pass,
            Err(fault) => self.kill(fault),
        }
        self.assert_safe();
    }

    pub fn kill(&mut self, fault: Fault) {
        self.assert_safe();
        (self.agent, self.last) = (None, Pass::Again);
        if fault == Fault::PowerCut {
            self.machine.boot(false);
        }
    }

    /// As a host does that writes this file anew at each boot.
    pub fn boot_with(&mut self, path: &str, content: &[u8]) {
        self.machine.write(path, content);
        self.machine.boot(true);
        (self.agent, self.last) = (None, Pass::Again);
    }

    /// Until the container runtime is up, and for at least `turn`.
    pub fn run_guard(&mut self, turn: Duration) {
        assert!(self.machine.guard_is_armed(), "{} is lost: no runtime, no agent and no guard", self.cluster.name);
        let system = Arc::new(SimulatedSystem::for_guard(&self.machine, turn));
        let mut guard =
            Agent::new(self.machine.root.clone(), system, None, Settings::default(), Box::new(|_, work| work()));
        if let Ok(ended) = unless_killed(|| guard::watch(&mut guard)) {
            assert_eq!(ended, Ok(()));
            assert!(self.machine.served().is_some(), "the guard of {} left its runtime down", self.cluster.name);
        }
    }

    /// What must hold at every cut.
    fn assert_safe(&self) {
        let (machine, name) = (&self.machine, &self.cluster.name);
        assert!(machine.guard_is_armed() || machine.load_config().is_some(), "{name} would not survive a restart");
        assert!(!self.is_open() || machine.served().is_none() || machine.can_run("runsc"), "{name} is open and broken");
        machine.assert_pods_are_safe();
    }

    /// Whether the scheduler would send a sandboxed pod here.
    pub fn is_open(&self) -> bool {
        lock(&self.cluster.store).get(Kind::Node, &self.cluster.name).is_some_and(|node| {
            let taints = node["spec"]["taints"].as_array().map_or(0, Vec::len);
            node["metadata"]["labels"][keys::ready_label("runsc")] == "true"
                && taints == 0
                && node["spec"]["unschedulable"] != true
        })
    }
}
