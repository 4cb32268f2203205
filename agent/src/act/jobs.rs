//! Downloads and probes, each on a thread of its own, so that none holds up a status, a repair or a rollback.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::Reason;

use super::probe;
use crate::cluster::Cluster;
use crate::host::{Host, System};
use crate::install::payload;
use crate::model::{Action, Error, Job, Observed, Output, Result, Settings, Transfer, later};

/// Runs a job. The simulation does so inline, or never.
pub type Spawn = Box<dyn Fn(&Job, Box<dyn FnOnce() + Send>) + Send>;

/// `wake` is called once the job's result can be collected. A thread that cannot be had counts as a job that failed.
pub fn spawn_thread(wake: impl Fn() + Clone + Send + 'static) -> Spawn {
    Box::new(move |_, work| {
        let wake = wake.clone();
        let _ = std::thread::Builder::new().name("job".to_owned()).spawn(move || {
            work();
            wake();
        });
    })
}

pub struct Jobs {
    spawn: Spawn,
    running: Vec<Running>,
}

struct Running {
    action: Action,
    began: Timestamp,
    cancelled: Arc<AtomicBool>,
    transfer: Arc<Mutex<Transfer>>,
    result: mpsc::Receiver<Result<Output>>,
}

impl Jobs {
    pub fn new(spawn: Spawn) -> Self {
        Self { spawn, running: Vec::new() }
    }

    /// Those that were cancelled count too, until they have let go of their files.
    pub fn running(&self) -> Vec<Action> {
        self.running.iter().map(|job| job.action.clone()).collect()
    }

    pub fn transfers(&self) -> BTreeMap<PathBuf, Transfer> {
        let reported = |job: &Running| Some((job.action.job()?.dir()?.clone(), *job.transfer.lock().ok()?));
        self.running.iter().filter_map(reported).filter(|(_, transfer)| transfer.is_reported()).collect()
    }

    /// The jobs that have ended, each with when it began. One that was cancelled has no result.
    pub fn collect(&mut self) -> Vec<(Action, Timestamp, Option<Result<Output>>)> {
        let mut ended = Vec::new();
        self.running.retain(|job| {
            let result = match job.result.try_recv() {
                Err(mpsc::TryRecvError::Empty) => return true,
                result => {
                    result.unwrap_or_else(|_| Err(Error::new(Reason::NodeBusy, "the agent got no thread for it")))
                }
            };
            let counts = !job.cancelled.load(Ordering::Relaxed) || matches!(result, Ok(Output::Nothing));
            ended.push((job.action.clone(), job.began, counts.then_some(result)));
            false
        });
        ended
    }

    pub fn cancel_all_but(&mut self, wanted: &[Action]) {
        for running in &mut self.running {
            match wanted.iter().find(|it| it.job() == running.action.job() && it.key() == running.action.key()) {
                // A download for the next version may have become a repair.
                Some(action) => running.action = action.clone(),
                None => running.cancelled.store(true, Ordering::Relaxed),
            }
        }
    }

    /// Lets each job clear up, as a probe deletes its pod.
    pub fn stop(&mut self) {
        self.cancel_all_but(&[]);
        self.running.drain(..).for_each(|job| drop(job.result.recv()));
    }

    /// Says whether it did. One probe runs at a time, and one job on a payload.
    pub fn start(
        &mut self,
        action: &Action,
        host: Host,
        world: World,
        observed: &Observed,
        pod_delay: Duration,
    ) -> bool {
        let is_free =
            |job: &&Job| !self.running.iter().any(|it| it.action.job().is_some_and(|it| it.competes_with(job)));
        let Some(job) = action.job().filter(is_free) else { return false };
        let (cancelled, (sender, result)) = (Arc::<AtomicBool>::default(), mpsc::channel());
        let transfer = Arc::new(Mutex::new(Transfer::begun(host.system.now())));
        let delay = if matches!(job, Job::Probe(_)) { pod_delay } else { Duration::ZERO };
        self.running.push(Running {
            action: action.clone(),
            began: later(host.system.now(), delay),
            cancelled: cancelled.clone(),
            transfer: transfer.clone(),
            result,
        });
        let (root, layout, facts) = (host.root.clone(), host.layout.clone(), host.facts.clone());
        let (own, subject, runtime) = (job.clone(), Arc::clone(&action.subject), observed.runtime.clone());
        let work = move || {
            let host = Host { root: &root, system: &*world.system, layout: &layout, facts: &facts };
            let cancelled = || cancelled.load(Ordering::Relaxed);
            let progress = |it: payload::Progress| {
                let _ = transfer.lock().map(|mut transfer| transfer.advance(it.bytes, it.total, host.system.now()));
            };
            let _ = sender.send(match &own {
                Job::Stage(it) => {
                    let handlers = subject
                        .extensions
                        .iter()
                        .find(|own| own.name == it.extension)
                        .map_or(&[][..], |it| &it.handlers);
                    payload::stage(host, (it, handlers), &world.settings, &runtime, &cancelled, &progress)
                        .map(|()| Output::Nothing)
                }
                Job::Audit(dir) => Ok(payload::audit(host, dir).map_or(Output::Nothing, Output::Damage)),
                Job::Probe(it) => {
                    host.system.sleep(delay);
                    probe::run(host, &world, (it, subject.version()), &runtime, &cancelled)
                }
            });
        };
        (self.spawn)(job, Box::new(work));
        true
    }
}

/// What a job takes along.
#[derive(Clone)]
pub struct World {
    pub system: Arc<dyn System>,
    /// The guard has none.
    pub cluster: Option<Arc<dyn Cluster>>,
    pub settings: Arc<Settings>,
}
