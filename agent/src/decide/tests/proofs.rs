//! What a row of probe pods amounts to.

use sandbar_api::Reason;
use sandbar_api::conditions::{self, PROGRESSING};

use super::Case;
use crate::model::{ChangeEvent, Error, Output, PodOutcome, Step};

/// Of an upgrade, after pods that ended so.
fn outcome(case: Case, pods: &str) -> String {
    let output = |word| match word {
        "sandboxed" => Output::Pod(PodOutcome::Sandboxed(None), None),
        "ran" => Output::Pod(PodOutcome::OnNodeKernel, None),
        "failed" => Output::Pod(PodOutcome::Failed(String::new()), None),
        "late" => Output::Pod(PodOutcome::TimedOut(String::new()), None),
        "refused" => Output::Pod(PodOutcome::NoAnswer(String::new()), None),
        _ => Output::RuntimeDied(Error::new(Reason::RuntimeRestartFailed, "")),
    };
    let case = pods.split(' ').fold(case, |case, word| case.ended(Ok(output(word))));
    match (case.state.last_failure(), case.action().unwrap().step) {
        (Some(failure), _) => failure.reason.to_string(),
        (None, Step::Commit(_)) => "Passed".to_owned(),
        _ => conditions::find(&case.plan().status.conditions, PROGRESSING).unwrap().reason.clone(),
    }
}

#[test]
fn a_version_is_blamed_only_if_it_fails_twice_where_ordinary_pods_run() {
    for (pods, expected) in [
        ("sandboxed", "Passed"),
        ("ran", "NotSandboxed"),
        ("failed ran", "Verifying"),
        ("failed ran sandboxed", "Passed"),
        ("failed ran late ran", "ProbeFailed"),
        ("failed ran late late", "ProbePending"),
        ("failed failed", "ProbePending"),
        ("refused", "ProbePending"),
        ("refused ran", "ProbePending"),
        ("late late ran failed ran", "ProbePending"),
        ("refused ran sandboxed", "Passed"),
        ("died sandboxed", "Passed"),
        ("died died", "RuntimeRestartFailed"),
    ] {
        assert_eq!(outcome(Case::upgrading(&[]), pods), expected, "{pods}");
    }
}

#[test]
fn our_restart_is_undone_if_ordinary_pods_fail_after_it_but_not_if_they_are_slow() {
    let restarted = || Case::upgrading(&[]).advanced(ChangeEvent::Restarting);
    assert_eq!(outcome(restarted(), "failed failed"), "RuntimeRestartFailed");
    assert_eq!(outcome(restarted(), "late late"), "ProbePending");
}
