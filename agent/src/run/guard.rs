//! The guard: a copy of the agent that systemd runs during a risky change.
//!
//! A dead container runtime cannot restart a dead agent, so the guard runs the agent's own rollback in its place.

use std::time::Duration;

use sandbar_api::Reason;

use super::agent::{Agent, Pass};
use crate::decide::{GuardStep, GuardWatch};
use crate::host::journal;
use crate::host::lock::HostLock;
use crate::model::{Change, ChangeEvent, Error, Event, Result, Step};

const POLL: Duration = Duration::from_secs(1);

/// Returns once no change is under way.
pub fn watch(agent: &mut Agent) -> Result<()> {
    let (system, timeout, mut watch) =
        (agent.world.system.clone(), agent.world.settings.guard_timeout, GuardWatch::default());
    loop {
        agent.store.refresh()?;
        let Some(change) = agent.store.state().change.clone() else { return Ok(()) };
        let (unit, mut lock) = (&change.runtime.unit, None);
        let has_no_agent = || {
            lock = HostLock::try_take(&agent.root).ok().flatten();
            lock.is_some()
        };
        let step = match system.ask_cri(&change.runtime.socket) {
            Ok(_) => watch.runtime_is_up(&change, (system.now(), timeout), has_no_agent),
            Err(_) => watch.runtime_is_down(&change, (system.now(), timeout), system.is_stopped(unit), has_no_agent),
        };
        match step {
            Some(GuardStep::RestartRuntime) => {
                let error = system.restart_unit(unit, timeout).err().map(|it| it.to_string());
                tracing::warn!(unit, error, "no agent came back, so restarted once more");
            }
            Some(GuardStep::RollBack) => roll_back(agent, &change)?,
            None => {}
        }
        drop(lock);
        system.sleep(POLL);
    }
}

/// Goes on until the rollback is over, or the container runtime is back and can start an agent to report the rest.
fn roll_back(agent: &mut Agent, Change { runtime, grant, failure, .. }: &Change) -> Result<()> {
    let system = agent.world.system.clone();
    let message = format!("{} stayed down with no agent at work, so the guard took over", runtime.unit);
    let error =
        Error::new(Reason::GuardReverted, message).with_log_tail(journal::tail(&*system, &runtime.unit, grant.at.0));
    tracing::warn!(cause = error.message, journal = error.log_tail, "restoring the last good state");
    if failure.is_none() {
        let failed = ChangeEvent::Failed { step: Step::RestartRuntime.name(), error, at: system.now() };
        agent.store.commit(Event::Change(grant.clone(), failed))?;
    }
    while agent.store.state().change.is_some() {
        if let Pass::Requeue(_) = agent.pass() {
            if system.ask_cri(&runtime.socket).is_ok() {
                return Ok(());
            }
            system.sleep(POLL);
        }
    }
    tracing::info!("the last good state is back");
    Ok(())
}
