//! Keeps the proof of the last good version fresh: after a doubt, on request and at the pool's interval.

use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Reason, keys, short_hash};

use super::context::Context;
use super::decision::Decision;
use super::proof::{Pending, Prover, checks_hash};
use crate::model::{Event, Installed, Proven, Purpose, later};

/// The host matches. What is left is to know that it works.
pub(super) fn decide(context: &Context, installed: &Installed) -> Decision {
    let (good, host) = (&context.observed.last_good, context.observed.fingerprint());
    let (with_proof, unproven): (Vec<_>, Vec<_>) =
        good.runnable().into_iter().partition(|name| installed.handlers.iter().any(|it| it.name == *name));
    let has_label = |name: &String| context.node().labels.contains_key(&keys::ready_label(name));
    let is_labelled = if with_proof.is_empty() { &unproven } else { &with_proof }.iter().all(has_label);
    let prover = |cause| Prover { context, diff: good, purpose: Purpose::Upkeep, cause };
    let request = context.spec().and_then(|spec| spec.verify.clone());
    let due = next_round(context, installed);

    let unverified = format!("not yet verified on {}", host.as_deref().unwrap_or_default());
    let mut standing = Vec::new();
    let cause = match () {
        // A probe needs the labels, and only `spec.desired` gives leave to put them back.
        () if context.spec().is_none() || (context.grant().is_none() && !is_labelled) => return Decision::default(),
        () if installed.verified_on != host => &unverified,
        () if !unproven.is_empty() && context.observed.next.is_none() => {
            standing.clone_from(&installed.handlers);
            "a handler has all that it needs now"
        }
        // It is leaving.
        () if !is_labelled => return Decision::default(),
        () if installed.is_unproven() => "no probe has run on this version yet",
        () if request.is_some() && request != installed.proof.request => "a probe was asked for",
        () if installed.proof.is_suspect => "another version failed its probe here",
        () if due.is_some_and(|due| due <= context.now) => {
            let is_spared = |name: &String| {
                good.handlers().any(|(of, it)| it.name == *name && !it.is_verified_periodically(of.runtime))
            };
            standing.extend(installed.handlers.iter().filter(|it| is_spared(&it.name)).cloned());
            "the last probe is an interval old"
        }
        () => {
            return check(&prover("the pool's checks are due"), installed)
                .or(Decision { requeue: due, ..Decision::default() });
        }
    };
    let Pending { decision, error } = match prover(cause).probe(&standing) {
        Ok(handlers) => return context.commit(Event::Proven(context.proven(handlers, None)), good, cause),
        Err(pending) => *pending,
    };
    let is_routine = installed.verified_on == host;
    match error {
        Some(error) if !error.is_transient() && installed.verified_on.is_some() => {
            context.commit(Event::Disproven, good, error.message)
        }
        Some(error) if !error.is_transient() => Decision { broken: Some(error), ..decision },
        // A busy node is no news, and the metric of the last success shows if it lasts.
        Some(error) if is_routine && error.reason == Reason::NodeFull => Decision { activity: None, ..decision },
        Some(_) => decision,
        None => Decision { is_proving: true, activity: decision.activity.filter(|_| !is_routine), ..decision },
    }
}

/// A check that fails now may depend on an outside service, so it is reported and closes nothing.
fn check(prover: &Prover, installed: &Installed) -> Decision {
    if checks_hash(prover.context).is_none_or(|hash| Some(hash) == installed.proof.checks) {
        return Decision::default();
    }
    match prover.check().map_err(|pending| *pending) {
        Ok(hash) => prover.context.commit(Event::Checked(hash), prover.diff, prover.cause),
        Err(Pending { decision, error: None }) => Decision { is_proving: true, activity: None, ..decision },
        Err(Pending { decision, .. }) => decision,
    }
}

/// Each node has its own moment in the interval, which spreads a fleet's probes.
fn next_round(context: &Context, installed: &Installed) -> Option<Timestamp> {
    let interval = Duration::from(context.spec()?.verification.interval);
    let seconds = i64::try_from(interval.as_secs()).ok().filter(|seconds| *seconds > 0)?;
    let moment = i64::from_str_radix(&short_hash(&context.node().uid, 12), 16).ok()?;
    let earliest = later(installed.proof.at.or(context.memory.started)?, interval / 2).as_second();
    Timestamp::from_second(earliest + (moment - earliest).rem_euclid(seconds)).ok()
}

impl Context<'_> {
    pub(super) fn proven(&self, handlers: Vec<sandbar_api::HandlerStatus>, checks: Option<String>) -> Proven {
        let request = self.spec().and_then(|spec| spec.verify.clone());
        let (host, boot_id) = (self.observed.fingerprint(), self.observed.facts.boot_id.clone());
        Proven { handlers, host, boot_id, at: self.now, request, checks }
    }
}
