//! Enables, upgrades and new nodes, with a release of gVisor's size.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use procfs::{Current, Uptime};
use sandbar_api::SandboxNode;
use sandbar_api::keys::CLOSED_TAINT;
use sandbar_tests::objects::{MEMBER_LABEL, READY_LABEL};
use sandbar_tests::{AGENT_USER, AuditMark, CONTROLLER_USER, Object, Request, Value, json};

use super::release::{GVISOR, Release};
use super::{Bench, CALM, ROUNDS, agent, root_of};
use crate::feed::Feed;
use crate::table::{percentile, tally};

const STARTUP_TAINT: &str = "example.com/new";
const SLOW_START: &str = "/run/systemd/system/containerd.service.d/slow.conf";
const FLOORS: &str = "to stage, restart and run a sandbox";

impl Bench<'_> {
    /// `staging` is the tools' time. Returns the sum of all floors, and leaves the node enabled.
    pub(super) fn change(&mut self, staging: Duration) -> Result<Duration> {
        let release = Release::serve(self.cluster, GVISOR)?.payload.source();
        let sources = [release.clone()];
        let upgraded =
            [release, self.cluster.publish_made_by("more.tar", "echo 2 >VERSION; tar -cf \"$OUT\" .").source()];
        let (mut rounds, mut writes, mut reads, mut restarts) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for round in 0..ROUNDS {
            if round > 0 {
                self.disable();
            }
            self.set_sources(&sources);
            let mark = self.cluster.audit_mark();
            let whole = self.time_to_open(|| self.node.join())?;
            writes = std::cmp::max_by_key(writes, self.writes_for_node(mark), Vec::len);
            reads = std::cmp::max_by_key(reads, self.reads_by_agent(mark), Vec::len);
            self.disable();

            self.pause(true);
            self.node.join();
            self.wait_until_prepared(&sources);
            sleep(CALM / 3);
            let staged = self.time_to_open(|| self.pause(false))?;
            sleep(CALM / 3);
            let restart = self.bare_restart()?;
            sleep(CALM);
            let (sandbox, starts) = (self.bare_sandbox()?, self.node.containerd_starts());
            let upgrade = self.upgrade(&upgraded)?;
            restarts += self.node.containerd_starts() - starts;
            rounds.push([whole, staged, restart, sandbox, upgrade]);
        }
        let [whole, staged, restart, sandbox, upgrade] =
            std::array::from_fn(|column| percentile(rounds.iter().map(|round| round[column]), 50));
        let (floors, both) = (staging + restart + sandbox, (restart + sandbox, "to restart and run a sandbox"));
        self.table.relate("Label to verified and open, with the download", whole, (floors, FLOORS));
        self.table.compare("Label to verified and open, once staged", staged, both, 1.1);
        self.table.compare("An upgrade, from the grant", upgrade, (sandbox, "to run a sandbox"), 1.2);
        self.note_steps();
        self.table.expect_none("Runtime restarts for an upgrade", restarts);
        self.judge_writes("API writes for one enable", &writes);
        self.table.note("- by resource", &tally(&writes));
        self.table.note("API reads for one enable", &tally(&reads));
        self.disable();
        self.set_sources(&sources);
        self.enable_with_a_slow_runtime()?;
        Ok(floors)
    }

    /// A busy node's container runtime takes seconds to start, and the kubelet's backoff grows meanwhile.
    fn enable_with_a_slow_runtime(&mut self) -> Result<()> {
        self.node.write(SLOW_START, "[Service]\nExecStartPre=/bin/sleep 3\n");
        self.node.sh("systemctl daemon-reload");
        let mark = self.cluster.audit_mark();
        self.time_to_open(|| self.node.join())?;
        self.judge_writes("API writes for one enable, if containerd takes 3 s to start", &self.writes_for_node(mark));
        self.node.sh(&format!("rm {SLOW_START} && systemctl daemon-reload"));
        Ok(())
    }

    fn judge_writes(&mut self, what: &str, writes: &[Request]) {
        self.table.judge(what, &writes.len().to_string(), "", "at most 18", writes.len() <= 18);
    }

    /// Each is switched off afterwards, so that it takes no CPU from the next.
    pub(super) fn start_nodes(&mut self, floors: Duration) -> Result<()> {
        self.cluster.patch("sandboxpool", "workers", &json!({"spec": {"startupTaints": [STARTUP_TAINT]}}));
        let flags = format!("--node-labels={MEMBER_LABEL}=true --register-with-taints={STARTUP_TAINT}:NoSchedule");
        let (flags, mut times) = (format!("KUBELET_EXTRA_ARGS={flags}\n"), Vec::new());
        for number in 2..2 + ROUNDS {
            let mut feed = Feed::of::<core::Node>(self.cluster, &format!("node{number}"));
            let (booted, node) = (Instant::now(), self.cluster.add_node("2.1", &[("/etc/default/kubelet", &flags)]));
            let lifted = booted + feed.time(booted, "a new node", |it| is_open(it) && !it.has_taint(STARTUP_TAINT))?;
            let ticks = agent(&root_of(self.cluster, &node))?.stat()?.starttime;
            let started = Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
            let age = Uptime::current()?.uptime_duration().saturating_sub(started);
            times.push(age.checked_sub(lifted.elapsed()).context("the agent is younger than its work")?);
            node.cut_power();
            self.cluster.delete("node", node.name());
        }
        self.table.compare("A new node, from its agent's start", percentile(times, 50), (floors, FLOORS), 1.2);
        Ok(())
    }

    fn time_to_open(&self, trigger: impl FnOnce()) -> Result<Duration> {
        let (mut feed, began) = (self.feed::<core::Node>()?, Instant::now());
        trigger();
        let took = feed.time(began, "the node to open", is_open)?;
        self.cluster.wait_for_pool("workers", 1);
        let handlers = self.node.sandbox_node()["status"]["handlers"].take();
        ensure!(handlers[0]["verified"] == "Sandbox", "the node opened with {handlers}");
        Ok(took)
    }

    fn upgrade(&self, sources: &[Value]) -> Result<Duration> {
        self.pause(true);
        self.set_sources(sources);
        self.wait_until_prepared(sources);
        sleep(CALM / 3);
        let (mut feed, began) = (self.feed::<SandboxNode>()?, Instant::now());
        let version = feed.last()["spec"]["next"]["configVersion"].clone();
        self.pause(false);
        let granted = feed.time(began, "the grant", |report| report["spec"]["desired"]["configVersion"] == version)?;
        let done = feed.time(began, "the upgrade", |report| report["status"]["configVersion"]["current"] == version)?;
        self.wait_for_sources(sources);
        Ok(done.saturating_sub(granted))
    }

    fn wait_for_sources(&self, sources: &[Value]) {
        self.node.wait_for("the version to be served", |report| {
            report.is_current()
                && report.is("Updated")
                && report.items("/spec/desired/extensions/0/install/archive/sources") == sources
        });
    }

    /// Refused writes count too. The pool's status and its Events are not the node's.
    fn writes_for_node(&self, mark: AuditMark) -> Vec<Request> {
        let mut by_controller = self.cluster.writes_since(mark, CONTROLLER_USER);
        by_controller.retain(|write| write.name == self.node.name());
        [by_controller, self.cluster.writes_since(mark, AGENT_USER)].into_iter().flatten().collect()
    }

    fn reads_by_agent(&self, mark: AuditMark) -> Vec<Request> {
        let mut requests = self.cluster.requests_since(mark);
        requests.retain(|request| request.user == AGENT_USER && ["get", "list"].contains(&&*request.verb));
        requests
    }

    /// The longest steps, from the agent's log.
    fn note_steps(&mut self) {
        let log = self.node.agent_log();
        for step in ["ArmGuard", "EditConfig", "RestartRuntime", "Verify"] {
            let lines = log.lines().filter(|line| line.contains("step done") && line.contains(&format!("\"{step}\"")));
            let last = lines.rev().take(6).filter_map(|line| line.rsplit_once("duration=")).map(|(_, took)| took);
            self.table.note(&format!("- step {step}, latest first"), &last.collect::<Vec<_>>().join(" "));
        }
    }
}

fn is_open(node: &Value) -> bool {
    node.label(READY_LABEL).is_some() && !node.has_taint(CLOSED_TAINT)
}
