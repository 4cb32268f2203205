//! One real node.

mod baseline;
mod changes;
mod launcher;
mod release;
mod staging;

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kube::Resource;
use procfs::process::Process;
use sandbar_tests::{AGENT_USER, Cluster, Node, Object, Value, json, run};

use crate::feed::Feed;
use crate::table::{Table, mib, time};
use crate::usage::Usage;

const ROUNDS: usize = 3;
/// For the kubelet to find a restarted containerd, and for a pool's status to be due again.
const CALM: Duration = Duration::from_secs(3);
const IDLE: Duration = Duration::from_secs(15);

struct Bench<'a> {
    cluster: &'a Cluster,
    node: Node<'a>,
    /// The node's root, as this machine sees it.
    root: PathBuf,
    table: Table,
}

pub fn measure() -> Result<Table> {
    let cluster = Cluster::start(&["2.1"], &[("LAB_AUDIT", "all")]);
    cluster.install_sandbar();
    let node = cluster.node("node1");
    let mut bench = Bench { cluster: &cluster, root: root_of(&cluster, &node), node, table: Table::default() };
    cluster.apply_gvisor(&cluster.gvisor());
    bench.node.wait_for_phase("Disabled");
    sleep(CALM);
    let fresh = bench.usage()?;

    let staging = bench.stage_releases()?;
    let floors = bench.change(staging)?;
    bench.launch()?;
    bench.idle(fresh)?;
    bench.replace_agent();
    bench.start_nodes(floors)?;
    Ok(bench.table)
}

impl Bench<'_> {
    fn idle(&mut self, fresh: Usage) -> Result<()> {
        sleep(CALM);
        let (mark, before) = (self.cluster.audit_mark(), self.usage()?);
        sleep(IDLE);
        let (after, mut requests) = (self.usage()?, self.cluster.requests_since(mark));
        // A watch is renewed every few minutes.
        requests.retain(|request| request.user == AGENT_USER && request.verb != "watch");
        self.table.limit_memory("Idle agent's RSS, new", fresh.rss, 10);
        self.table.limit_memory("Idle agent's RSS, after all of the above", after.rss, 10);
        self.table.note("- of which not pages of its program", &mib(after.anonymous));
        let (threads, at_first) = (after.threads.to_string(), format!("{} when new", fresh.threads));
        self.table.judge("Idle agent's threads", &threads, &at_first, "the same", after.threads == fresh.threads);
        self.table.expect_none(&format!("Idle agent's requests in {IDLE:?}"), requests.len());
        self.table.note(&format!("Idle agent's CPU in {IDLE:?}"), &time(after.cpu.saturating_sub(before.cpu)));
        Ok(())
    }

    fn replace_agent(&mut self) {
        let (starts, old) = (self.node.containerd_starts(), self.node.agent().full_name());
        self.cluster.delete("pod", &old);
        self.cluster.wait_until_gone("pod", &old);
        self.node.agent();
        sleep(CALM);
        self.table.expect_none("Runtime restarts for a new agent", self.node.containerd_starts() - starts);
    }

    /// Of the node's object of that kind, once it has shown how things stand.
    fn feed<K: Resource<DynamicType = ()> + 'static>(&self) -> Result<Feed> {
        let (began, mut feed) = (Instant::now(), Feed::of::<K>(self.cluster, self.node.name()));
        feed.time(began, "a watch to begin", |_| true)?;
        Ok(feed)
    }

    fn set_sources(&self, sources: &[Value]) {
        let install = json!({"archive": {"sources": sources}});
        self.cluster.patch("sandboxextension", "gvisor", &json!({"spec": {"install": install}}));
    }

    fn wait_until_prepared(&self, sources: &[Value]) {
        self.node.wait_for("Prepared", |report| is_told_of(report, sources) && is_prepared(report));
    }

    fn disable(&self) {
        self.node.leave();
        self.node.wait_for("Disabled", |report| {
            report.is_current() && report["spec"]["pool"].is_null() && report.text("/status/phase") == "Disabled"
        });
        sleep(CALM);
    }

    fn pause(&self, paused: bool) {
        self.cluster.patch("sandboxpool", "workers", &json!({"spec": {"rollout": {"paused": paused}}}));
    }

    fn usage(&self) -> Result<Usage> {
        Usage::read(&agent(&self.root)?)
    }
}

fn root_of(cluster: &Cluster, node: &Node) -> PathBuf {
    format!("/proc/{}/root", run(&mut cluster.lab(&["node", "pid", node.name()]))).into()
}

fn agent(root: &std::path::Path) -> Result<Process> {
    let processes = procfs::process::all_processes_with_root(root.join("proc"))?;
    let is_agent = |process: &Process| process.cmdline().is_ok_and(|words| words == ["/sandbar-agent"]);
    processes.flatten().find(is_agent).context("the node runs no agent")
}

fn is_told_of(report: &Value, sources: &[Value]) -> bool {
    report.items("/spec/next/extensions/0/install/archive/sources") == sources
}

fn is_prepared(report: &Value) -> bool {
    report.is_current() && report["status"]["next"]["state"] == "Prepared"
}
