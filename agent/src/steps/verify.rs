//! Proves each handler with a probe pod, and records the new last good state.

use sandbar_api::reasons::node as reason;
use sandbar_api::{Handler, HandlerStatus, Verification, text};

use super::Workbench;
use crate::cluster::Probe;
use crate::host::journal;
use crate::observe::Survey;
use crate::problem::{Problem, Result};

impl Workbench<'_> {
    pub(super) fn verify(&mut self, subject: &Survey) -> Result<()> {
        let handlers: Result<Vec<_>> = subject.target.handlers().map(|handler| self.verify_handler(handler)).collect();
        let (root, fingerprint) = (self.host.root, self.seen.fingerprint());
        if handlers.as_ref().is_err_and(|problem| !problem.is_passing()) {
            self.store.update(root, |record| record.installed(|installed| installed.verified_on = None))?;
        }
        let handlers = handlers?;
        let pending = handlers.iter().find_map(|handler| handler.message.clone());
        self.check_runtime_outlived_probes(pending.is_none())?;
        self.store.update(root, |record| record.verified(&subject.target, handlers, fingerprint))?;
        pending.map_or(Ok(()), |why| Err(Problem::new(reason::PROBE_PENDING, why)))
    }

    /// A dead container runtime leaves a probe pending, just as a full node does, and that must not end the change.
    fn check_runtime_outlived_probes(&mut self, passed: bool) -> Result<()> {
        let runtime = self.runtime()?.0.clone();
        let run = self.host.system.ask_cri(&runtime.socket).ok().map(|cri| cri.run);
        if run.as_ref() == self.seen.cri().map(|cri| &cri.run) {
            return Ok(());
        }
        let change = self.store.record().change.clone();
        self.store.refresh(self.host.root)?;
        let guard_stepped_in = self.store.record().change != change;
        if passed && run.is_some() && !guard_stepped_in {
            return Ok(());
        }
        let message = format!("{} went down during the probe", runtime.unit);
        let fails = !passed && !guard_stepped_in && change.is_some();
        let reason = if fails { reason::RUNTIME_RESTART_FAILED } else { reason::RUNTIME_UNAVAILABLE };
        Err(self.with_journal(Problem::new(reason, message)))
    }

    fn verify_handler(&self, Handler { name, verify, .. }: &Handler) -> Result<HandlerStatus> {
        let listed =
            HandlerStatus { name: name.clone(), verified: Verification::Handler, guest_kernel: None, message: None };
        let pending = |why: &str| Ok(HandlerStatus { message: Some(text::message(why)), ..listed.clone() });
        let class = match self.spec.and_then(|spec| spec.runtime_classes.get(name)) {
            _ if *verify == Verification::Handler => return Ok(listed),
            None => return pending("no RuntimeClass names this handler"),
            Some(class) => class,
        };
        let since = self.host.system.now();
        let outcome = match self.cluster.probe(class) {
            // A rollback is too high a price for a hiccup.
            Probe::Failed(_) => self.cluster.probe(class),
            outcome => outcome,
        };
        match outcome {
            Probe::Sandboxed(release) => {
                let guest_kernel = release.map(|release| text::printable(&release).chars().take(128).collect());
                Ok(HandlerStatus { verified: Verification::Sandbox, guest_kernel, ..listed })
            }
            Probe::NotAdmitted(why) => pending(&format!("no probe pod could run yet: {}", journal::masked(&why))),
            Probe::Unreachable(why) => Err(Problem::new(reason::PROBE_PENDING, why)),
            Probe::NotSandboxed => {
                let message = format!("handler {name} ran the probe pod on the node's own kernel; correct its shim");
                Err(Problem::new(reason::NOT_SANDBOXED, message))
            }
            Probe::Failed(why) => {
                let message = format!("handler {name} could not run a pod: {}", journal::masked(&why));
                let log_tail = journal::tail(self.host.system, &self.runtime()?.0.unit, since);
                Err(Problem::new(reason::PROBE_FAILED, message).with_log_tail(log_tail))
            }
        }
    }
}
