//! The agent as a process: its watches, its lock, its rest and its end.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use jiff::Timestamp;
use sandbar_service::{Service, ServiceArgs, Shutdown};
use tokio::runtime::Handle;

use super::agent::{Agent, Pass};
use super::debug::Debugging;
use super::files::FileWatch;
use super::metrics::Metrics;
use super::sandbox_metrics::{self, MetricsArgs};
use super::waker::Waker;
use crate::act::spawn_thread;
use crate::cluster::{ApiCluster, Cluster, ProbeSettings};
use crate::host::lock::HostLock;
use crate::host::{Linux, Root};
use crate::model::Settings;

/// Catches what inotify cannot, such as a new mount over our files.
const PERIODIC_LOOK: Duration = Duration::from_mins(5);
/// Every step may be cut short, so none is waited for long.
const LAST_STEP: Duration = Duration::from_secs(5);
/// Longer than an rpm-ostree transaction may take.
const STUCK: Duration = Duration::from_hours(1);

pub(super) async fn run(
    (service, metrics_args): (&ServiceArgs, MetricsArgs),
    (node_name, host_root): (&str, &Path),
    settings: Settings,
    probes: ProbeSettings,
) -> anyhow::Result<()> {
    let (root, metrics, waker) = (Root::new(host_root), Metrics::default(), Waker::default());
    anyhow::ensure!(
        root.exists(Path::new("/proc/1")),
        "{} is not the host's root; mount it there, or set --host-root",
        host_root.display()
    );
    let system = Arc::new(Linux::new(host_root, Handle::current()));
    let pages = sandbox_metrics::pages(metrics_args, &root, &system, &metrics.inventory);
    let Service { health, shutdown, logs } = service.start(metrics.registry(), pages).await?;
    let mut debugging = Debugging::new(root.clone(), logs, waker.clone());
    let mut config = kube::Config::infer().await.context("cannot find the API server; run the agent in a pod")?;
    // kube would repeat an eviction that a budget refuses until the call times out, and so hide the budget's name.
    config.default_retry = false;
    let client = kube::Client::try_from(config)?;
    health.set_unready("another agent or the guard holds the host's lock");
    let Some(_lock) = take_lock(&root, &shutdown).await? else { return Ok(()) };

    let cluster = ApiCluster::start(client, node_name, probes, waker.callback(), shutdown.clone());
    let touched = Arc::<AtomicBool>::default();
    let (touch, wake) = (Arc::clone(&touched), waker.callback());
    let changed = move || {
        touch.store(true, Ordering::Relaxed);
        wake();
    };
    let files = FileWatch::start(root.clone(), changed)
        .inspect_err(|error| tracing::warn!(%error, "no inotify, so drift is noticed later"))
        .ok();
    let spawn = spawn_thread(waker.callback());
    let mut agent = Agent::new(root, system, Some(Arc::new(cluster.clone())), settings, spawn).with_metrics(metrics);
    let (ended, mut has_ended) = tokio::sync::oneshot::channel();
    let (runtime, stop) = (Handle::current(), shutdown.clone());
    std::thread::Builder::new().name("agent".to_owned()).spawn(move || {
        let mut probes_cleared = false;
        work(&mut agent, &waker, &stop, |agent| {
            if cluster.is_connected() {
                health.set_ready();
                if !std::mem::replace(&mut probes_cleared, true) {
                    runtime.block_on(cluster.clear_probes());
                }
            } else {
                health.set_unready("the API server does not answer");
            }
            if touched.swap(false, Ordering::Relaxed) {
                agent.audit_soon();
            }
            if let Some(view) = cluster.view() {
                debugging.follow(&view.node, !view.sandbox_node.status.installed_handlers.is_empty());
            }
            let _busy = health.busy("a step", STUCK);
            match agent.pass() {
                Pass::Requeue(_) if files.as_ref().is_some_and(|files| files.follow(agent.watched())) => Pass::Again,
                pass => pass,
            }
        });
        let _ = ended.send(());
    })?;
    tokio::select! {
        ended = &mut has_ended => return ended.context("the agent's thread died"),
        () = shutdown.requested() => {}
    }
    if tokio::time::timeout(LAST_STEP, has_ended).await.is_err() {
        // The lock must outlive the step, so the process ends without giving it back.
        std::process::exit(0);
    }
    Ok(())
}

/// Makes passes, and rests between them, until `shutdown`.
pub fn work(agent: &mut Agent, waker: &Waker, shutdown: &Shutdown, mut pass: impl FnMut(&mut Agent) -> Pass) {
    while !shutdown.is_requested() {
        let Pass::Requeue(requeue) = pass(agent) else { continue };
        let left = requeue.at.map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        let end = Instant::now() + left.unwrap_or(PERIODIC_LOOK).min(PERIODIC_LOOK);
        let left = || end.saturating_duration_since(Instant::now());
        while !waker.wait(left().min(requeue.poll)) && !left().is_zero() && !agent.poll() {}
    }
    agent.stop();
}

async fn take_lock(root: &Root, shutdown: &Shutdown) -> anyhow::Result<Option<HostLock>> {
    let mut told = false;
    while !shutdown.is_requested() {
        if let Some(lock) = HostLock::try_take(root).context("cannot lock the host; check that its /run is writable")? {
            return Ok(Some(lock));
        }
        if !std::mem::replace(&mut told, true) {
            tracing::warn!("another agent or the guard holds the host's lock; waiting");
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(None)
}
