//! The guard: a copy of the agent that systemd runs during a risky change.
//!
//! A dead container runtime cannot restart a dead agent, so the guard runs the agent's own rollback in its place.

pub mod unit;

use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::reasons::node as reason;

use crate::agent::{Agent, Pass};
use crate::decide::{Outage, later};
use crate::host::journal;
use crate::host::lock::HostLock;
use crate::problem::{Problem, Result};
use crate::record::Change;

const POLL: Duration = Duration::from_secs(1);

/// Returns once no change is under way.
pub fn watch(agent: &mut Agent) -> Result<()> {
    let (mut outage, mut absence) = (Outage::default(), Absence::default());
    loop {
        agent.store.refresh(&agent.root)?;
        let Some(change) = agent.store.record().change.clone() else { return Ok(()) };
        if agent.system.ask_cri(&change.runtime.socket).is_ok() {
            outage = Outage::default();
            absence.look(agent, &change);
        } else {
            absence.since = None;
            outage.go_on(agent.system.now(), agent.system.is_stopped(&change.runtime.unit));
            if take_over_if_due(agent, &change, outage)? {
                outage = Outage::default();
            }
        }
        agent.system.sleep(POLL);
    }
}

/// How long no agent has been at work, though the container runtime is back from our restart.
///
/// containerd 1.7 can miss the end of a container that dies while it restarts. It then never starts the agent again,
/// until another restart shows it the truth.
#[derive(Default)]
struct Absence {
    since: Option<Timestamp>,
    restarted: bool,
}

impl Absence {
    fn look(&mut self, agent: &Agent, Change { runtime, progress, .. }: &Change) {
        let applies = progress.disturbed && !progress.released && !self.restarted;
        let Some(_lock) = applies.then(|| free_lock(agent)).flatten() else {
            self.since = None;
            return;
        };
        let (now, timeout) = (agent.system.now(), agent.settings.guard_timeout);
        if later(*self.since.get_or_insert(now), timeout) <= now {
            self.restarted = true;
            let error = agent.system.restart_unit(&runtime.unit, timeout).err().map(|it| it.to_string());
            tracing::warn!(unit = runtime.unit, error, "no agent came back, so restarted once more");
        }
    }
}

fn free_lock(agent: &Agent) -> Option<HostLock> {
    HostLock::try_take(&agent.root).ok().flatten()
}

/// Says whether it did.
fn take_over_if_due(agent: &mut Agent, change: &Change, outage: Outage) -> Result<bool> {
    let (now, timeout) = (agent.system.now(), agent.settings.guard_timeout);
    let overdue = |timeout| outage.is_overdue(now, timeout, change.progress.released);
    let lock = overdue(timeout).then(|| free_lock(agent)).flatten();
    // A living agent holds the lock and rolls back by itself. One that has not noticed by now is hung.
    let is_hung = change.failure.is_none() && overdue(timeout * 3);
    if lock.is_none() && !is_hung {
        return Ok(false);
    }
    let message = format!("{} stayed down with no agent at work, so the guard took over", change.runtime.unit);
    let log_tail = journal::tail(&*agent.system, &change.runtime.unit, change.grant.at.0);
    let problem = Problem::new(reason::GUARD_REVERTED, message).with_log_tail(log_tail);
    tracing::warn!(cause = problem.message, journal = problem.log_tail, "restoring the last good state");
    agent.store.update(&agent.root, |record| record.fail("RestartRuntime", &problem, now))?;
    revert(agent);
    Ok(true)
}

/// Goes on until the rollback is over, or the container runtime is back and can start an agent to report the rest.
fn revert(agent: &mut Agent) {
    while let Some(socket) = agent.store.record().change.as_ref().map(|change| change.runtime.socket.clone()) {
        if let Pass::Rest(_) = agent.pass() {
            if agent.system.ask_cri(&socket).is_ok() {
                return;
            }
            agent.system.sleep(POLL);
        }
    }
    tracing::info!("the last good state is back");
}
