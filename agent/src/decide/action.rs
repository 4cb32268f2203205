//! The steps that the agent can take.

use std::rc::Rc;

use crate::observe::Survey;
use crate::problem::Problem;
use crate::record::Record;

pub struct Action {
    pub step: Step,
    /// The target that the step works towards.
    pub subject: Rc<Survey>,
    /// Why, for the log.
    pub cause: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Part of a change. The status must announce it, and its failure starts the rollback.
    Change,
    /// Mends the last good state, and counts towards the limit on repairs.
    Repair,
    /// Anything else. Its failure is tried again.
    Upkeep,
}

pub enum Step {
    Note(&'static str, Box<Record>),
    /// Gives up the change, in the name of the step that did not come through.
    Fail(&'static str, Problem),
    Stage,
    ArmGuard,
    ChangeOs,
    EvictSandboxes(Vec<String>),
    Cordon,
    Drain,
    Reboot,
    RequestReboot,
    LoadModules,
    WriteFiles,
    Link,
    EditConfig,
    RestoreConfig,
    StripConfig,
    RestartRuntime,
    Verify,
    DisarmGuard,
    Tidy,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Note(name, _) | Self::Fail(name, _) => name,
            Self::Stage => "Stage",
            Self::ArmGuard => "ArmGuard",
            Self::ChangeOs => "ChangeOS",
            Self::EvictSandboxes(_) => "EvictSandboxes",
            Self::Cordon => "Cordon",
            Self::Drain => "Drain",
            Self::Reboot => "Reboot",
            Self::RequestReboot => "RequestReboot",
            Self::LoadModules => "LoadModules",
            Self::WriteFiles => "WriteFiles",
            Self::Link => "Link",
            Self::EditConfig => "EditConfig",
            Self::RestoreConfig => "RestoreConfig",
            Self::StripConfig => "StripConfig",
            Self::RestartRuntime => "RestartRuntime",
            Self::Verify => "Verify",
            Self::DisarmGuard => "DisarmGuard",
            Self::Tidy => "Tidy",
        }
    }

    /// It changes the record alone, so it needs no announcement.
    pub fn is_silent(&self) -> bool {
        matches!(self, Self::Note(..) | Self::Fail(..))
    }
}

impl Action {
    pub(super) fn new(step: Step, subject: &Rc<Survey>, cause: impl Into<String>) -> Self {
        Self { step, subject: Rc::clone(subject), cause: cause.into(), purpose: Purpose::Upkeep }
    }

    pub(super) fn to(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    /// The same for each try at the same thing.
    pub fn key(&self) -> String {
        match (&self.step, &self.subject.unstaged) {
            (Step::Stage, Some((payload, _))) => format!("Stage {}", payload.origin()),
            (Step::Fail(step, _), _) => format!("Fail {step}"),
            (step, _) => format!("{} {}", step.name(), self.subject.version()),
        }
    }

    /// It must wait until the Node and the status say what was decided with it.
    pub fn needs_api(&self) -> bool {
        !self.step.is_silent() && (self.purpose == Purpose::Change || matches!(self.step, Step::Verify))
    }
}
