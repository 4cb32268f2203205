//! The guard: a copy of the agent that systemd runs during a risky change.
//!
//! A dead container runtime cannot restart a dead agent, so the guard runs the agent's own rollback in its place.

pub mod unit;

use std::time::Duration;

use sandbar_api::reasons::node as reason;

use crate::agent::{Agent, Pass};
use crate::decide::Outage;
use crate::host::journal;
use crate::host::lock::HostLock;
use crate::problem::{Problem, Result};

const POLL: Duration = Duration::from_secs(1);

/// Returns once no change is under way.
pub fn watch(agent: &mut Agent) -> Result<()> {
    let (timeout, mut outage) = (agent.settings.guard_timeout, Outage::default());
    let (mut unattended, mut nudged) = (Outage::default(), false);
    loop {
        agent.store.refresh(&agent.root)?;
        let Some(change) = agent.store.record().change.clone() else { return Ok(()) };
        let (system, now) = (&*agent.system, agent.system.now());
        if system.ask_cri(&change.runtime.socket).is_ok() {
            outage = Outage::default();
            // containerd 1.7 can miss the end of a container that dies while it restarts. It then never starts the
            // agent again, until another restart shows it the truth.
            let may_nudge = change.progress.disturbed && !change.progress.released && !nudged;
            match may_nudge.then(|| HostLock::try_take(&agent.root).ok().flatten()).flatten() {
                Some(_lock) if unattended.is_overdue(now, timeout, true) => {
                    nudged = true;
                    let error = system.restart_unit(&change.runtime.unit, timeout).err().map(|it| it.to_string());
                    tracing::warn!(unit = change.runtime.unit, error, "no agent came back, so restarted once more");
                }
                Some(_) => unattended.go_on(now, false),
                None => unattended = Outage::default(),
            }
        } else {
            unattended = Outage::default();
            outage.go_on(now, system.is_stopped(&change.runtime.unit));
        }
        let overdue = |timeout| outage.is_overdue(now, timeout, change.progress.released);
        // A living agent holds the lock and rolls back by itself. One that has not noticed by now is hung.
        if overdue(timeout)
            && let lock = HostLock::try_take(&agent.root).ok().flatten()
            && (lock.is_some() || (change.failure.is_none() && overdue(timeout * 3)))
        {
            let message = format!("{} stayed down with no agent at work, so the guard took over", change.runtime.unit);
            let log_tail = journal::tail(system, &change.runtime.unit, change.grant.at.0);
            let problem = Problem::new(reason::GUARD_REVERTED, message).with_log_tail(log_tail);
            tracing::warn!(cause = problem.message, journal = problem.log_tail, "restoring the last good state");
            agent.store.update(&agent.root, |record| record.fail("RestartRuntime", &problem, now))?;
            revert(agent);
            outage = Outage::default();
        }
        agent.system.sleep(POLL);
    }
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
