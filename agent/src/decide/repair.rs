//! Keeps the last good state as it was verified.

use std::time::Duration;

use sandbar_api::Disruption;
use sandbar_api::reasons::node as reason;
use sandbar_runtime_config::Runtime;

use super::{Action, Decision, Purpose, REPAIR_LIMIT, Situation, Stage, Step, later, others, prepare, recent};
use crate::problem::Problem;
use crate::record::Installed;

/// Someone else's restart of the container runtime is no news.
const GRACE: Duration = Duration::from_secs(5);

struct Flaw {
    /// `None` if it takes a grant.
    mend: Option<Step>,
    cause: String,
}

pub(super) fn decide(situation: &Situation, installed: &Installed) -> Decision {
    let good = &situation.seen.good;
    if let Err(problem) = &situation.seen.runtime.cri {
        let lasting = situation.memory.outage.since.is_some_and(|since| later(since, GRACE) <= situation.now);
        let problem = lasting.then(|| problem.clone());
        return Decision { trouble: problem.clone(), broken: problem, ..situation.wait(Duration::from_secs(1)) };
    }
    if let Some(spec) = situation.spec.filter(|spec| spec.retry != installed.retry) {
        return situation.note("Retry", good, "a retry was asked for", |record| {
            record.installed(|it| (it.retry, it.halted, it.repairs) = (spec.retry.clone(), None, Vec::new()));
        });
    }
    if let Some(problem) = &good.blocker {
        let broken = (!good.works()).then(|| problem.clone());
        return Decision { trouble: Some(problem.clone()), broken, ..situation.wait(Duration::from_mins(1)) };
    }
    let Some(flaw) = find_flaw(situation) else { return prove(situation, installed) };
    let broken = (!good.works()).then(|| Problem::new(reason::DRIFT, &flaw.cause));
    // Only `spec.desired` gives leave to write.
    let decision = if situation.grant().is_some() { mend(situation, installed, flaw) } else { Decision::default() };
    Decision { broken, ..decision }
}

fn find_flaw(situation: &Situation) -> Option<Flaw> {
    let good = &situation.seen.good;
    let os_is_off = good.os.busy.is_none() && !(good.os.arranged && good.os.usable);
    let edit_is_restart = situation.seen.runtime.runtime.as_ref().is_some_and(Runtime::restarts_itself);
    let (mend, cause) = if let Some((_, flaw)) = &good.unstaged {
        (Some(Step::Stage), flaw.clone())
    } else if os_is_off || !good.os.usable {
        let free = os_is_off && good.os.cost == Disruption::None && others::at_work(situation.node).is_none();
        (free.then_some(Step::ChangeOs), "the OS no longer holds what was installed".to_owned())
    } else if !good.modules_in_place {
        (Some(Step::LoadModules), format!("{} was changed", crate::install::modules::FILE))
    } else if let Some((_, path)) = &good.unwritten {
        (Some(Step::WriteFiles), format!("{} was changed", path.display()))
    } else if !good.linked {
        (Some(Step::Link), format!("{}/current was changed", situation.seen.install_dir.display()))
    } else if let Some(edit) = good.plan.edits.first() {
        let free = good.unserved.is_empty() && !edit_is_restart;
        (free.then_some(Step::EditConfig), format!("{} no longer registers our handlers", edit.path.display()))
    } else {
        (None, format!("the container runtime does not serve {}", good.unserved.first()?))
    };
    Some(Flaw { mend, cause })
}

fn mend(situation: &Situation, installed: &Installed, Flaw { mend, cause }: Flaw) -> Decision {
    let good = &situation.seen.good;
    if let Some(halted) = &installed.halted {
        return Decision { trouble: Some(halted.clone()), ..Decision::default() };
    }
    let action = mend.map(|step| Action::new(step, good, &cause).to(Purpose::Repair));
    let continues = action.as_ref().zip(installed.mended.as_ref()).is_some_and(|(it, done)| !done.contains(&it.key()));
    let repairs = recent(&installed.repairs, situation.now);
    if !continues && repairs.len() >= REPAIR_LIMIT {
        let message =
            format!("{cause}, after {REPAIR_LIMIT} repairs within an hour; stop what undoes them, then retry");
        let fight = Problem::new(reason::DRIFT_FIGHT, &message);
        return situation.note("Halt", good, &message, |record| record.installed(|it| it.halted = Some(fight)));
    }
    let decision = match action {
        Some(action) if continues => situation.attempt(action),
        Some(_) => situation.note("BeginRepair", good, &cause, |record| {
            let repairs = [repairs, vec![situation.now]].concat();
            record.installed(|it| (it.repairs, it.mended) = (repairs, Some([].into())));
        }),
        // After a rollback, the only grant to be had is a retry or a changed spec.
        None if situation.failure().is_some() => return Decision::default(),
        None => prepare::decide(situation, good).decision,
    };
    decision.during(Stage::Repairing, reason::DRIFT, cause)
}

/// The host matches. What is left is to know that it works.
fn prove(situation: &Situation, installed: &Installed) -> Decision {
    let (good, fingerprint) = (&situation.seen.good, situation.seen.fingerprint());
    if installed.verified_on != fingerprint {
        let cause = format!("not yet verified on {}", fingerprint.unwrap_or_default());
        let attempt = situation.attempt(Action::new(Step::Verify, good, &cause));
        return match attempt.trouble.clone() {
            Some(problem) => Decision { broken: Some(problem), ..attempt },
            None => attempt.during(Stage::Verifying, reason::VERIFYING, cause),
        };
    }
    if installed.mended.is_some() || installed.halted.is_some() {
        return situation.note("EndRepair", good, "the host matches again", |record| {
            record.installed(|it| (it.mended, it.halted) = (None, None));
        });
    }
    let unprobed = installed.handlers.iter().find_map(|handler| handler.message.as_ref());
    unprobed.map(|why| situation.attempt(Action::new(Step::Verify, good, why))).unwrap_or_default()
}
