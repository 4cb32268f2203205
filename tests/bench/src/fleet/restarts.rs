//! A settled fleet loses its controller, and then its API server.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use sandbar_tests::{AuditMark, Object};

use super::{Fleet, POOL, SPARE, count, start_controller};
use crate::table::time;
use crate::usage::Usage;

/// For what a restart sets off to show.
const AFTERMATH: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_mins(8);
const MOST_STARTS: u32 = 4;

impl Fleet<'_> {
    /// A label changes while no controller runs, so the right status is a new one.
    pub(super) fn restart_controller(&mut self) -> Result<()> {
        let (mark, effects) = (self.cluster.audit_mark(), self.agents.census()?.effects);
        self.controller.signal(Signal::SIGTERM);
        self.controller.wait_until_ended();
        self.move_spare();
        let (began, selected, size) = (Instant::now(), self.selected(), u64::from(self.size));
        self.controller = start_controller(self.cluster, "second")?;
        let is_right = |pool: &_| [count(pool, "selected"), count(pool, "enabled")] == [selected, size];
        let took = self.pool.time(began, "the new controller's status", is_right)?;
        self.table.judge("Controller restart to right status", &time(took), "", "at most 10s", took.as_secs() < 10);
        self.sample()?;
        self.judge_disturbance(mark, effects)
    }

    pub(super) fn restart_api_server(&mut self) -> Result<()> {
        let (mark, effects) = (self.cluster.audit_mark(), self.agents.census()?.effects);
        let stopped = Instant::now();
        self.cluster.stop_api_server();
        // Or one that has not noticed yet would count as back.
        while self.agents.census()?.connected > 0 {
            ensure!(stopped.elapsed() < PATIENCE, "some agents do not notice that the API server is gone");
            sleep(Duration::from_millis(250));
        }
        let (mut connected, mut busiest) = (0, 0);
        let agents = &mut self.agents;
        let (outage, took) = std::thread::scope(|scope| {
            // Agents come back before the API server calls itself ready.
            // One whose start hooks miss their deadline ends itself, and a control plane then starts it again.
            let start = scope.spawn(|| {
                let is_ready = |_: &u32| self.cluster.lab(&["api", "start"]).status().is_ok_and(|it| it.success());
                Some(((1..=MOST_STARTS).find(is_ready)?, stopped.elapsed()))
            });
            while connected < self.size && stopped.elapsed() < PATIENCE {
                let began = Instant::now();
                sleep(Duration::from_secs(1));
                let now = agents.census()?.connected;
                busiest = busiest.max(u128::from(now.saturating_sub(connected)) * 1000 / began.elapsed().as_millis());
                connected = now;
            }
            let took = stopped.elapsed();
            anyhow::Ok((start.join().ok().flatten(), took))
        })?;
        let (starts, outage) = outage.context("the API server did not start")?;
        self.table.judge(
            "API server restart: agents that return",
            &format!("{connected} in {}, at most {busiest} a second", time(took)),
            &format!("{} until it is ready, at start {starts}", time(outage)),
            "all",
            connected == self.size,
        );
        // Only a controller that is back shows a label.
        self.sample()?;
        self.sample()?;
        self.judge_disturbance(mark, effects)?;
        let pool = self.cluster.get("sandboxpool", POOL);
        ensure!(pool.is("Ready"), "the pool is not Ready again: {}", pool.summary());
        self.judge_controller_memory("through both restarts")
    }

    fn judge_disturbance(&mut self, mark: AuditMark, effects: usize) -> Result<()> {
        sleep(AFTERMATH);
        let mut writes = self.writes_since(mark);
        writes.retain(|write| write.resource.contains("nodes") && write.name != SPARE);
        let changes = self.agents.census()?.effects - effects;
        self.table.expect_none("- changes to hosts, Nodes and SandboxNodes", changes + writes.len());
        Ok(())
    }

    pub(super) fn judge_controller_memory(&mut self, when: &str) -> Result<()> {
        let peak = Usage::of(self.controller.pid())?.peak;
        self.table.limit_memory(&format!("Controller's peak RSS {when}"), peak, 40);
        Ok(())
    }
}
