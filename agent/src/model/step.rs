//! What the agent can do.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use sandbar_api::{Check, PodName};

use super::{Error, Event, HostDiff, LoadedConfig, Payload, PodView, Tree};

pub const PROBE_CONTAINER: &str = "probe";
/// Without it on a pod, containerd pulls for its default snapshotter.
pub const RUNTIME_HANDLER_ANNOTATION: &str = "io.containerd.cri.runtime-handler";

#[derive(Clone, Debug)]
pub struct Action {
    pub step: Step,
    /// The target that the step works towards.
    pub subject: Arc<HostDiff>,
    /// Why, for the log.
    pub cause: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Part of a change. The status must announce it, and its failure starts the rollback.
    Change,
    /// Restores the last good state, and counts towards the limit on repairs.
    Repair,
    /// Anything else. Its failure is tried again.
    Upkeep,
}

#[derive(Clone, Debug)]
pub enum Step {
    Commit(Event),
    /// Gives up the change, in the name of the step that did not come through.
    Fail(&'static str, Error),
    Run(Job),
    /// Asks the API server whether it would admit probe pods of these RuntimeClasses.
    CheckAdmission(Vec<String>),
    /// Asks the container runtime's program whether it would load the config that is in effect.
    CheckConfig(LoadedConfig),
    ArmGuard,
    ChangeOs,
    EvictSandboxes(Evictions),
    EvictOutdated(Evictions),
    Cordon,
    Drain(Evictions),
    Reboot,
    RequestReboot,
    LoadModules,
    WriteFiles(Option<Tree>),
    SetUpSnapshotters,
    Link,
    EditConfig,
    RestoreConfig,
    StripConfig,
    RestartRuntime,
    /// Gives the version to new sandboxes.
    Switch,
    DisarmGuard,
    Tidy,
}

/// One round of evictions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evictions {
    pub pods: Vec<PodView>,
    /// Why others are still there that only a person can remove.
    pub stuck: Vec<String>,
    /// And those that will go by themselves.
    pub ending: Vec<PodName>,
}

/// Runs beside the loop, can be cancelled, and never writes the state.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Stage(Payload),
    /// Compares every file of a payload that is too large for each pass to do so.
    Audit(PathBuf),
    Probe(Probe),
}

/// One pod, as part of a handler's proof.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probe {
    pub handler: String,
    pub runtime_class: String,
    pub kind: ProbeKind,
    /// Whether to see that a memory limit reaches the sandbox. A virtual machine has a size of its own.
    pub tries_limit: bool,
    /// Whether the node's own kernel will do, under the handler's program.
    pub may_share_kernel: bool,
    pub images: Images,
}

/// How a handler's pods get their images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Images {
    #[default]
    AsUsual,
    /// Through a snapshotter of the handler's own, which unpacks them anew.
    Unpacked,
    /// The same, after the node has turned out to lack their layers.
    PulledAgain,
    InGuest,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ProbeKind {
    #[default]
    Sandbox,
    /// The same pod with no RuntimeClass, which tells a bad version from a bad node.
    Ordinary,
    /// The same again, beside the probe, since our restart may have broken what only ordinary pods use.
    AfterRestart,
    Check(Check),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodOutcome {
    /// With the kernel's release, if the runtime passes on a termination message.
    Sandboxed(Option<String>),
    /// The same, but it saw more memory than its limit.
    Unlimited(String),
    OnNodeKernel,
    Failed(String),
    TimedOut(String),
    /// It was refused, or found no image or network. That says nothing about the handler.
    NoAnswer(String),
    NoRoom(String),
}

/// How a container ended.
#[derive(Clone, Debug)]
pub struct Exit {
    pub code: i32,
    pub message: String,
}

/// What a step or a job found out.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Nothing,
    Damage(String),
    /// With the journal, or a check's own output, if it failed.
    Pod(PodOutcome, Option<String>),
    /// The container runtime did not outlive a probe that failed.
    RuntimeDied(Error),
}

/// The same for each try at the same thing. The state file holds it as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// By the payload's origin, whichever version it is for.
    Stage(String),
    /// By the version, whichever handler and pod.
    Probe(String),
    Check(String),
    Fail(&'static str),
    Step(&'static str, String),
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Commit(event) => event.step_name(),
            Self::Fail(name, _) => name,
            Self::Run(Job::Stage(_)) => "Stage",
            Self::Run(Job::Audit(_)) => "Audit",
            Self::Run(Job::Probe(_)) => "Verify",
            Self::CheckAdmission(_) => "CheckAdmission",
            Self::CheckConfig(_) => "CheckConfig",
            Self::ArmGuard => "ArmGuard",
            Self::ChangeOs => "ChangeOS",
            Self::EvictSandboxes(_) => "EvictSandboxes",
            Self::EvictOutdated(_) => "EvictOutdated",
            Self::Cordon => "Cordon",
            Self::Drain(_) => "Drain",
            Self::Reboot => "Reboot",
            Self::RequestReboot => "RequestReboot",
            Self::LoadModules => "LoadModules",
            Self::WriteFiles(_) => "WriteFiles",
            Self::SetUpSnapshotters => "SetUpSnapshotters",
            Self::Link => "Link",
            Self::EditConfig => "EditConfig",
            Self::RestoreConfig => "RestoreConfig",
            Self::StripConfig => "StripConfig",
            Self::RestartRuntime => "RestartRuntime",
            Self::Switch => "Switch",
            Self::DisarmGuard => "DisarmGuard",
            Self::Tidy => "Tidy",
        }
    }

    /// It disturbs nothing, so it needs no announcement.
    pub fn is_silent(&self) -> bool {
        match self {
            // A broken node is closed first.
            Self::Commit(Event::RepairBegan(_)) => false,
            Self::Commit(Event::Began { change, .. }) => !change.is_restore,
            Self::CheckAdmission(_) | Self::CheckConfig(_) => true,
            step => matches!(step, Self::Switch | Self::Commit(_) | Self::Fail(..)),
        }
    }
}

impl Action {
    pub fn new(step: Step, subject: &Arc<HostDiff>, cause: impl fmt::Display) -> Self {
        Self { step, subject: Arc::clone(subject), cause: cause.to_string(), purpose: Purpose::Upkeep }
    }

    pub fn to(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    pub fn key(&self) -> Key {
        match &self.step {
            Step::Run(Job::Stage(payload)) => Key::Stage(payload.origin()),
            Step::Run(Job::Probe(Probe { kind: ProbeKind::Check(_), .. })) => {
                Key::Check(self.subject.version().to_owned())
            }
            Step::Run(Job::Probe(_)) => Key::Probe(self.subject.version().to_owned()),
            // So that a corrected config is tried at once.
            step @ Step::CheckConfig(config) => Key::Step(step.name(), config.invocation.clone()),
            Step::Fail(step, _) => Key::Fail(step),
            step => Key::Step(step.name(), self.subject.version().to_owned()),
        }
    }

    pub fn job(&self) -> Option<&Job> {
        if let Step::Run(job) = &self.step { Some(job) } else { None }
    }

    /// It must wait until the Node and the status say what was decided with it.
    pub fn needs_api(&self) -> bool {
        !self.step.is_silent() && (self.purpose == Purpose::Change || matches!(self.job(), Some(Job::Probe(_))))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stage(origin) => write!(f, "Stage {origin}"),
            Self::Probe(version) => write!(f, "Probe {version}"),
            Self::Check(version) => write!(f, "Check {version}"),
            Self::Fail(step) => write!(f, "Fail {step}"),
            Self::Step(step, version) => write!(f, "{step} {version}"),
        }
    }
}

impl Job {
    /// Two that do cannot run at once.
    pub fn competes_with(&self, other: &Self) -> bool {
        let is_beside = |job: &Self| matches!(job, Self::Probe(Probe { kind: ProbeKind::AfterRestart, .. }));
        self.dir() == other.dir() && is_beside(self) == is_beside(other)
    }

    /// Of the payload that it works on.
    pub fn dir(&self) -> Option<&PathBuf> {
        match self {
            Self::Stage(Payload { dir, .. }) | Self::Audit(dir) => Some(dir),
            Self::Probe(_) => None,
        }
    }
}
