//! Runs a failed change backwards, with no API server.

use std::time::Duration;

use sandbar_api::reasons::node as reason;

use super::change::REBOOT_TIMEOUT;
use super::{Action, Decision, Situation, Stage, Step, later};
use crate::problem::Problem;
use crate::record::{Change, Outcome};

pub(super) fn decide(situation: &Situation, change: &Change) -> Decision {
    let good = &situation.seen.good;
    let message = format!("going back to version {}", good.version());
    let decision = await_reboot(situation, change).unwrap_or_else(|| {
        let steps = steps(situation, change);
        if steps.is_empty() {
            return situation.note("EndRollback", good, "the last good state is back", |record| {
                record.change = None;
                record.outcome = Some(Outcome { grant: change.grant.clone(), failure: change.failure.clone() });
                record.installed(|installed| installed.verified_on = None);
            });
        }
        // A step that keeps failing holds up none of the others.
        let attempts = steps.into_iter().map(|step| situation.attempt(Action::new(step, good, "the change failed")));
        attempts.fold(Decision::default(), Decision::or)
    });
    let stuck = |problem: Problem| Problem { reason: reason::ROLLBACK_FAILED.to_owned(), ..problem };
    let waiting = situation.wait(Duration::from_secs(2));
    Decision { trouble: decision.trouble.map(stuck), ..decision }.or(waiting).during(
        Stage::RollingBack,
        reason::ROLLING_BACK,
        message,
    )
}

fn await_reboot(situation: &Situation, change: &Change) -> Option<Decision> {
    let reboot = change.progress.reboot.as_ref().filter(|reboot| reboot.for_rollback)?;
    if reboot.from_boot_id != situation.seen.facts.boot_id || later(reboot.at, REBOOT_TIMEOUT) <= situation.now {
        return None;
    }
    let again = Action::new(Step::Reboot, &situation.seen.good, "the change failed");
    Some(if situation.memory.reboot_requested { Decision::default() } else { situation.attempt(again) })
}

/// All that is left to do, most urgent first.
fn steps(situation: &Situation, Change { progress, .. }: &Change) -> Vec<Step> {
    let (seen, good) = (situation.seen, &situation.seen.good);
    let enabled = good.target.is_enabled();
    let mut steps = Vec::new();
    if !good.linked && enabled {
        steps.push(Step::Link);
    }
    let restored = progress.backups.is_empty();
    if !restored {
        steps.push(Step::RestoreConfig);
    }
    if progress.guarded && !good.os.arranged {
        steps.push(Step::ChangeOs);
    }

    let down = progress.guarded && seen.cri().is_none();
    let restart = situation.memory.setback(&Action::new(Step::RestartRuntime, good, ""));
    let restart_failed = restart.is_some_and(|setback| !setback.problem.is_passing());
    if good.os.awaits_reboot() && restored {
        // A power cut may lose the first reboot's deployment, so there is a second, and no third.
        let may_reboot = progress
            .reboot
            .as_ref()
            .is_none_or(|last| !last.for_rollback || (last.earlier == 0 && last.from_boot_id != seen.facts.boot_id));
        // The node is still drained from our own reboot, or has nothing left to lose.
        if may_reboot && ((progress.reboot.is_some() && progress.drained) || (down && restart_failed)) {
            steps.push(Step::Reboot);
            return steps;
        }
        if seen.reboot_requested.is_none() {
            steps.push(Step::RequestReboot);
        }
    }
    if restored && down && restart_failed && enabled && !progress.stripped {
        steps.push(Step::StripConfig);
    }
    // A runtime that answers after a restart that timed out was only slow.
    let stale = (progress.stale_runtime.is_none() && !restart_failed) || situation.runtime_is_stale();
    if restored && (down || (progress.disturbed && !progress.restarted && stale)) {
        steps.push(Step::RestartRuntime);
    }
    if !good.modules_in_place {
        steps.push(Step::LoadModules);
    }
    if !good.linked && !enabled && restored && good.plan.registered.is_empty() {
        steps.push(Step::Link);
    }
    steps
}
