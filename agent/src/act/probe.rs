//! The host's part in a probe or a check. The cluster runs its pod.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use sandbar_api::{PodName, Reason};

use super::{World, leftovers};
use crate::cluster::Beside;
use crate::host::{Host, journal};
use crate::install::{NodeSettings, launcher, osbuilder, pins};
use crate::model::{
    Error, Exit, Images, ObservedRuntime, Output, PROBE_CONTAINER, PodOutcome, Probe, ProbeKind, Result, Settings,
};

/// A guest's pull counts against the kubelet's limit for creating a container.
const AMPLE_FOR_A_PULL: Duration = Duration::from_mins(10);

pub(super) fn run(
    host: Host,
    world: &World,
    (probe, version): (&Probe, &str),
    observed: &ObservedRuntime,
    cancelled: &dyn Fn() -> bool,
) -> Result<Output> {
    if cancelled() {
        return Err(Error::no_probe("it was broken off"));
    }
    let runtime = observed.runtime.as_ref().zip(observed.cri.as_ref().ok().map(|cri| &cri.invocation));
    let (cluster, (runtime, invocation)) =
        world.cluster.as_ref().zip(runtime).ok_or_else(|| Error::no_probe("nothing answers"))?;
    let guest_image = match (probe.kind == ProbeKind::Sandbox).then(|| osbuilder::wait(host, cancelled)).transpose() {
        Ok(failure) => failure.flatten(),
        Err(still_running) => return Ok(Output::Pod(PodOutcome::NoAnswer(still_running), None)),
    };
    let is_check = matches!(probe.kind, ProbeKind::Check(_));
    let name = format!("{}-{:016x}", if is_check { "check" } else { "probe" }, RandomState::new().hash_one(version));
    let pod = PodName::new(&world.settings.probe_namespace, &name);
    let is_sandboxed = is_check || probe.kind == ProbeKind::Sandbox;
    if is_sandboxed && (probe.may_share_kernel || launcher::active_version(host).as_deref() != Some(version)) {
        pins::admit_probe(host, &pod, version)?;
    }
    let since = host.system.now();
    let journal = || guest_image.clone().or_else(|| journal::tail(host.system, &runtime.unit, since));
    let has_died = || !host.system.ask_cri(&runtime.socket).is_ok_and(|cri| cri.invocation == *invocation);
    let run_pod = |probe: &Probe| {
        let follow = |exit: &OnceLock<Exit>| cluster.probe(probe, &name, Beside { cancelled, exit });
        // A check may have any number of containers, so only the kubelet knows when it has ended.
        if is_check { follow(&OnceLock::new()) } else { beside_the_runtime(host, &runtime.socket, &pod, follow) }
    };
    let (mut outcome, mut output) = run_pod(probe);
    if probe.images != Images::AsUsual && lacks_layers(&outcome) {
        if let Err(error) = host.system.pull_pinned_images(&runtime.socket, &probe.handler) {
            tracing::warn!(%error, "cannot pull the pause image again");
        }
        (outcome, output) = run_pod(&Probe { images: Images::PulledAgain, ..probe.clone() });
        if lacks_layers(&outcome) {
            outcome = PodOutcome::NoAnswer(
                "containerd has discarded the pause image's layers; pull that image again".to_owned(),
            );
        }
    }
    if probe.images == Images::InGuest {
        if let Some(warning) = warning_about(NodeSettings::read(host, observed, cancelled).request_timeout()) {
            tracing::warn!(handler = probe.handler, "{warning}");
        }
        outcome = of_guest_pull(outcome);
    }
    let was_launched = || pins::mark_of_probe(&pod).is_some_and(|mark| host.root.exists(&mark));
    Ok(match outcome {
        PodOutcome::OnNodeKernel if probe.may_share_kernel && !was_launched() => {
            Output::Pod(PodOutcome::Failed("another program than the handler's ran it".to_owned()), journal())
        }
        passed @ (PodOutcome::Sandboxed(_) | PodOutcome::Unlimited(_) | PodOutcome::OnNodeKernel) => {
            Output::Pod(passed, None)
        }
        _ if has_died() => {
            let message = format!("{} went down during the probe", runtime.unit);
            Output::RuntimeDied(Error::new(Reason::RuntimeRestartFailed, message).with_log_tail(journal()))
        }
        PodOutcome::Failed(ref why) | PodOutcome::TimedOut(ref why) => {
            let log = output.or_else(journal);
            let is_late = ["DeadlineExceeded", "timeout"].iter().any(|words| why.contains(words));
            if is_sandboxed && (is_late || matches!(outcome, PodOutcome::TimedOut(_))) {
                leftovers::end_hung_shims(host, runtime, &pod);
            }
            Output::Pod(outcome, log)
        }
        unanswered => Output::Pod(unanswered, None),
    })
}

/// Asks the container runtime for the probe's end for as long as `follow` waits for the kubelet to tell of it.
fn beside_the_runtime<T>(host: Host, socket: &Path, pod: &PodName, follow: impl FnOnce(&OnceLock<Exit>) -> T) -> T {
    let (exit, system, (following, over)) = (&OnceLock::new(), host.system, mpsc::channel::<()>());
    let ask = move || {
        let mut pause = Duration::from_millis(10);
        while exit.get().is_none() && over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let _ = system.exit_of(socket, pod, PROBE_CONTAINER).map(|it| exit.set(it));
            pause = (pause + pause / 32).min(Duration::from_secs(5));
        }
    };
    thread::scope(|scope| {
        // Without the thread, the answer only comes later.
        let _ = thread::Builder::new().name("exit".to_owned()).spawn_scoped(scope, ask);
        let outcome = follow(exit);
        drop(following);
        outcome
    })
}

/// containerd unpacks an image again for another snapshotter, and may have discarded the layers for that.
fn lacks_layers(outcome: &PodOutcome) -> bool {
    let (PodOutcome::Failed(why) | PodOutcome::TimedOut(why) | PodOutcome::NoAnswer(why)) = outcome else {
        return false;
    };
    why.contains("content digest") && why.contains("not found")
}

/// A guest that cannot reach a registry says nothing about the version.
fn of_guest_pull(outcome: PodOutcome) -> PodOutcome {
    match outcome {
        PodOutcome::Failed(why)
            if ["[CDH]", "Image Pull error", "failed to pull"].iter().any(|words| why.contains(words)) =>
        {
            PodOutcome::NoAnswer(format!(
                "the guest cannot pull the image, and has none of the node's mirrors, logins or proxy: {why}"
            ))
        }
        outcome => outcome,
    }
}

fn warning_about(timeout: &str) -> Option<String> {
    Settings::parse_duration(timeout)
        .is_ok_and(|timeout| timeout < AMPLE_FOR_A_PULL)
        .then(|| format!("the kubelet cuts a guest's pull off after {timeout}; raise its runtimeRequestTimeout to 10m"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_that_cannot_pull_blames_no_version() {
        let outcome = |why: &str| of_guest_pull(PodOutcome::Failed(why.to_owned()));
        let unreachable =
            "StartError: rpc status: Status { code: INTERNAL, message: \"[CDH] [ERROR]: Image Pull error\" }";
        assert!(
            matches!(outcome(unreachable), PodOutcome::NoAnswer(why) if why.contains("mirrors") && why.contains("CDH"))
        );
        assert!(matches!(outcome("qemu: failed to set up SEV-SNP"), PodOutcome::Failed(_)));
    }

    #[test]
    fn a_kubelet_that_would_cut_a_pull_off_is_named() {
        let warns = ["2m", "2m0s", "9m59s", "10m", "600s", "1h"].map(|timeout| warning_about(timeout).is_some());
        assert_eq!(warns, [true, true, true, false, false, false]);
    }
}
