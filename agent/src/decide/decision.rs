//! What one part of the policy wants. The parts are combined, most urgent first.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Disruption, NextState, NextStatus, PodName, Reason, text};

use crate::model::{Action, Error, HostDiff, pool_version};

#[derive(Default)]
pub(super) struct Decision {
    pub action: Option<Action>,
    pub jobs: Vec<Action>,
    pub requeue: Option<Timestamp>,
    pub poll: Option<Duration>,
    pub activity: Option<Activity>,
    /// For a grant, or why the node is not ready for one.
    pub request: Option<NextStatus>,
    /// What keeps the node from being what it should be.
    pub error: Option<Error>,
    /// Why the installed handlers do not work.
    pub broken: Option<Error>,
    pub budgets: Vec<PodName>,
    /// The handlers whose labels a probe needs.
    pub probed: BTreeSet<String>,
    /// A probe or a check has no outcome yet, though nothing may say so.
    pub is_proving: bool,
}

/// What the node is busy with, or waits for.
pub(super) struct Activity {
    pub stage: Stage,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// For something that is not ours to hurry.
    Waiting,
    Applying,
    Draining,
    Rebooting,
    Restarting,
    Verifying,
    Completing,
    RollingBack,
    Repairing,
}

impl Decision {
    pub fn request(diff: &HostDiff, state: NextState, disruption: Disruption, reason: Reason, message: &str) -> Self {
        let request = NextStatus {
            config_version: pool_version(diff.version()).to_owned(),
            state,
            disruption,
            already_applied: reason == Reason::AlreadyApplied,
            reason,
            message: text::message(message),
            blocked_by: Vec::new(),
        };
        Self { request: Some(request), ..Self::default() }
    }

    /// Fills what is not decided yet from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            action: self.action.or(other.action),
            jobs: [self.jobs, other.jobs].concat(),
            requeue: self.requeue.into_iter().chain(other.requeue).min(),
            poll: self.poll.into_iter().chain(other.poll).min(),
            activity: self.activity.or(other.activity),
            request: self.request.or(other.request),
            error: self.error.or(other.error),
            broken: self.broken.or(other.broken),
            budgets: [self.budgets, other.budgets].concat(),
            probed: &self.probed | &other.probed,
            is_proving: self.is_proving || other.is_proving,
        }
    }

    pub fn during(self, stage: Stage, reason: Reason, message: impl Into<String>) -> Self {
        Self { activity: Some(Activity { stage, reason, message: message.into() }), ..self }
    }

    pub fn held_by(self, stage: Stage, error: &Error) -> Self {
        self.during(stage, error.reason.clone(), &error.message)
    }

    pub fn is_busy(&self) -> bool {
        self.action.is_some() || !self.jobs.is_empty()
    }

    pub fn stage(&self) -> Option<Stage> {
        self.activity.as_ref().map(|activity| activity.stage)
    }
}
