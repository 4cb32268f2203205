//! What counts as proof that a handler works, and as proof that it does not.
//!
//! A version is at fault only if its probe fails twice while an ordinary pod, run after each try, does not.

use std::sync::Arc;

use sandbar_api::{HandlerStatus, Reason, Verification, text};

use super::context::Context;
use super::decision::{Decision, Stage};
use super::memory::Memory;
use crate::model::{Action, Error, HostDiff, Job, Output, PodOutcome, Probe, ProbeKind, Purpose, Result, State, Step};

/// A rollback is too high a price for a hiccup.
const TRIES: usize = 2;

/// Of one handler. A proof that has failed is an error, to be retried like any other.
#[derive(Clone)]
pub(super) enum Proof {
    Pending { next: ProbeKind, failures: Vec<Error> },
    Passed { guest_kernel: Option<String> },
}

/// The proven handlers, or what to do towards that.
pub(super) fn prove(
    context: &Context,
    diff: &Arc<HostDiff>,
    purpose: Purpose,
    cause: &str,
) -> Result<Vec<HandlerStatus>, Box<Decision>> {
    let prove = |name: &String, verified: Verification| {
        let proven = |guest_kernel| Ok(HandlerStatus { name: name.clone(), verified, guest_kernel, message: None });
        let kind = match context.memory.proofs.get(&(diff.version().to_owned(), name.clone())) {
            _ if verified == Verification::Handler => return proven(None),
            Some(Proof::Passed { guest_kernel }) => return proven(guest_kernel.clone()),
            Some(Proof::Pending { next, .. }) => *next,
            None => ProbeKind::Sandbox,
        };
        let Some(class) = context.spec().and_then(|spec| spec.runtime_classes.get(name)) else {
            let message = format!("no RuntimeClass names the handler {name}");
            return Err(Box::new(Decision::default().during(Stage::Waiting, Reason::ProbePending, message)));
        };
        let probe = Probe { handler: name.clone(), runtime_class: class.clone(), kind };
        let action = Action::new(Step::Run(Job::Probe(probe)), diff, cause).to(purpose);
        Err(Box::new(match context.last_error(&action) {
            None => context.attempt(action).during(Stage::Verifying, Reason::Verifying, cause),
            Some(error) if error.is_transient() => context.attempt(action).held_by(Stage::Waiting, error),
            Some(_) => context.attempt(action),
        }))
    };
    diff.handlers().map(|(_, handler)| prove(&handler.name, handler.verify)).collect()
}

/// `None` once the API server has said that it would admit the target's probes.
pub(super) fn check_admission(context: &Context, diff: &Arc<HostDiff>) -> Option<(Decision, Option<Error>)> {
    let probed = diff.handlers().filter(|(_, handler)| handler.verify == Verification::Sandbox);
    let classes =
        probed.filter_map(|(_, it)| context.spec()?.runtime_classes.get(&it.name).cloned()).collect::<Vec<_>>();
    let is_new = diff.version() != context.observed.last_good.version();
    if classes.is_empty() || !is_new || context.memory.admitted.contains(diff.version()) {
        return None;
    }
    let action = Action::new(Step::CheckAdmission(classes), diff, "the version will need a probe");
    let refusal = context.last_error(&action).cloned();
    Some((context.attempt(action), refusal))
}

/// Takes in one pod's outcome. A transient error is no answer, and any other a proof that has failed.
pub(super) fn record(memory: &mut Memory, state: &State, action: &Action, probe: &Probe, output: Output) -> Result<()> {
    let (key, name) = ((action.subject.version().to_owned(), probe.handler.clone()), &probe.handler);
    let mut failures = match memory.proofs.remove(&key) {
        Some(Proof::Pending { failures, .. }) => failures,
        _ => Vec::new(),
    };
    let has_restarted = state.change.as_ref().is_some_and(|change| change.progress.disturbed);
    let next = match (probe.kind, output) {
        (ProbeKind::Sandbox, Output::Pod(PodOutcome::Sandboxed(release), _)) => {
            let guest_kernel = release.map(|release| text::printable(&release).chars().take(128).collect());
            memory.proofs.insert(key, Proof::Passed { guest_kernel });
            memory.retries.remove(&action.key());
            return Ok(());
        }
        (ProbeKind::Sandbox, Output::Pod(PodOutcome::OnNodeKernel, _)) => {
            let message = format!("handler {name} ran the probe pod on the node's own kernel; correct its shim");
            return Err(Error::new(Reason::NotSandboxed, message));
        }
        (ProbeKind::Sandbox, Output::Pod(PodOutcome::Failed(why) | PodOutcome::TimedOut(why), journal)) => {
            let message = format!("handler {name} could not run a pod: {why}");
            failures.push(Error::new(Reason::ProbeFailed, message).with_log_tail(journal));
            Ok(ProbeKind::Ordinary)
        }
        (ProbeKind::Ordinary, Output::Pod(PodOutcome::Failed(why), journal)) if has_restarted => {
            let message = format!("no ordinary pod starts since the container runtime's restart: {why}");
            return Err(Error::new(Reason::RuntimeRestartFailed, message).with_log_tail(journal));
        }
        (ProbeKind::Ordinary, Output::Pod(PodOutcome::Failed(why) | PodOutcome::TimedOut(why), _)) => {
            Err(format!("an ordinary pod does not start either: {why}"))
        }
        (_, Output::Pod(PodOutcome::NoAnswer(why), _)) => Err(why),
        (_, Output::RuntimeDied(error)) => {
            failures.push(error);
            Ok(ProbeKind::Sandbox)
        }
        _ => Ok(ProbeKind::Sandbox),
    };
    match next {
        Ok(ProbeKind::Sandbox) if failures.len() >= TRIES => failures.pop().map_or(Ok(()), Err),
        Ok(next) => {
            memory.proofs.insert(key, Proof::Pending { next, failures });
            Ok(())
        }
        // An ordinary pod goes first from now on, since it needs no label and so closes no node.
        Err(why) => {
            memory.proofs.insert(key, Proof::Pending { next: ProbeKind::Ordinary, failures: Vec::new() });
            Err(Error::no_probe(&why))
        }
    }
}
