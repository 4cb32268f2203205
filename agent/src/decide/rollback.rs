//! Runs a failed change backwards, with no API server.

use std::time::Duration;

use sandbar_api::Reason;

use super::change::REBOOT_TIMEOUT;
use super::context::Context;
use super::decision::{Decision, Stage};
use super::prepare;
use crate::model::{Action, Change, ChangeEvent, Difference, Error, Event, Progress, Reboot, Step, later};

pub(super) fn decide(context: &Context, Change { grant, progress, .. }: &Change) -> Decision {
    let good = &context.observed.last_good;
    let steps = match &progress.reboot {
        Reboot::Rollback(it)
            if it.from_boot_id == context.observed.facts.boot_id && later(it.at, REBOOT_TIMEOUT) > context.now =>
        {
            Vec::from_iter((!context.memory.reboot_requested).then_some(Step::Reboot))
        }
        _ => Some(steps(context, progress))
            .filter(|steps| !steps.is_empty())
            .unwrap_or_else(|| vec![Step::Commit(Event::Change(grant.clone(), ChangeEvent::RolledBack))]),
    };
    // A step that keeps failing holds up none of the others.
    let attempts = steps.into_iter().map(|step| context.attempt(Action::new(step, good, "the change failed")));
    let decision = attempts.fold(context.wait(Duration::from_secs(2)), Decision::or);
    let error = decision.error.map(|error| Error { reason: Reason::RollbackFailed, ..error });
    let message = format!("going back to {}", good.target.describe());
    Decision { error, ..decision }.during(Stage::RollingBack, Reason::RollingBack, message)
}

/// All that is left to do, most urgent first. Other differences are a repair's business afterwards.
fn steps(context: &Context, progress: &Progress) -> Vec<Step> {
    let (observed, good) = (context.observed, &context.observed.last_good);
    let restored = progress.backups.is_empty();
    let undo = |is_meant: &dyn Fn(&Difference) -> bool| good.find(is_meant).map(Difference::step);
    let link = undo(&|it| matches!(it, Difference::Link(_)));
    let mut steps = Vec::from_iter(link.clone().filter(|_| good.is_enabled()));
    steps.extend(undo(&|it| matches!(it, Difference::Inactive(_))));
    steps.extend((!restored).then_some(Step::RestoreConfig));
    // One that fails to start would keep the rollback from ending, so that is left to a repair.
    let snapshotter = undo(&|it| matches!(it, Difference::Snapshotter(..)));
    steps.extend(snapshotter.filter(|step| context.last_error(&Action::new(step.clone(), good, "")).is_none()));
    steps.extend(undo(&|it| progress.guarded && matches!(it, Difference::Os(os) if !os.arranged)));

    let down = progress.guarded && observed.cri().is_none();
    let restart_failed =
        context.last_error(&Action::new(Step::RestartRuntime, good, "")).is_some_and(|it| !it.is_transient());
    if good.os().awaits_reboot() && restored {
        // A power cut may lose the first reboot's deployment, so there is a second, and no third.
        let may_reboot = match &progress.reboot {
            Reboot::Rollback(last) => last.earlier == 0 && last.from_boot_id != observed.facts.boot_id,
            _ => true,
        };
        // The node is still drained from our own reboot, or has nothing left to lose.
        if may_reboot && ((progress.reboot.request().is_some() && progress.drain.is_done()) || (down && restart_failed))
        {
            steps.push(Step::Reboot);
            return steps;
        }
        steps.extend(observed.reboot_requested.is_none().then_some(Step::RequestReboot));
    }
    if restored && down && restart_failed && good.is_enabled() && !progress.stripped {
        steps.push(Step::StripConfig);
    }
    // A runtime that answers after a restart that timed out was only slow.
    let outdated = (progress.restart.outdated().is_none() && !restart_failed) || prepare::runtime_is_outdated(context);
    if restored && (down || (progress.disturbed && !progress.restart.is_done() && outdated)) {
        steps.push(Step::RestartRuntime);
    }
    steps.extend(undo(&|it| matches!(it, Difference::Modules)));
    steps.extend(link.filter(|_| !good.is_enabled() && restored && good.registered.is_empty()));
    steps
}
