//! What becomes of a probe pod on a simulated node.

use sandbar_agent::model::{ApiError, PodOutcome, Probe, ProbeKind};

use crate::Machine;

/// What keeps probes from giving an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Quota,
    /// Every pod is silent until its deadline.
    SlowNetwork,
}

impl Machine {
    pub fn set_obstacle(&self, obstacle: Option<Obstacle>) {
        self.state().obstacle = obstacle;
    }

    pub(crate) fn admit(&self) -> Result<(), ApiError> {
        let is_refused = self.state().obstacle == Some(Obstacle::Quota);
        if is_refused { Err(ApiError::Refused("exceeded quota: full".into())) } else { Ok(()) }
    }

    pub fn run_probe(&self, probe: &Probe) -> PodOutcome {
        self.before("a probe");
        if let Err(refusal) = self.admit() {
            return PodOutcome::NoAnswer(refusal.to_string());
        }
        if self.state().dies_of_probes {
            self.state().served = None;
            return PodOutcome::NoAnswer("the kubelet did not take it up".into());
        }
        let obstacle = self.state().obstacle;
        match (obstacle, probe.kind) {
            (Some(_), _) => PodOutcome::TimedOut("it did not finish within 120s".into()),
            (None, ProbeKind::Ordinary) => PodOutcome::OnNodeKernel,
            (None, _) if self.can_run(&probe.handler) => PodOutcome::Sandboxed(Some("4.4.0".into())),
            (None, _) => PodOutcome::Failed("the shim is broken".into()),
        }
    }
}
