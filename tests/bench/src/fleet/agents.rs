//! Starts the processes of [`super::worker`], and asks them how their agents are.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandbar_tests::Cluster;

use super::worker::{self, Census};
use crate::usage::Usage;

const PER_PROCESS: usize = 500;
const PATIENCE: Duration = Duration::from_mins(2);

pub struct Agents(Vec<Child>);

impl Agents {
    /// One process after another, as a DaemonSet's pods do not all start at once. Returns when all have reported.
    pub fn start(cluster: &Cluster, all: &[(String, String)]) -> Result<Self> {
        let mut agents = Self(Vec::new());
        for nodes in all.chunks(PER_PROCESS) {
            let log = File::options().append(true).create(true).open(cluster.directory().join("log/agents.log"))?;
            let mut command = cluster.command(std::env::current_exe()?);
            let mut child =
                command.arg(worker::ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn()?;
            for (name, token) in nodes {
                writeln!(child.stdin.as_mut().context("no pipe")?, "{name} {token}")?;
            }
            agents.0.push(child);
            let (began, started) = (Instant::now(), agents.0.len() * PER_PROCESS);
            while (agents.census()?.reported as usize) < started.min(all.len()) {
                ensure!(began.elapsed() < PATIENCE, "some agents do not report: {:?}", agents.census()?);
                std::thread::sleep(Duration::from_millis(250));
            }
        }
        Ok(agents)
    }

    pub fn census(&mut self) -> Result<Census> {
        self.0.iter_mut().try_fold(Census::default(), |sum, child| {
            let one = ask(child)?;
            Ok(Census {
                connected: sum.connected + one.connected,
                reported: sum.reported + one.reported,
                effects: sum.effects + one.effects,
            })
        })
    }

    /// Returns once every process has carried out the order.
    pub fn order(&mut self, order: &str) -> Result<()> {
        for child in &mut self.0 {
            writeln!(child.stdin.as_mut().context("no pipe")?, "{order}")?;
        }
        self.census().map(drop)
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        for child in &mut self.0 {
            ensure!(child.try_wait()?.is_none(), "a process of agents has ended; see the lab's log/agents.log");
        }
        Ok(())
    }

    pub fn cpu(&self) -> Result<Duration> {
        self.0.iter().map(|child| Ok(Usage::of(child.id().try_into()?)?.cpu)).sum()
    }

    pub fn stop(&mut self) {
        for child in &mut self.0 {
            drop(child.stdin.take());
        }
        for mut child in self.0.drain(..) {
            let _ = child.wait();
        }
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        self.stop();
    }
}

fn ask(child: &mut Child) -> Result<Census> {
    writeln!(child.stdin.as_mut().context("no pipe")?)?;
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
    serde_json::from_str(&line).context("a process of agents has ended")
}
