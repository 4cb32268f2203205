//! Finds the kubelet's container runtime and asks it how it stands.

use std::collections::BTreeSet;

use sandbar_api::reasons::node as reason;
use sandbar_runtime_config::{Runtime, detect};

use crate::host::{Cri, Host};
use crate::problem::{Problem, Result};
use crate::record::Change;
use crate::settings::Settings;

pub struct RuntimeSeen {
    pub runtime: Option<Runtime>,
    pub version: Option<String>,
    /// Without our own probe pods.
    pub cri: Result<Cri>,
}

/// Remembers what holds for as long as the runtime is not restarted, which saves walking `/proc` at every step.
#[derive(Default)]
pub struct RuntimeFinder {
    runtime: Option<Runtime>,
    run: Option<String>,
    unit_kills_pods: Option<bool>,
}

impl RuntimeFinder {
    pub fn look(&mut self, host: Host, settings: &Settings, change: Option<&Change>) -> RuntimeSeen {
        if let Some(change) = change {
            self.runtime = Some(change.runtime.clone());
        }
        let mut answer = self.runtime.as_ref().map(|runtime| ask(host, runtime));
        let run = |answer: &Option<Result<Cri>>| answer.as_ref()?.as_ref().ok().map(|cri| cri.run.clone());
        let mut not_found = None;
        if change.is_none() && (self.run.is_none() || run(&answer) != self.run) {
            match detect(&host.system.processes(), host.root, &settings.overrides()) {
                Ok(found) => {
                    answer = Some(ask(host, &found));
                    *self = Self { run: run(&answer), runtime: Some(found), unit_kills_pods: None };
                }
                // A runtime that was known and is now gone is down, not unknown.
                Err(refusal) => not_found = Some(refusal.into()),
            }
        }
        let unknown = || Problem::new(reason::RUNTIME_NOT_FOUND, "no container runtime is known");
        let mut cri = answer.unwrap_or_else(|| Err(not_found.unwrap_or_else(unknown)));
        if let Ok(cri) = &mut cri {
            cri.sandboxes.retain(|sandbox| !sandbox.is_in(&settings.probe_namespace));
        }
        let version = cri.as_ref().ok().map(|cri| &cri.version).or(change.map(|change| &change.runtime_version));
        RuntimeSeen { runtime: self.runtime.clone(), version: version.cloned(), cri }
    }

    /// Whether a restart would end pods, given the handlers that are ours.
    pub fn restart_harms_pods(&mut self, host: Host, seen: &RuntimeSeen, ours: &BTreeSet<String>) -> Result<bool> {
        let (Some(runtime), Ok(cri)) = (&seen.runtime, &seen.cri) else { return Ok(false) };
        let kills = match self.unit_kills_pods {
            Some(known) => known,
            None => *self.unit_kills_pods.insert(unit_kills_pods(host, runtime)?),
        };
        // CRI-O keeps ordinary pods in scopes of their own, but does not reliably find VM shims again.
        Ok(if runtime.is_crio() { cri.sandboxes.iter().any(|it| ours.contains(&it.handler)) } else { kills })
    }
}

fn unit_kills_pods(host: Host, runtime: &Runtime) -> Result<bool> {
    let unit = host.system.unit(&runtime.unit).map_err(|error| {
        Problem::new(reason::RUNTIME_UNSUPPORTED, format!("cannot ask systemd about {}: {error}", runtime.unit))
    })?;
    Ok(!runtime.restarts_itself() && !["process", "none"].contains(&unit.kill_mode.as_str()))
}

fn ask(host: Host, runtime: &Runtime) -> Result<Cri> {
    host.system.ask_cri(&runtime.socket).map_err(|error| {
        tracing::debug!(%error, "the container runtime does not answer");
        // The error's own words vary, and each variation would be a status write.
        let message = format!("{} does not answer at {}", runtime.unit, runtime.socket.display());
        Problem::new(reason::RUNTIME_UNAVAILABLE, message)
    })
}
