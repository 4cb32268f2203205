//! Finds the kubelet's container runtime and asks it how it stands.

use std::collections::BTreeSet;

use sandbar_api::Reason;
use sandbar_runtime_config::{Planner, Process, Runtime, detect};

use super::loaded::ConfigHistory;
use super::needs::Answers;
use crate::host::{Host, System};
use crate::model::{Change, CriStatus, Error, ObservedRuntime, Result, Settings};

/// Remembers what holds for as long as the runtime is not restarted, which saves walking `/proc` at every step.
#[derive(Default)]
pub struct RuntimeFinder {
    runtime: Option<Runtime>,
    invocation: Option<String>,
    last: Option<CriStatus>,
    /// Only for the moments in which systemd does not answer, since a reload may change it.
    unit_kills_all: Option<bool>,
    pub(super) configs: ConfigHistory,
    pub(super) answers: Answers,
    pub(super) planner: Planner,
}

impl RuntimeFinder {
    pub fn look(&mut self, host: Host, settings: &Settings, change: Option<&Change>) -> ObservedRuntime {
        if let Some(change) = change {
            self.runtime = Some(change.runtime.clone());
        }
        let mut answer = self.runtime.as_ref().map(|runtime| ask(host.system, settings, runtime));
        let invocation =
            |answer: &Option<Result<CriStatus>>| answer.as_ref()?.as_ref().ok().map(|cri| cri.invocation.clone());
        let mut not_found = None;
        if change.is_none() && (self.invocation.is_none() || invocation(&answer) != self.invocation) {
            match detect(&host.system.processes(), host.root, &settings.overrides()) {
                Ok(found) => {
                    answer = Some(ask(host.system, settings, &found));
                    (self.invocation, self.runtime, self.unit_kills_all) = (invocation(&answer), Some(found), None);
                }
                // A runtime that was known and is now gone is down, not unknown.
                Err(refusal) => not_found = Some(refusal.into()),
            }
        }
        let unknown = || Error::new(Reason::RuntimeNotFound, "no container runtime is known");
        let cri = answer.unwrap_or_else(|| Err(not_found.unwrap_or_else(unknown)));
        self.last = cri.as_ref().ok().cloned();
        let version = cri.as_ref().ok().map(|cri| &cri.version).or(change.map(|change| &change.runtime_version));
        ObservedRuntime { runtime: self.runtime.clone(), version: version.cloned(), cri }
    }

    /// Whether the runtime's answer differs from the last look's. `None` if it has stopped answering.
    pub fn has_changed(&self, system: &dyn System, settings: &Settings) -> Option<bool> {
        let answer = self.runtime.as_ref().and_then(|runtime| ask(system, settings, runtime).ok());
        (answer.is_some() || self.last.is_none()).then(|| answer != self.last)
    }

    /// Whether a restart would end pods, given those of our handlers that have a shim.
    pub fn restart_harms_pods(
        &mut self,
        host: Host,
        observed: &ObservedRuntime,
        ours: &BTreeSet<String>,
    ) -> Result<bool> {
        let (Some(runtime), Ok(cri)) = (&observed.runtime, &observed.cri) else { return Ok(false) };
        let kills_all = unit_kills_all(host, runtime).or_else(|error| self.unit_kills_all.ok_or(error))?;
        self.unit_kills_all = Some(kills_all);
        if !runtime.is_crio() {
            return Ok(kills_all);
        }
        // CRI-O does not reliably find VM shims again, even those that live.
        let in_unit = |process: &Process| process.unit.as_ref() == Some(&runtime.unit) && serves_a_pod(process, cri);
        Ok(cri.sandboxes.iter().any(|it| ours.contains(&it.handler))
            || (kills_all && host.system.pod_monitors().iter().any(in_unit)))
    }
}

/// A probe's shim does not, nor does the conmon of a passing `exec`.
fn serves_a_pod(monitor: &Process, cri: &CriStatus) -> bool {
    match monitor.flag(&["id"]) {
        Some(id) => cri.sandboxes.iter().any(|sandbox| sandbox.id == id),
        None => !monitor.has_word("-e") && !monitor.has_word("--exec"),
    }
}

fn unit_kills_all(host: Host, runtime: &Runtime) -> Result<bool> {
    let unit = host.system.unit(&runtime.unit).map_err(|error| {
        Error::new(Reason::RuntimeUnsupported, format!("cannot ask systemd about {}: {error}", runtime.unit))
    })?;
    Ok(!runtime.restarts_itself() && !["process", "none"].contains(&unit.kill_mode.as_str()))
}

fn ask(system: &dyn System, settings: &Settings, runtime: &Runtime) -> Result<CriStatus> {
    let mut cri = system.ask_cri(&runtime.socket).map_err(|error| {
        tracing::debug!(%error, "the container runtime does not answer");
        // The error's own words vary, and each variation would be a status write.
        let message = format!("{} does not answer at {}", runtime.unit, runtime.socket.display());
        Error::new(Reason::RuntimeUnavailable, message)
    })?;
    cri.sandboxes.retain(|sandbox| sandbox.pod.namespace != settings.probe_namespace);
    cri.sandboxes.sort();
    Ok(cri)
}
