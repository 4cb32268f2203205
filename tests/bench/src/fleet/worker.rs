//! A process full of agents.
//!
//! Each line of input is a node's name and its token, which starts an agent; [`CHURN`] or [`REST`]; or empty, which asks
//! for a [`Census`]. The process ends with its input.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response};
use kube::client::Body;
use kube::{Client, Config};
use sandbar_agent::act::spawn_thread;
use sandbar_agent::cluster::{ApiCluster, Beside, Cluster, ProbeSettings};
use sandbar_agent::model::{
    ApiError, KubeEvent, NodeView, PodOutcome, PodView, Probe, SandboxNodeView, Settings, View,
};
use sandbar_agent::run::{Agent, Waker, daemon};
use sandbar_api::SandboxNodeStatus;
use sandbar_service::{LogFormat, ServiceArgs, Shutdown};
use sandbar_simulation::{Clock, Machine, SimulatedSystem, objects};
use serde::{Deserialize, Serialize};

pub const ARGUMENT: &str = "--worker";
/// Fills every host with sandboxes, and from then on replaces one on each in every [`TURNOVER`].
pub const CHURN: &str = "churn";
pub const REST: &str = "rest";
pub const SANDBOXES: usize = 50;
const TURNOVER: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Census {
    /// Agents whose two watches are up.
    pub connected: u32,
    /// Agents that have written a status.
    pub reported: u32,
    /// Writes and restarts on all hosts so far.
    pub effects: usize,
}

pub fn serve() -> Result<()> {
    let logs = ServiceArgs {
        log_format: LogFormat::Text,
        log_level: tracing::Level::WARN,
        metrics_address: ([0; 4], 0).into(),
    };
    logs.start_logs();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let mut config = runtime.block_on(Config::infer())?;
    let _entered = runtime.enter();
    (config.auth_info, config.default_retry) = (kube::config::AuthInfo::default(), false);
    let (connections, shutdown) = (Client::try_from(config)?, Shutdown::default());

    let (mut hosts, mut threads, mut tenants) = (Vec::new(), Vec::new(), Vec::new());
    for line in std::io::stdin().lines() {
        let line = line?;
        if line == CHURN {
            tenants.push(churn(&hosts)?);
        } else if line == REST {
            tenants.clear();
        } else if let Some((name, token)) = line.split_once(' ') {
            let account = Account { connections: connections.clone(), bearer: format!("Bearer {token}").parse()? };
            let (host, thread) = start(name, Client::new(account, "default"), &shutdown)?;
            hosts.push(host);
            threads.push(thread);
        } else {
            println!("{}", serde_json::to_string(&census(&hosts))?);
        }
    }
    // A host's files go with the last that holds it.
    shutdown.request();
    let crashed = threads.into_iter().filter_map(|thread| thread.join().err()).count();
    anyhow::ensure!(crashed == 0, "{crashed} agents crashed");
    Ok(())
}

fn start(name: &str, client: Client, shutdown: &Shutdown) -> Result<(Host, JoinHandle<()>)> {
    let machine = Arc::new(Machine::new("2.1.4", Clock::default()));
    objects::offer_payloads(&machine);
    let (settings, waker, shutdown) = (Settings::default(), Waker::default(), shutdown.clone());
    let api = ApiCluster::start(client, name, ProbeSettings::default(), waker.callback(), shutdown.clone());
    let host = Host { api, machine };
    let (root, system) = (host.machine.faulty_root(), Arc::new(SimulatedSystem::new(&host.machine)));
    let mut agent = Agent::new(root, system, Some(Arc::new(host.clone())), settings, spawn_thread(waker.callback()));
    let thread = std::thread::Builder::new().spawn(move || daemon::work(&mut agent, &waker, &shutdown, Agent::pass))?;
    Ok((host, thread))
}

/// Until what it returns is dropped.
fn churn(hosts: &[Host]) -> Result<Sender<()>> {
    let machines = hosts.iter().map(|host| Arc::clone(&host.machine)).collect::<Vec<_>>();
    for machine in &machines {
        machine.turn_over_sandboxes(SANDBOXES);
    }
    let ((handle, dropped), pause) = (mpsc::channel(), TURNOVER / u32::try_from(machines.len())?);
    std::thread::spawn(move || {
        let turns =
            machines.iter().cycle().take_while(|_| dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout));
        turns.for_each(|machine| machine.turn_over_sandboxes(SANDBOXES));
    });
    Ok(handle)
}

fn census(hosts: &[Host]) -> Census {
    let mut census = Census::default();
    for Host { api, machine } in hosts {
        census.connected += u32::from(api.is_connected());
        census.reported += u32::from(api.view().is_some_and(|view| view.sandbox_node.status.phase.is_some()));
        census.effects += machine.effects().len();
    }
    census
}

/// One agent's token on the process's connections. Each watch still takes one to itself, but idle ones are shared:
/// with those of 5,000 agents, the API server could pass its limit of open files.
struct Account {
    connections: Client,
    bearer: HeaderValue,
}

impl tonic::codegen::Service<Request<Body>> for Account {
    type Response = Response<Body>;
    type Error = kube::Error;
    type Future = BoxFuture<'static, kube::Result<Response<Body>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<kube::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        request.headers_mut().insert(http::header::AUTHORIZATION, self.bearer.clone());
        let connections = self.connections.clone();
        Box::pin(async move { connections.send(request).await })
    }
}

/// The real API server, but for probes: no kubelet would run their pods.
#[derive(Clone)]
struct Host {
    api: ApiCluster,
    machine: Arc<Machine>,
}

impl Cluster for Host {
    fn view(&self) -> Option<View> {
        self.api.view()
    }

    fn write_status(&self, sandbox_node: &SandboxNodeView, status: &SandboxNodeStatus) -> Result<(), ApiError> {
        self.api.write_status(sandbox_node, status)
    }

    fn edit_node(&self, old: &NodeView, new: &NodeView) -> Result<(), ApiError> {
        self.api.edit_node(old, new)
    }

    fn publish(&self, sandbox_node: &SandboxNodeView, event: KubeEvent) {
        self.api.publish(sandbox_node, event);
    }

    fn pods(&self) -> Result<Vec<PodView>, ApiError> {
        self.api.pods()
    }

    fn evict(&self, pod: &PodView) -> Result<(), ApiError> {
        self.api.evict(pod)
    }

    fn is_only_node(&self) -> Result<bool, ApiError> {
        self.api.is_only_node()
    }

    fn admit(&self, _: &str) -> Result<(), ApiError> {
        Ok(())
    }

    fn probe(&self, probe: &Probe, name: &str, _: Beside) -> (PodOutcome, Option<String>) {
        self.machine.run_probe(probe, name)
    }
}
