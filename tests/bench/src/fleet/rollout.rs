//! Enables the whole fleet, and upgrades it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandbar_simulation::objects::extension;
use sandbar_tests::objects::{merge, pool, runtime_class};
use sandbar_tests::{Object, Request, Value, json};

use super::{Cost, Fleet, POOL, SPARE, count};
use crate::table::{tally, time};
use crate::usage::Usage;

const PATIENCE: Duration = Duration::from_mins(20);
const PARTIES: [&str; 4] = ["the controller", "the agents and their hosts", "the API server", "etcd"];

pub struct Rollout {
    pub took: Duration,
    /// Those that were stored.
    pub writes: Vec<Request>,
    pub cost: Cost,
}

impl Fleet<'_> {
    pub(super) fn roll_out(&mut self, smaller: Option<Cost>) -> Result<Rollout> {
        let (cluster, size) = (self.cluster, u64::from(self.size));
        cluster.apply(&runtime_class("gvisor", "runsc"));
        cluster.apply(&json!({
            "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": "gvisor"},
            "spec": extension("archive", "one"),
        }));
        let (mark, before, began) = (cluster.audit_mark(), self.cpu()?, Instant::now());
        cluster.apply(&merge(pool(POOL, &["gvisor"]), &json!({"spec": {"rollout": {"maxUnavailable": "10%"}}})));
        self.pool.time(began, "the pool to select the fleet", |pool| count(pool, "selected") == size)?;
        let mut samples = Vec::new();
        let ended = loop {
            samples.push(self.sample()?);
            if let Some((ended, _)) = self.pool.seen.iter().find(|(_, pool)| count(pool, "enabled") == size) {
                break *ended;
            }
            self.agents.ensure_running()?;
            ensure!(began.elapsed() < PATIENCE, "the rollout does not end: {}", self.pool.last().summary());
        };
        let (after, watched, mut writes) = (self.cpu()?, began.elapsed(), self.writes_since(mark));
        if self.has_spare {
            self.sample()?;
        }

        self.judge_samples("in mid-rollout", &samples, Duration::from_secs(1));
        self.judge_status(&writes, watched)?;
        let cost = Cost { size: self.size, cpu: after[0].saturating_sub(before[0]) / self.size };
        match smaller {
            Some(Cost { size, cpu }) => {
                self.table.compare("Controller CPU per node", cost.cpu, (cpu, &format!("at {size} nodes")), 1.5);
            }
            None => self.table.note("Controller CPU per node", &time(cost.cpu)),
        }
        self.note_cpu("the rollout", before, after);
        self.judge_controller_memory("through the rollout")?;
        writes.retain(|write| write.name != SPARE);
        let sent = writes.len();
        writes.retain(|write| write.code < 300);
        self.table.note("Writes that met a conflict or were turned away", &(sent - writes.len()).to_string());
        self.table.note("Writes that were stored", &tally(&writes));
        Ok(Rollout { took: ended - began, writes, cost })
    }

    /// How long it took, and the writes that were stored. Each sandbox that ends meanwhile is one less that is outdated.
    pub(super) fn upgrade(&mut self) -> Result<(Duration, Vec<Request>)> {
        let (cluster, size, old) =
            (self.cluster, u64::from(self.size), self.pool.last()["status"]["configVersion"].clone());
        let (mark, before, began) = (cluster.audit_mark(), self.cpu()?, Instant::now());
        cluster.patch("sandboxextension", "gvisor", &json!({"spec": extension("archive", "two")}));
        let is_over = |pool: &Value| pool["status"]["configVersion"] != old && count(pool, "enabled") == size;
        let took = self.pool.time_while(began, "the upgrade to end", is_over, || self.agents.ensure_running())?;
        let (after, mut writes) = (self.cpu()?, self.writes_since(mark));
        self.note_cpu("the upgrade", before, after);
        let outdated = self.pool.last()["status"]["outdatedSandboxes"].as_u64().unwrap_or(0);
        ensure!(outdated > size, "the pool counts only {outdated} outdated sandboxes");
        self.table.note("Outdated sandboxes after the upgrade", &outdated.to_string());
        self.judge_controller_memory("through the upgrade")?;
        writes.retain(|write| write.code < 300);
        self.table.note("Writes that were stored", &tally(&writes));
        Ok((took, writes))
    }

    fn note_cpu(&mut self, within: &str, before: [Duration; 4], after: [Duration; 4]) {
        for (party, (after, before)) in PARTIES.iter().zip(after.iter().zip(before)) {
            self.table.note(&format!("CPU of {party} in {within}"), &time(after.saturating_sub(before)));
        }
    }

    fn judge_status(&mut self, writes: &[Request], within: Duration) -> Result<()> {
        let bytes = self.pool.seen.iter().map(|(_, pool)| pool["status"].to_string().len()).max().unwrap_or(0);
        self.table.judge("Largest pool status", &format!("{bytes} bytes"), "", "under 16 KiB", bytes < 16 << 10);
        let count = writes.iter().filter(|write| write.resource == "sandboxpools/status").count();
        let rate = f64::from(u32::try_from(count)?) / within.as_secs_f64();
        self.table.judge("Pool status writes a second", &format!("{rate:.2}"), "", "at most 2", rate <= 2.0);
        Ok(())
    }

    /// So far, of each of the [`PARTIES`].
    fn cpu(&self) -> Result<[Duration; 4]> {
        let daemon = |name: &str| {
            let noted = std::fs::read_to_string(self.cluster.directory().join("pid").join(name))?;
            anyhow::Ok(Usage::of(noted.split(' ').next().context("no pid")?.parse()?)?.cpu)
        };
        Ok([Usage::of(self.controller.pid())?.cpu, self.agents.cpu()?, daemon("api-server")?, daemon("etcd")?])
    }
}
