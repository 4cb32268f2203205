//! A fleet of simulated hosts, under the real controller and on a real API server.

mod agents;
mod api;
mod bare;
mod kubelets;
mod objects;
mod restarts;
mod rollout;
pub mod worker;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sandbar_api::SandboxPool;
use sandbar_tests::objects::MEMBER_LABEL;
use sandbar_tests::{AGENT_USER, AuditMark, CONTROLLER_USER, Cluster, NAMESPACE, Process, Request, Value, json};

use self::agents::Agents;
use self::kubelets::Heartbeats;
use crate::feed::Feed;
use crate::table::{Table, percentile, time};

const POOL: &str = "workers";
/// A Node with no agent. It joins and leaves the pool, and the pool's count is timed.
const SPARE: &str = "spare";
const QUIET_SAMPLES: usize = 16;
const SETTLED: Duration = Duration::from_secs(20);

/// The controller's CPU for each node of a rollout.
#[derive(Clone, Copy)]
pub struct Cost {
    size: u32,
    cpu: Duration,
}

struct Fleet<'a> {
    cluster: &'a Cluster,
    size: u32,
    controller: Process,
    agents: Agents,
    pool: Feed,
    has_spare: bool,
    table: Table,
}

/// One change of the spare Node's label.
struct Sample {
    /// Until the API server answered the patch.
    answered: Duration,
    /// Until the pool's status showed it.
    shown: Duration,
}

/// `smaller` is the cost in a smaller fleet, to compare with.
pub fn measure(size: u32, smaller: Option<Cost>) -> Result<(Table, Cost)> {
    eprintln!("setting up {size} nodes");
    // A killed API server with thousands of connections may hold its port for a moment.
    let cluster = &Cluster::start(&["--api-only"], &[("LAB_API_SERVER_FLAGS", "--permit-port-sharing")]);
    cluster.apply_manifests();
    let controller = start_controller(cluster, "first")?;
    cluster.apply(&objects::node(SPARE, size, false));
    let nodes = kubelets::register(cluster, size)?;
    let _heartbeats = Heartbeats::start(cluster, size);
    let (agents, pool) = (Agents::start(cluster, &nodes)?, Feed::of::<SandboxPool>(cluster, POOL));
    let mut fleet = Fleet { cluster, size, controller, agents, pool, has_spare: false, table: Table::default() };
    fleet.table.note("A Node, as JSON", &format!("{} bytes", cluster.get("node", &objects::name(0)).to_string().len()));

    let rollout = fleet.roll_out(smaller)?;
    fleet.agents.order(worker::CHURN)?;
    fleet.quiet()?;
    let (upgrade, upgrade_writes) = fleet.upgrade()?;
    fleet.agents.order(worker::REST)?;
    // Agents report the last sandboxes that ended, and those writes are not the restarts'.
    sleep(SETTLED);
    fleet.restart_controller()?;
    fleet.restart_api_server()?;

    let Fleet { controller, agents, mut table, .. } = fleet;
    drop((controller, agents));
    let mut compare = |what: &str, took, writes: &[Request]| {
        let of = format!("for {} bare writes", writes.len());
        bare::time(cluster, size, writes).map(|bare| table.compare(what, took, (bare, &of), 1.5))
    };
    compare(&format!("An upgrade, with {} sandboxes on each node", worker::SANDBOXES), upgrade, &upgrade_writes)?;
    bare::forget_outdated_sandboxes(cluster, size)?;
    compare("Whole rollout at `maxUnavailable: 10%`", rollout.took, &rollout.writes)?;
    Ok((table, rollout.cost))
}

/// The program is the one that was built with this one.
fn start_controller(cluster: &Cluster, identity: &str) -> Result<Process> {
    let program = std::env::current_exe()?.with_file_name("sandbar-controller");
    anyhow::ensure!(program.exists(), "there is no {}; run `make bench`", program.display());
    let token = cluster.kubectl(&["create", "token", "sandbar-controller", "--namespace", NAMESPACE]);
    let kubeconfig = format!("KUBECONFIG={}", cluster.kubeconfig_with_token(&token).display());
    let program = program.to_str().context("the program's path is no text")?;
    Ok(cluster.spawn(identity, &["env", &kubeconfig, program, "--identity", identity, "--metrics-address=127.0.0.1:0"]))
}

impl Fleet<'_> {
    fn quiet(&mut self) -> Result<()> {
        let samples: Result<Vec<_>> = (0..QUIET_SAMPLES).map(|_| self.sample()).collect();
        self.judge_samples("quiet", &samples?, Duration::from_millis(250));
        sleep(Duration::from_secs(2));
        let mark = self.cluster.audit_mark();
        sleep(SETTLED);
        let writes = self.writes_since(mark).len();
        self.table.expect_none(
            &format!("Writes in {SETTLED:?} when settled, while sandboxes come and go, but for the Lease"),
            writes,
        );
        Ok(())
    }

    /// The pause outlasts the pace of status writes, and is random so as not to fall into step with it.
    fn sample(&mut self) -> Result<Sample> {
        sleep(Duration::from_millis(fastrand::u64(1050..1300)));
        let began = Instant::now();
        self.move_spare();
        let answered = began.elapsed();
        let selected = self.selected();
        let shown = self.pool.time(began, "the pool to count the label", |pool| count(pool, "selected") == selected)?;
        Ok(Sample { answered, shown })
    }

    fn judge_samples(&mut self, when: &str, samples: &[Sample], most: Duration) {
        let [median, shown] = [50, 99].map(|rank| percentile(samples.iter().map(|sample| sample.shown), rank));
        let answered = percentile(samples.iter().map(|sample| sample.answered), 99);
        self.table.judge(
            &format!("Label to pool status, {when}, p99 of {}", samples.len()),
            &format!("{} (median {})", time(shown), time(median)),
            &format!("{} for the patch alone", time(answered)),
            &format!("at most {most:?}"),
            shown <= most,
        );
    }

    fn move_spare(&mut self) {
        self.has_spare = !self.has_spare;
        let labels = json!({MEMBER_LABEL: self.has_spare.then_some("true")});
        self.cluster.patch("node", SPARE, &json!({"metadata": {"labels": labels}}));
    }

    fn selected(&self) -> u64 {
        u64::from(self.size) + u64::from(self.has_spare)
    }

    fn writes_since(&self, mark: AuditMark) -> Vec<Request> {
        [AGENT_USER, CONTROLLER_USER].iter().flat_map(|user| self.cluster.writes_since(mark, user)).collect()
    }
}

fn count(pool: &Value, state: &str) -> u64 {
    pool["status"]["nodes"][state].as_u64().unwrap_or(0)
}
