//! One real node.

mod baseline;
mod staging;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1 as core;
use procfs::process::Process;
use sandbar_api::keys::CLOSED_TAINT;
use sandbar_tests::objects::{self, READY_LABEL};
use sandbar_tests::{AGENT_USER, AuditMark, CONTROLLER_USER, Cluster, Node, Object, Value, json, run};

use crate::feed::Feed;
use crate::table::{Table, mib, percentile, time};
use crate::usage::Usage;

const ROUNDS: usize = 3;
/// For the kubelet to find a restarted containerd, and for a pool's status to be due again.
const CALM: Duration = Duration::from_secs(3);
const IDLE: Duration = Duration::from_secs(15);

struct Bench<'a> {
    cluster: &'a Cluster,
    node: Node<'a>,
    /// The node's root, as this machine sees it.
    root: std::path::PathBuf,
    table: Table,
}

pub fn measure() -> Result<Table> {
    let cluster = Cluster::start(&["2.1"], &[("LAB_AUDIT", "all")]);
    cluster.install_sandbar();
    let root = format!("/proc/{}/root", run(&mut cluster.lab(&["node", "pid", "node1"]))).into();
    let mut bench = Bench { cluster: &cluster, node: cluster.node("node1"), root, table: Table::default() };
    cluster.apply_gvisor(&cluster.gvisor());
    bench.node.wait_for_phase("Disabled");
    sleep(CALM);
    let fresh = bench.agent()?;

    let restart = bench.enable_with_probe()?;
    bench.idle(fresh)?;
    bench.replace_without_restart();
    bench.enable_staged(restart)?;
    bench.stage_archives()?;
    Ok(bench.table)
}

impl Bench<'_> {
    /// Returns the time of a bare restart.
    fn enable_with_probe(&mut self) -> Result<Duration> {
        let (mut enables, mut restarts, mut pods, mut writes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for round in 0..ROUNDS {
            if round > 0 {
                self.disable();
            }
            let mark = self.cluster.audit_mark();
            enables.push(self.time_to_open("Sandbox", || self.node.join())?);
            writes = writes.max(self.writes_for_node(mark));
            sleep(CALM);
            restarts.push(self.bare_restart()?);
            sleep(CALM);
            pods.push(self.bare_sandbox()?);
        }
        let [enable, restart, pod] = [enables, restarts, pods].map(|samples| percentile(samples, 50));
        self.table.compare("Label to verified and open", enable, (restart + pod, "to restart and run a pod"), 1.5);
        self.note_steps();
        self.table.judge("API writes for one enable", &writes.to_string(), "", "at most 15", writes <= 15);
        Ok(restart)
    }

    /// A paused pool lets the node stage, so the clock starts when the pause ends.
    fn enable_staged(&mut self, restart: Duration) -> Result<()> {
        let mut enables = Vec::new();
        let handler = json!({"name": "runsc", "config": objects::GVISOR_CONFIG, "verify": "Handler"});
        for _ in 0..ROUNDS {
            self.disable();
            self.cluster.patch("sandboxextension", "gvisor", &json!({"spec": {"handlers": [handler]}}));
            self.pause(true);
            self.node.join();
            self.node.wait_for("Prepared", is_prepared);
            sleep(CALM / 3);
            enables.push(self.time_to_open("Handler", || self.pause(false))?);
        }
        let enable = percentile(enables, 50);
        self.table.compare("Staged to open, with `verify: Handler`", enable, (restart, "to restart"), 2.0);
        self.note_steps();
        Ok(())
    }

    fn idle(&mut self, fresh: Usage) -> Result<()> {
        sleep(CALM);
        let (mark, before) = (self.cluster.audit_mark(), self.agent()?);
        sleep(IDLE);
        let (after, mut requests) = (self.agent()?, self.cluster.requests_since(mark));
        // A watch is renewed every few minutes.
        requests.retain(|request| request.user == AGENT_USER && request.verb != "watch");
        self.table.limit_memory("Idle agent's RSS, new", fresh.rss, 10);
        self.table.limit_memory(&format!("Idle agent's RSS, after {ROUNDS} installs"), after.rss, 10);
        self.table.note("- of which not pages of its program", &mib(after.anonymous));
        let (threads, at_first) = (after.threads.to_string(), format!("{} when new", fresh.threads));
        self.table.judge("Idle agent's threads", &threads, &at_first, "the same", after.threads == fresh.threads);
        self.table.expect_none(&format!("Idle agent's requests in {IDLE:?}"), requests.len());
        self.table.note(&format!("Idle agent's CPU in {IDLE:?}"), &time(after.cpu.saturating_sub(before.cpu)));
        Ok(())
    }

    fn replace_without_restart(&mut self) {
        let (starts, old) = (self.node.containerd_starts(), self.node.sandbox_node());
        let upgrade = self.cluster.publish_gvisor_with("upgrade", "echo 2 >VERSION");
        self.cluster.apply(&objects::gvisor_extension("gvisor", &upgrade));
        let current = "/status/configVersion/current";
        self.node.wait_for("the upgrade", |new| new.text(current) != old.text(current) && new.is("Updated"));
        let upgraded = self.node.containerd_starts();
        self.table.expect_none("Runtime restarts for an upgrade", upgraded - starts);
        self.replace_agent();
        sleep(CALM);
        self.table.expect_none("Runtime restarts for a new agent", self.node.containerd_starts() - upgraded);
    }

    fn time_to_open(&self, verified: &str, trigger: impl FnOnce()) -> Result<Duration> {
        let (began, mut feed) = (Instant::now(), Feed::of::<core::Node>(self.cluster, self.node.name()));
        feed.time(began, "the Node", |_| true)?;
        let began = Instant::now();
        trigger();
        let is_open = |node: &Value| node.label(READY_LABEL).is_some() && !node.has_taint(CLOSED_TAINT);
        let took = feed.time(began, "the node to open", is_open)?;
        self.cluster.wait_for_pool("workers", 1);
        let handlers = self.node.sandbox_node()["status"]["handlers"].take();
        anyhow::ensure!(handlers[0]["verified"] == verified, "the node opened with {handlers}");
        Ok(took)
    }

    /// Refused writes count too. The pool's status and its Events are not the node's.
    fn writes_for_node(&self, mark: AuditMark) -> usize {
        let by_controller = self.cluster.writes_since(mark, CONTROLLER_USER);
        self.cluster.writes_since(mark, AGENT_USER).len()
            + by_controller.iter().filter(|write| write.name == self.node.name()).count()
    }

    /// The longest steps of the last enable, from the agent's log.
    fn note_steps(&mut self) {
        let log = self.node.agent_log();
        for step in ["Stage", "ArmGuard", "EditConfig", "RestartRuntime", "Verify"] {
            let line = log.lines().rfind(|line| line.contains("step done") && line.contains(&format!("\"{step}\"")));
            let duration = line.and_then(|line| line.rsplit_once("duration=")).map_or("", |(_, duration)| duration);
            self.table.note(&format!("- step {step}, last round"), duration);
        }
    }

    fn disable(&self) {
        self.node.leave();
        self.node.wait_for("Disabled", |it| it.is_current() && it.text("/status/phase") == "Disabled");
        sleep(CALM);
    }

    fn pause(&self, paused: bool) {
        self.cluster.patch("sandboxpool", "workers", &json!({"spec": {"rollout": {"paused": paused}}}));
    }

    fn replace_agent(&self) {
        let old = self.node.agent().full_name();
        self.cluster.delete("pod", &old);
        self.cluster.wait_until_gone("pod", &old);
        self.node.agent();
    }

    fn agent(&self) -> Result<Usage> {
        let processes = procfs::process::all_processes_with_root(self.root.join("proc"))?;
        let is_agent = |process: &Process| process.cmdline().is_ok_and(|words| words == ["/sandbar-agent"]);
        Usage::read(&processes.flatten().find(is_agent).context("the node runs no agent")?)
    }
}

fn is_prepared(report: &Value) -> bool {
    report.is_current() && report["status"]["next"]["state"] == "Prepared"
}
