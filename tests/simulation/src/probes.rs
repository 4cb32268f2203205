//! What becomes of a probe pod on a simulated node.

use std::time::Duration;

use sandbar_agent::model::{ApiError, PodOutcome, Probe, ProbeKind, Settings};
use sandbar_api::PodName;

use crate::Machine;

/// What keeps probes from passing, though the host's files are as they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Quota,
    /// Every pod is silent until its deadline.
    SlowNetwork,
    Full,
    /// No sandbox starts, and ordinary pods do.
    DeadSandboxes,
    DeadOrdinaryPods,
    FailingChecks,
}

/// gRPC's backoff with the settings of the kubelet's CRI client, from a first failure at the start of the outage.
pub(crate) fn kubelet_reconnects_after(outage: Duration) -> Duration {
    let (mut next_try, mut pause) = (Duration::ZERO, Duration::from_millis(100));
    while next_try < outage {
        next_try += pause;
        pause = pause.mul_f64(1.6).min(Duration::from_secs(3));
    }
    next_try
}

impl Machine {
    /// How many pods came before the kubelet had reconnected. A real one would have failed them.
    pub fn early_pods(&self) -> usize {
        self.state().early_pods
    }

    pub fn set_obstacle(&self, obstacle: Option<Obstacle>) {
        let mut state = self.state();
        state.obstacle = obstacle;
        state.may_serve_unproven |= obstacle == Some(Obstacle::Full);
    }

    /// How many sandboxed probes have run.
    pub fn probes(&self) -> usize {
        self.state().probes
    }

    /// As Kata's RPM does at boot. The unit waits for its turn in all but the last minute.
    pub fn build_guest_image(&self, takes: Duration, succeeds: bool) {
        self.write("/usr/lib/systemd/system/kata-osbuilder-generate.service", "");
        self.state().guest_image = Some((self.clock.now() + takes, succeeds));
    }

    pub(crate) fn ask_about_guest_image(&self, command: &[&str]) -> Option<String> {
        let (ends, succeeds) =
            self.state().guest_image.filter(|_| command.last().is_some_and(|it| it.contains("osbuilder")))?;
        let answer = match ends.duration_since(self.clock.now()).as_nanos() {
            _ if command[0] == "journalctl" => "dracut: no space left\n",
            60_000_000_000.. => "ActiveState=inactive\nJob=7\n",
            1.. => "ActiveState=activating\nJob=7\n",
            _ if succeeds => "ActiveState=inactive\nJob=\n",
            _ => "ActiveState=failed\nJob=\n",
        };
        Some(answer.to_owned())
    }

    pub(crate) fn admit(&self) -> Result<(), ApiError> {
        let is_refused = self.state().obstacle == Some(Obstacle::Quota);
        if is_refused { Err(ApiError::Refused("exceeded quota: full".into())) } else { Ok(()) }
    }

    /// A check whose command is `false` fails.
    pub fn run_probe(&self, probe: &Probe, name: &str) -> (PodOutcome, Option<String>) {
        self.before("a probe");
        let is_early = self.clock.now() < self.state().kubelet_back_at;
        self.state().early_pods += usize::from(is_early);
        if let Err(refusal) = self.admit() {
            return (PodOutcome::NoAnswer(refusal.to_string()), None);
        }
        if self.state().dies_of_probes {
            self.state().served = None;
            return (PodOutcome::NoAnswer("the kubelet did not take it up".into()), None);
        }
        let obstacle = self.state().obstacle;
        let lacks_guest = self.state().guest_image.is_some_and(|(ends, succeeds)| !succeeds || self.clock.now() < ends);
        let outcome = match (obstacle, &probe.kind) {
            (Some(Obstacle::SlowNetwork), _) => PodOutcome::TimedOut("it did not finish within 120s".into()),
            (Some(Obstacle::Full), _) => PodOutcome::NoRoom("OutOfpods".into()),
            (Some(Obstacle::DeadOrdinaryPods), ProbeKind::Ordinary | ProbeKind::AfterRestart) => {
                PodOutcome::Failed("runc is gone".into())
            }
            (_, ProbeKind::Ordinary | ProbeKind::AfterRestart) => PodOutcome::OnNodeKernel,
            _ if lacks_guest => PodOutcome::Failed("there is no initrd".into()),
            (Some(Obstacle::DeadSandboxes), _) => PodOutcome::Failed("not a directory".into()),
            (_, ProbeKind::Check(check)) if check.command == ["false"] || obstacle == Some(Obstacle::FailingChecks) => {
                return (PodOutcome::Failed("it exited with code 1".into()), Some("no route to host".into()));
            }
            _ => self.run_sandbox(&probe.handler, name),
        };
        (outcome, None)
    }

    fn run_sandbox(&self, handler: &str, name: &str) -> PodOutcome {
        self.state().probes += 1;
        let dir = self.launch(handler, name, &PodName::new(&Settings::default().probe_namespace, name));
        let Some(dir) = dir.filter(|dir| self.works(handler, dir)) else {
            return PodOutcome::Failed("the shim is broken".into());
        };
        self.state().proven.insert(dir);
        PodOutcome::Sandboxed(Some("4.4.0".into()))
    }
}
