//! How the host differs from one target. Changes, repairs, rollbacks and `inspect` all read this one list.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;

use sandbar_api::{Disruption, Reason};

use super::layout::MODULES_FILE;
use super::{Error, Job, Payload, Resolved, Step};

#[derive(Clone, Debug)]
pub struct HostDiff {
    pub resolved: Resolved,
    /// In the order of their variants.
    pub differences: Vec<Difference>,
    /// Why the target cannot be applied here. It hides no more differences than it must, for a rollback's sake.
    pub blocker: Option<Error>,
    /// The handlers whose needs the host lacks for now. They stay as they are, closed and unprobed.
    pub unmet: BTreeMap<String, Error>,
    /// What its snapshotters set for every pod.
    pub node_wide: Vec<String>,
    /// What was not unpacked of its payloads.
    pub skipped_bytes: u64,
    /// Our handlers in the container runtime's config now.
    pub registered: BTreeSet<String>,
    /// The files whose change could alter the edits to that config.
    pub config_files: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Difference {
    /// With what is missing or damaged.
    Payload(Payload, String),
    Os(OsState),
    Modules,
    /// The first file that differs, and what all should be, unless the blocker hides that.
    Files(PathBuf, Option<Tree>),
    /// What is wrong with one, and the handlers that use it.
    Snapshotter(String, BTreeSet<String>),
    /// The launcher, or a link on the way to it.
    Link(PathBuf),
    /// The handlers work, but through an older agent's launcher or with none.
    OutdatedLauncher,
    RuntimeConfig(PathBuf),
    NotServed(String),
    /// A snapshotter, by containerd's name for it, and the handlers that use it.
    NotLoaded(String, BTreeSet<String>),
    /// New sandboxes get another version.
    Inactive(PathBuf),
}

/// How the OS stands to a target.
#[derive(Clone, Debug, PartialEq)]
pub struct OsState {
    /// The running system has all that is wanted.
    pub usable: bool,
    /// It also has nothing else of ours.
    pub live: bool,
    /// No more is to be done, but perhaps to reboot.
    pub arranged: bool,
    pub cost: Disruption,
    /// Why the OS must be left alone for now.
    pub busy: Option<Error>,
    /// The id of the booted deployment, under rpm-ostree.
    pub deployment: Option<String>,
}

/// A small directory of ours, as it should be.
#[derive(Clone, Debug)]
pub struct Tree {
    pub dir: PathBuf,
    /// By absolute path.
    pub entries: BTreeMap<PathBuf, Entry>,
}

#[derive(Clone, Debug)]
pub enum Entry {
    File { content: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

impl Difference {
    pub fn step(&self) -> Step {
        match self {
            Self::Payload(payload, _) => Step::Run(Job::Stage(payload.clone())),
            Self::Os(_) => Step::ChangeOs,
            Self::Modules => Step::LoadModules,
            Self::Files(_, tree) => Step::WriteFiles(tree.clone()),
            Self::Snapshotter(..) => Step::SetUpSnapshotters,
            Self::Link(_) | Self::OutdatedLauncher => Step::Link,
            Self::RuntimeConfig(_) => Step::EditConfig,
            Self::NotServed(_) | Self::NotLoaded(..) => Step::RestartRuntime,
            Self::Inactive(_) => Step::Switch,
        }
    }

    /// A restart that would harm pods costs more, which depends on more than this.
    pub fn cost(&self) -> Disruption {
        match self {
            Self::Os(os) => os.cost,
            // A snapshotter is replaced under the sandboxes that use it.
            Self::RuntimeConfig(_) | Self::NotServed(_) | Self::NotLoaded(..) | Self::Snapshotter(..) => {
                Disruption::RuntimeRestart
            }
            _ => Disruption::None,
        }
    }

    /// Whether it keeps a pod from starting on `handler` right now.
    fn breaks(&self, handler: &str) -> bool {
        match self {
            Self::Payload(..) | Self::Files(..) | Self::Link(_) | Self::Inactive(_) => true,
            Self::Os(os) => !os.usable,
            Self::Modules | Self::OutdatedLauncher | Self::RuntimeConfig(_) => false,
            Self::NotServed(name) => name == handler,
            Self::Snapshotter(_, users) | Self::NotLoaded(_, users) => users.contains(handler),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Payload(payload, damage) => write!(f, "{}: {damage}", payload.dir.display()),
            Self::Os(_) => f.write_str("the OS's packages or system extensions differ"),
            Self::Modules => write!(f, "{MODULES_FILE} differs"),
            Self::Files(path, _) | Self::Link(path) | Self::Inactive(path) => write!(f, "{} differs", path.display()),
            Self::OutdatedLauncher => f.write_str("the launcher is not this agent's"),
            Self::RuntimeConfig(path) => write!(f, "the handlers in {} differ", path.display()),
            Self::NotServed(handler) => write!(f, "the container runtime does not serve {handler}"),
            Self::Snapshotter(fault, _) => f.write_str(fault),
            Self::NotLoaded(plugin, _) => write!(f, "containerd has not loaded the snapshotter {plugin}"),
        }
    }
}

impl OsState {
    pub const SETTLED: Self =
        Self { usable: true, live: true, arranged: true, cost: Disruption::None, busy: None, deployment: None };

    pub fn is_settled(&self) -> bool {
        self.live && self.arranged
    }

    pub fn awaits_reboot(&self) -> bool {
        self.arranged && !self.live
    }
}

impl Deref for HostDiff {
    type Target = Resolved;

    fn deref(&self) -> &Resolved {
        &self.resolved
    }
}

impl HostDiff {
    pub fn find(&self, is_wanted: impl Fn(&Difference) -> bool) -> Option<&Difference> {
        self.differences.iter().find(|difference| is_wanted(difference))
    }

    pub fn unstaged(&self) -> Option<&Difference> {
        self.find(|it| matches!(it, Difference::Payload(..)))
    }

    pub fn os(&self) -> &OsState {
        static SETTLED: OsState = OsState::SETTLED;
        let os = self.differences.iter().find_map(|it| if let Difference::Os(os) = it { Some(os) } else { None });
        os.unwrap_or(&SETTLED)
    }

    pub fn is_linked(&self) -> bool {
        self.find(|it| matches!(it, Difference::Link(_))).is_none()
    }

    pub fn config_edit(&self) -> Option<&Difference> {
        self.find(|it| matches!(it, Difference::RuntimeConfig(_)))
    }

    pub fn unserved(&self) -> Option<&Difference> {
        self.find(|it| matches!(it, Difference::NotServed(_) | Difference::NotLoaded(..)))
    }

    pub fn needs_restart(&self) -> bool {
        self.config_edit().or(self.unserved()).is_some()
    }

    /// The handlers whose needs the host has.
    pub fn runnable(&self) -> BTreeSet<String> {
        self.handler_names().into_iter().filter(|name| !self.unmet.contains_key(name)).collect()
    }

    /// The handlers that a pod could start on right now, whatever the config on disk says.
    pub fn working(&self) -> BTreeSet<String> {
        let is_about_config = |it: &Error| matches!(it.reason, Reason::RuntimeConfigUnsafe | Reason::HandlerConflict);
        let mut handlers = self.runnable();
        handlers
            .retain(|it| self.blocker.as_ref().is_none_or(is_about_config) && self.find(|d| d.breaks(it)).is_none());
        handlers
    }

    pub fn works(&self) -> bool {
        self.working() == self.runnable()
    }

    /// The host matches in every way that needs a grant or a repair.
    pub fn is_applied(&self) -> bool {
        self.blocker.is_none() && self.find(|it| !matches!(it, Difference::OutdatedLauncher)).is_none()
    }
}
