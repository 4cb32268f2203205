//! What follows from a step or a job that has ended.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::Reason;

use super::memory::Memory;
use super::{proof, reconnect};
use crate::model::{Action, ChangeEvent, Error, Event, Job, Output, Purpose, Result, State, Step, later};

/// A node that takes longer than this to go down is not going down.
const SHUTDOWN: Duration = Duration::from_mins(5);

pub struct Moment {
    pub now: Timestamp,
    pub took: Duration,
    /// From 0 to 1.
    pub chance: f64,
    /// Or systemd does not answer.
    pub is_shutting_down: bool,
}

/// Gives what the outcome amounts to, and what to store for it.
pub fn conclude(
    memory: &mut Memory,
    state: &State,
    action: &Action,
    output: Result<Output>,
    Moment { now, took, chance, is_shutting_down }: Moment,
) -> (Result<()>, Option<Event>) {
    if matches!(action.step, Step::RestartRuntime) {
        memory.kubelet_back_at = Some(reconnect::expected_at(took, now));
    }
    let result = match (action.job(), output) {
        (Some(Job::Probe(probe)), Ok(output)) => proof::record(memory, state, action, probe, output),
        (_, output) => output.map(|output| succeeded(memory, action, output, now)),
    };
    let Err(mut error) = result else {
        let needs_proof = !matches!(action.step, Step::EditConfig | Step::LoadModules);
        let repaired = || Event::Repaired { step: action.key().to_string(), needs_proof };
        return (Ok(()), (action.purpose == Purpose::Repair).then(repaired));
    };
    let is_excused = is_shutting_down && !error.is_transient() && state.change.is_some();
    // Much fails on a node that is going down, and none of it is the change's fault.
    if is_excused && later(*memory.excused_since.get_or_insert(now), SHUTDOWN) > now {
        error = Error::new(Reason::NodeBusy, "systemd is shutting down, or does not answer");
    }
    // The retry matters only if the failure cannot be stored.
    memory.retry_later(action.key(), error.clone(), state.change.is_some(), (now, chance));
    let is_forward = action.purpose == Purpose::Change || matches!(action.step, Step::Commit(_));
    let ended = state.change.as_ref().filter(|change| {
        is_forward
            && !error.is_transient()
            // Space comes back, and a rollback would need some too.
            && error.reason != Reason::DiskFull
            && change.failure.is_none()
            && change.target.config_version == action.subject.version()
    });
    let failed = ended.map(|change| {
        memory.forget_steps();
        let failed = ChangeEvent::Failed { step: action.step.name(), error: error.clone(), at: now };
        Event::Change(change.grant.clone(), failed)
    });
    (Err(error), failed)
}

fn succeeded(memory: &mut Memory, action: &Action, output: Output, now: Timestamp) {
    memory.retries.remove(&action.key());
    *memory.successes.entry(action.key()).or_default() += 1;
    match &action.step {
        Step::Run(Job::Audit(dir)) => {
            memory
                .audits
                .insert(dir.clone(), (now, if let Output::Damage(damage) = output { Some(damage) } else { None }));
        }
        Step::Run(Job::Stage(payload)) => drop(memory.audits.insert(payload.dir.clone(), (now, None))),
        Step::CheckAdmission(_) => {
            memory.admitted.insert(action.subject.version().to_owned(), now);
        }
        Step::CheckConfig(config) => memory.checked_config = Some(config.clone()),
        Step::Reboot => memory.reboot_requested = true,
        Step::Commit(Event::Change(_, ChangeEvent::RolledBack)) => memory.forget_steps(),
        Step::Switch | Step::Tidy | Step::DisarmGuard | Step::Commit(Event::Change(_, ChangeEvent::Released(_))) => {}
        // A proof holds for the host as it was, and is used once.
        _ => memory.proofs.clear(),
    }
}
