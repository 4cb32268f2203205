//! What counts as proof that a handler works, and as proof that it does not.
//!
//! A version is at fault only if its probe fails twice while an ordinary pod, run after each try, does not.

use std::sync::Arc;

use sandbar_api::{Check, Handler, HandlerStatus, Reason, Runtime, SnapshotterType, Verification, short_hash, text};

use super::context::Context;
use super::decision::{Decision, Stage};
use super::memory::Memory;
use crate::model::{
    Action, Error, HostDiff, Images, Job, Output, PodOutcome, Probe, ProbeKind, Purpose, ResolvedExtension, Result,
    State, Step,
};

/// A rollback is too high a price for a hiccup.
const TRIES: usize = 2;

/// Of one handler, so far. A proof that has failed is an error, to be retried like any other.
#[derive(Default)]
pub(super) struct Proof {
    /// With the guest's kernel, if that is known.
    passed: Option<HandlerStatus>,
    passed_checks: Vec<String>,
    /// Of the probe or the check that is being tried.
    failures: Vec<Error>,
    ordinary_pod_is_next: bool,
}

/// Why there is no proof yet.
pub(super) struct Pending {
    pub decision: Decision,
    /// Of the last try.
    pub error: Option<Error>,
}

pub(super) type Progress<T> = Result<T, Box<Pending>>;

/// One target's probes and checks.
pub(super) struct Prover<'a> {
    pub context: &'a Context<'a>,
    pub diff: &'a Arc<HostDiff>,
    pub purpose: Purpose,
    pub cause: &'a str,
}

impl Prover<'_> {
    /// Those that can run now.
    pub fn handlers(&self) -> impl Iterator<Item = (&ResolvedExtension, &Handler)> {
        self.diff.handlers().filter(|(_, handler)| !self.diff.unmet.contains_key(&handler.name))
    }

    /// The handlers in `standing` keep that proof.
    pub fn probe(&self, standing: &[HandlerStatus]) -> Progress<Vec<HandlerStatus>> {
        let probe = |name: &String, verify| match self.proof(name) {
            _ if let Some(proof) = standing.iter().find(|it| it.name == *name) => Ok(proof.clone()),
            _ if verify == Verification::Handler => Ok(listed(name, None)),
            Some(Proof { passed: Some(passed), .. }) => Ok(passed.clone()),
            Some(Proof { ordinary_pod_is_next: true, .. }) => Err(self.run(name, ProbeKind::Ordinary)),
            _ => Err(self.run(name, ProbeKind::Sandbox)),
        };
        self.handlers().map(|(_, handler)| probe(&handler.name, handler.verification())).collect()
    }

    /// Gives [`checks_hash`] once all have passed.
    pub fn check(&self) -> Progress<Option<String>> {
        for check in checks(self.context) {
            // A pod that costs money is started only where the user has asked for one.
            let applies = |(extension, it): &(&ResolvedExtension, &Handler)| {
                (check.handlers.contains(&it.name) || (check.handlers.is_empty() && !it.is_remote(extension.runtime)))
                    && (self.purpose == Purpose::Change || it.is_verified_periodically(extension.runtime))
            };
            let is_due =
                |name: &&String| self.proof(name).is_none_or(|proof| !proof.passed_checks.contains(&check.name));
            if let Some(handler) = self.handlers().filter(applies).map(|(_, it)| &it.name).filter(is_due).min() {
                return Err(self.run(handler, ProbeKind::Check(check.clone())));
            }
        }
        Ok(checks_hash(self.context))
    }

    /// `None` once an ordinary pod has been tried.
    pub fn after_restart(&self) -> Option<Decision> {
        let probe = Probe { kind: ProbeKind::AfterRestart, ..Probe::default() };
        let is_due = self.proof(&probe.handler).is_none_or(|proof| proof.passed.is_none());
        let action = Action::new(Step::Run(Job::Probe(probe)), self.diff, "the container runtime was restarted");
        is_due.then(|| Decision { jobs: vec![action.to(self.purpose)], ..Decision::default() })
    }

    fn proof(&self, handler: &str) -> Option<&Proof> {
        self.context.memory.proofs.get(&(self.diff.version().to_owned(), handler.to_owned()))
    }

    fn run(&self, handler: &str, kind: ProbeKind) -> Box<Pending> {
        let Self { context, diff, purpose, cause } = self;
        let Some(class) = context.spec().and_then(|spec| spec.runtime_classes.get(handler)) else {
            let error = Error::no_probe(&format!("no RuntimeClass names the handler {handler}"));
            return Box::new(Pending {
                decision: Decision::default().held_by(Stage::Waiting, &error),
                error: Some(error),
            });
        };
        // The kubelet admits such a pod only on a node that its RuntimeClass selects. Between two tries the labels stay.
        let needs_labels = kind != ProbeKind::Ordinary || self.proof(handler).is_some_and(|it| !it.failures.is_empty());
        let mut probe = Probe { handler: handler.to_owned(), runtime_class: class.clone(), kind, ..Probe::default() };
        if let Some((extension, it)) =
            diff.handlers().find(|(_, it)| it.name == handler && probe.kind != ProbeKind::Ordinary)
        {
            probe.may_share_kernel = it.verification() == Verification::Pod;
            probe.tries_limit = probe.kind == ProbeKind::Sandbox && extension.runtime == Runtime::GVisor;
            probe.images = images(extension, it);
        }
        let action = Action::new(Step::Run(Job::Probe(probe)), diff, cause).to(*purpose);
        let (error, mut decision) = (context.last_error(&action).cloned(), context.attempt(action));
        if needs_labels && !decision.jobs.is_empty() {
            decision.probed = diff.runnable();
        }
        let decision = match &error {
            None => decision.during(Stage::Verifying, Reason::Verifying, *cause),
            Some(error) if error.is_transient() => decision.held_by(Stage::Waiting, error),
            Some(_) => decision,
        };
        Box::new(Pending { decision, error })
    }
}

fn images(extension: &ResolvedExtension, handler: &Handler) -> Images {
    let own = extension.snapshotter_of(handler);
    let is_nydus = extension.runtime == Runtime::Kata && own.is_some_and(|it| it.type_ == SnapshotterType::Nydus);
    match handler.snapshotter {
        _ if handler.guest_pull || is_nydus => Images::InGuest,
        Some(_) => Images::Unpacked,
        None => Images::AsUsual,
    }
}

/// A handler that the container runtime serves, and why no more is known of it.
pub(super) fn listed(name: &str, why: Option<&Error>) -> HandlerStatus {
    let message = why.map(|error| text::message(&error.message));
    HandlerStatus {
        name: name.to_owned(),
        verified: Verification::Handler,
        guest_kernel: None,
        limits_ignored: false,
        message,
    }
}

fn checks<'a>(context: &Context<'a>) -> &'a [Check] {
    context.spec().map_or(&[], |spec| &spec.verification.checks)
}

/// Tells one set of checks from another.
pub(super) fn checks_hash(context: &Context) -> Option<String> {
    let checks = checks(context);
    (!checks.is_empty()).then(|| short_hash(&serde_json::json!(checks).to_string(), 10))
}

/// `None` once the API server has said that it would admit the target's probes.
pub(super) fn check_admission(context: &Context, diff: &Arc<HostDiff>) -> Option<(Decision, Option<Error>)> {
    let probed = diff.handlers().filter(|(_, handler)| handler.verification() != Verification::Handler);
    let classes =
        probed.filter_map(|(_, it)| context.spec()?.runtime_classes.get(&it.name).cloned()).collect::<Vec<_>>();
    let is_new = diff.version() != context.observed.last_good.version();
    if classes.is_empty() || !is_new || context.memory.admitted.contains_key(diff.version()) {
        return None;
    }
    let action = Action::new(Step::CheckAdmission(classes), diff, "the version will need a probe");
    let refusal = context.last_error(&action).cloned();
    Some((context.attempt(action), refusal))
}

/// Takes in one pod's outcome. A transient error is no answer, and any other a proof that has failed.
pub(super) fn record(memory: &mut Memory, state: &State, action: &Action, probe: &Probe, output: Output) -> Result<()> {
    let proof = memory.proofs.entry((action.subject.version().to_owned(), probe.handler.clone())).or_default();
    let has_restarted = state.change.as_ref().is_some_and(|change| change.progress.disturbed);
    match proof.record(probe, output, has_restarted) {
        Ok(true) => drop(memory.retries.remove(&action.key())),
        Ok(false) => {}
        Err(error) => {
            // After no answer an ordinary pod goes first, since it needs no label and so closes no node.
            (proof.failures, proof.ordinary_pod_is_next) = (Vec::new(), error.is_transient());
            return Err(error);
        }
    }
    Ok(())
}

impl Proof {
    /// Says whether the probe or the check has passed.
    fn record(
        &mut self,
        Probe { handler, kind, may_share_kernel, .. }: &Probe,
        output: Output,
        has_restarted: bool,
    ) -> Result<bool> {
        let (outcome, log) = match output {
            Output::Pod(outcome, log) => (outcome, log),
            Output::RuntimeDied(error) => return self.failed(error, false),
            _ => return Ok(false),
        };
        let error = |reason, message: String| Error::new(reason, message).with_log_tail(log.clone());
        let since_restart = |why: &str| {
            let message = format!("no ordinary pod starts since the container runtime's restart: {why}");
            error(Reason::RuntimeRestartFailed, message)
        };
        match (kind, outcome) {
            (ProbeKind::Check(check), PodOutcome::NoAnswer(why) | PodOutcome::NoRoom(why)) => {
                Err(Error::new(Reason::ProbePending, format!("check {} cannot run: {why}", check.name)))
            }
            (ProbeKind::Check(check), PodOutcome::Failed(why) | PodOutcome::TimedOut(why)) => {
                let message = format!("check {} failed under handler {handler}: {why}", check.name);
                self.failed(error(Reason::CheckFailed, message), false)
            }
            (ProbeKind::Check(check), _) => {
                self.passed_checks.push(check.name.clone());
                self.failures.clear();
                Ok(true)
            }
            (ProbeKind::AfterRestart, PodOutcome::Failed(why)) => self.failed(since_restart(&why), false),
            // Whether the version works is the probe's question, and a disable must not wait for a quota.
            (ProbeKind::AfterRestart, _) => {
                self.passed = Some(listed(handler, None));
                Ok(false)
            }
            (_, PodOutcome::NoAnswer(why)) => Err(Error::no_probe(&why)),
            (_, PodOutcome::NoRoom(why)) => {
                Err(Error::new(Reason::NodeFull, format!("no room for a probe pod: {why}")))
            }

            (ProbeKind::Sandbox, PodOutcome::Sandboxed(release)) => Ok(self.pass(handler, release, false)),
            (ProbeKind::Sandbox, PodOutcome::Unlimited(release)) => Ok(self.pass(handler, Some(release), true)),
            (ProbeKind::Sandbox, PodOutcome::OnNodeKernel) if *may_share_kernel => {
                let passed = HandlerStatus { verified: Verification::Pod, ..listed(handler, None) };
                *self = Self { passed: Some(passed), ..Self::default() };
                Ok(true)
            }
            (ProbeKind::Sandbox, PodOutcome::OnNodeKernel) => {
                let message =
                    format!("handler {handler} ran the probe pod on the node's own kernel; correct its shim or verify");
                Err(error(Reason::NotSandboxed, message))
            }
            (ProbeKind::Sandbox, PodOutcome::Failed(why) | PodOutcome::TimedOut(why)) => {
                self.failed(error(Reason::ProbeFailed, format!("handler {handler} could not run a pod: {why}")), true)
            }

            (ProbeKind::Ordinary, PodOutcome::Failed(why)) if has_restarted => Err(since_restart(&why)),
            (ProbeKind::Ordinary, PodOutcome::Failed(why) | PodOutcome::TimedOut(why)) => {
                Err(Error::no_probe(&format!("an ordinary pod does not start either: {why}")))
            }
            (ProbeKind::Ordinary, _) => self.go_on(false),
        }
    }

    fn pass(&mut self, handler: &str, release: Option<String>, limits_ignored: bool) -> bool {
        let guest_kernel = release.map(|release| text::printable(&release).chars().take(128).collect());
        let passed =
            HandlerStatus { verified: Verification::Sandbox, guest_kernel, limits_ignored, ..listed(handler, None) };
        *self = Self { passed: Some(passed), ..Self::default() };
        true
    }

    fn failed(&mut self, error: Error, ordinary_pod_is_next: bool) -> Result<bool> {
        self.failures.push(error);
        self.go_on(ordinary_pod_is_next)
    }

    fn go_on(&mut self, ordinary_pod_is_next: bool) -> Result<bool> {
        self.ordinary_pod_is_next = ordinary_pod_is_next;
        let is_final = !ordinary_pod_is_next && self.failures.len() >= TRIES;
        self.failures.pop_if(|_| is_final).map_or(Ok(false), Err)
    }
}
