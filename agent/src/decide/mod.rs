//! What to do next. Nothing here reads or writes anything, and time is passed in.

mod action;
mod change;
mod exposure;
mod idle;
mod memory;
mod others;
mod prepare;
mod repair;
mod rollback;

use std::rc::Rc;
use std::time::Duration;

pub use action::{Action, Purpose, Step};
pub use exposure::Exposure;
use jiff::Timestamp;
pub use memory::{Memory, Outage, REPAIR_LIMIT, recent};
use sandbar_api::{Failure, Grant, NextStatus, SandboxNodeSpec, SandboxNodeStatus};

use crate::cluster::NodeView;
use crate::observe::{Seen, Survey};
use crate::problem::Problem;
use crate::record::Record;

/// All that a decision may depend on.
pub struct Situation<'a> {
    pub now: Timestamp,
    pub record: &'a Record,
    pub seen: &'a Seen,
    pub memory: &'a Memory,
    /// The last spec that was seen for this Node, if it could be read.
    pub spec: Option<&'a SandboxNodeSpec>,
    pub node: &'a NodeView,
    pub reported: &'a SandboxNodeStatus,
    pub guard_timeout: Duration,
}

#[derive(Default)]
pub struct Decision {
    pub action: Option<Action>,
    /// When to look again, if nothing else calls for it sooner.
    pub wake: Option<Timestamp>,
    pub activity: Option<Activity>,
    pub request: Option<NextStatus>,
    /// What keeps the node from being what it should be.
    pub trouble: Option<Problem>,
    /// Why the installed handlers do not work.
    pub broken: Option<Problem>,
}

/// What the node is busy with, or waits for.
pub struct Activity {
    pub stage: Stage,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A change waits for something that is not ours to hurry.
    Parked,
    Applying,
    Draining,
    Rebooting,
    Restarting,
    Verifying,
    Completing,
    RollingBack,
    Repairing,
}

pub fn decide(situation: &Situation) -> (Decision, Exposure) {
    let own = match &situation.record.change {
        Some(change) if change.failure.is_some() => rollback::decide(situation, change),
        Some(change) => change::decide(situation, change),
        None => idle::decide(situation),
    };
    let next = situation.seen.next.as_ref().map(|next| prepare::decide(situation, next));
    let next_is_staged = next.as_ref().is_some_and(|next| next.staged);
    let decision = match next {
        Some(next) => Decision { request: None, ..own }.or(next.decision),
        None => own,
    };
    let exposure = exposure::decide(situation, &decision, next_is_staged);
    (decision, exposure)
}

impl Decision {
    /// Fills what is not decided yet from `other`.
    fn or(self, other: Self) -> Self {
        Self {
            action: self.action.or(other.action),
            wake: self.wake.into_iter().chain(other.wake).min(),
            activity: self.activity.or(other.activity),
            request: self.request.or(other.request),
            trouble: self.trouble.or(other.trouble),
            broken: self.broken.or(other.broken),
        }
    }

    fn during(self, stage: Stage, reason: &str, message: impl Into<String>) -> Self {
        Self { activity: Some(Activity { stage, reason: reason.to_owned(), message: message.into() }), ..self }
    }

    pub fn stage(&self) -> Option<Stage> {
        self.activity.as_ref().map(|activity| activity.stage)
    }
}

impl Situation<'_> {
    pub fn grant(&self) -> Option<&Grant> {
        Some(&self.spec?.desired.as_ref()?.grant)
    }

    /// The spec's grant, if no change has begun under it.
    pub fn fresh_grant(&self) -> Option<&Grant> {
        let begun = |grant: &Grant| {
            self.record.outcome_of(grant).is_some()
                || self.record.change.as_ref().is_some_and(|change| change.is_under(grant))
                || self.reported.finished.as_ref().is_some_and(|finished| finished.grant == grant.id)
        };
        self.grant().filter(|grant| !begun(grant))
    }

    /// How the spec's grant failed, once its rollback is over.
    pub fn failure(&self) -> Option<&Failure> {
        self.record.outcome_of(self.grant()?)?.failure.as_ref()
    }

    /// The spec's grant is carried out, but the status does not say so yet.
    pub fn is_finishing(&self) -> bool {
        self.grant().is_some_and(|grant| {
            self.record.outcome_of(grant).is_some_and(|outcome| outcome.failure.is_none())
                && self.reported.finished.as_ref().is_none_or(|finished| finished.grant != grant.id)
        })
    }

    fn wait(&self, pause: Duration) -> Decision {
        Decision { wake: Some(later(self.now, pause)), ..Decision::default() }
    }

    /// Takes the action, unless it has just failed. Its trouble stands until it succeeds, so that the status does
    /// not flap with each try.
    fn attempt(&self, action: Action) -> Decision {
        let Some(setback) = self.memory.setback(&action) else {
            return Decision { action: Some(action), ..Decision::default() };
        };
        let due = setback.until <= self.now;
        Decision {
            action: due.then_some(action),
            wake: (!due).then_some(setback.until),
            trouble: Some(setback.problem.clone()).filter(|problem| !problem.is_passing()),
            ..Decision::default()
        }
    }

    /// A step that changes the record alone.
    fn note(&self, name: &'static str, about: &Rc<Survey>, cause: &str, edit: impl FnOnce(&mut Record)) -> Decision {
        let mut record = self.record.clone();
        edit(&mut record);
        self.attempt(Action::new(Step::Note(name, Box::new(record)), about, cause))
    }
}

pub fn later(time: Timestamp, pause: Duration) -> Timestamp {
    time.saturating_add(pause).unwrap_or(Timestamp::MAX)
}
