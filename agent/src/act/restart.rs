//! Restarts the container runtime, and waits until its CRI answers.

use std::io;
use std::time::Duration;

use sandbar_api::Reason;
use sandbar_runtime_config::Runtime;

use super::Executor;
use crate::host::{CriError, journal};
use crate::model::{ChangeEvent, Error, Resolved, Result, later};

const POLL: Duration = Duration::from_millis(10);
const PROBE_EXIT: Duration = Duration::from_secs(10);

impl Executor<'_> {
    pub(super) fn restart_runtime(&mut self, subject: &Resolved) -> Result<()> {
        let (system, runtime) = (self.host.system, self.runtime()?.0.clone());
        let timeout = self.settings.start_timeout(Some(&runtime));
        self.await_probes();
        self.remove_stopped_sandboxes(subject);
        self.share_storage(subject);
        self.advance(ChangeEvent::Restarting)?;
        let (since, outdated) = (system.now(), self.observed.cri().map(|cri| cri.invocation.as_str()));
        if !(runtime.restarts_itself()
            && self.await_answer(&runtime, outdated, self.settings.guard_timeout / 2).is_ok())
        {
            let restarted = self.restart_unit(&runtime, outdated, timeout).map_err(|error| error.to_string());
            restarted.and_then(|()| self.await_answer(&runtime, outdated, timeout)).map_err(|cause| {
                let message = format!("{} did not come back: {cause}", runtime.unit);
                let log_tail = journal::tail(system, &runtime.unit, since);
                Error::new(Reason::RuntimeRestartFailed, message).with_log_tail(log_tail)
            })?;
        }
        self.advance(ChangeEvent::Restarted)
    }

    /// A distribution's unit may go on starting long after its CRI is back. To restart it again would only set it back.
    fn restart_unit(&self, runtime: &Runtime, outdated: Option<&str>, timeout: Duration) -> io::Result<()> {
        let system = self.host.system;
        let (deadline, result) = (later(system.now(), timeout * 10), system.restart_unit(&runtime.unit, timeout));
        let answers = || system.ask_cri(&runtime.socket).is_ok_and(|cri| Some(cri.invocation.as_str()) != outdated);
        if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::TimedOut) {
            return result;
        }
        while answers() && system.now() < deadline {
            match &*system.unit(&runtime.unit)?.state {
                "active" => return Ok(()),
                "activating" => system.sleep(Duration::from_secs(1)),
                _ => break,
            }
        }
        result
    }

    fn await_answer(&self, runtime: &Runtime, outdated: Option<&str>, timeout: Duration) -> Result<(), String> {
        let system = self.host.system;
        let (deadline, mut pause) = (later(system.now(), timeout), POLL);
        loop {
            let cause = match system.ask_cri(&runtime.socket) {
                Ok(cri) if Some(cri.invocation.as_str()) != outdated => return Ok(()),
                Ok(_) => {
                    format!("{} is still served by the same process; check the unit's name", runtime.socket.display())
                }
                Err(error @ CriError::NotServed) => return Err(error.to_string()),
                Err(error) => error.to_string(),
            };
            if system.now() >= deadline {
                return Err(cause);
            }
            system.sleep(pause);
            pause = (pause + pause / 8).min(Duration::from_secs(1));
        }
    }

    /// A sandbox whose handler is gone cannot be stopped, and a deleted probe's takes a moment to end.
    pub(super) fn await_probes(&self) {
        let (system, Ok((runtime, _))) = (self.host.system, self.runtime()) else { return };
        let deadline = later(system.now(), PROBE_EXIT);
        let any_left = || {
            let cri = system.ask_cri(&runtime.socket);
            cri.is_ok_and(|cri| cri.sandboxes.iter().any(|it| it.pod.namespace == self.settings.probe_namespace))
        };
        while any_left() && system.now() < deadline {
            system.sleep(POLL * 10);
        }
    }
}
