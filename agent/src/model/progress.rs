//! How far a change has come. Its drain, its reboot and its restart are independent of each other.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredProgress", into = "StoredProgress")]
pub struct Progress {
    pub drain: Drain,
    pub reboot: Reboot,
    pub restart: Restart,
    /// Set once the slot was given back.
    pub release: Option<Release>,
    /// The container runtime's config files, in the order of our edits.
    pub backups: Vec<Backup>,
    pub guarded: bool,
    /// The container runtime may have loaded one of our edits, so a rollback must restart it.
    pub disturbed: bool,
    /// The rollback took all our handlers out, as the old config did not bring the runtime back.
    pub stripped: bool,
}

/// Each time is when evictions began.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Drain {
    #[default]
    NotBegun,
    /// Only the pods on a handler that is to go, with no cordon.
    Evicting(Timestamp),
    Cordoned(Timestamp),
    Drained(Timestamp),
    /// This is the cluster's only node.
    Skipped(Option<Timestamp>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reboot {
    #[default]
    NotRequested,
    Forward(RebootRequest),
    Rollback(RebootRequest),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RebootRequest {
    pub from_boot_id: String,
    pub at: Timestamp,
    /// How many reboots in the same direction came before this one.
    #[serde(default)]
    pub earlier: u32,
}

/// Of the container runtime, since our last edit of its config. Each string is an invocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Restart {
    #[default]
    NotDue,
    Due(String),
    Done(Option<String>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    /// Set while the change waits for someone else to end this boot.
    pub boot_id: Option<String>,
    /// The one that was booted then.
    pub deployment: Option<String>,
}

/// `None` is a file that does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Drain {
    pub fn since(self) -> Option<Timestamp> {
        match self {
            Self::NotBegun => None,
            Self::Evicting(since) | Self::Cordoned(since) | Self::Drained(since) => Some(since),
            Self::Skipped(since) => since,
        }
    }

    pub fn is_cordoned(self) -> bool {
        matches!(self, Self::Cordoned(_) | Self::Drained(_))
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Drained(_) | Self::Skipped(_))
    }
}

impl Reboot {
    pub fn request(&self) -> Option<&RebootRequest> {
        match self {
            Self::NotRequested => None,
            Self::Forward(request) | Self::Rollback(request) => Some(request),
        }
    }
}

impl Restart {
    /// The invocation that began before the last edit, and so must end.
    pub fn outdated(&self) -> Option<&String> {
        if let Self::Due(invocation) = self { Some(invocation) } else { None }
    }

    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }
}

/// As format 1 has it, which an older guard reads too.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "a stored format")]
struct StoredProgress {
    evicting_since: Option<Timestamp>,
    cordoned: bool,
    drained: bool,
    guarded: bool,
    released: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    released_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    released_from: Option<String>,
    reboot: Option<StoredReboot>,
    backups: Vec<Backup>,
    stale_runtime: Option<String>,
    restarted: bool,
    disturbed: bool,
    stripped: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredReboot {
    #[serde(flatten)]
    request: RebootRequest,
    for_rollback: bool,
}

impl From<StoredProgress> for Progress {
    fn from(stored: StoredProgress) -> Self {
        let StoredProgress { evicting_since: since, backups, guarded, disturbed, stripped, .. } = stored;
        let drain = match (stored.cordoned, stored.drained) {
            (false, false) => since.map_or(Drain::NotBegun, Drain::Evicting),
            (true, false) => Drain::Cordoned(since.unwrap_or_default()),
            (true, true) => Drain::Drained(since.unwrap_or_default()),
            (false, true) => Drain::Skipped(since),
        };
        let reboot = match stored.reboot {
            None => Reboot::NotRequested,
            Some(StoredReboot { request, for_rollback: false }) => Reboot::Forward(request),
            Some(StoredReboot { request, for_rollback: true }) => Reboot::Rollback(request),
        };
        let restart = match stored.stale_runtime {
            invocation if stored.restarted => Restart::Done(invocation),
            invocation => invocation.map_or(Restart::NotDue, Restart::Due),
        };
        let release =
            stored.released.then_some(Release { boot_id: stored.released_on, deployment: stored.released_from });
        Self { drain, reboot, restart, release, backups, guarded, disturbed, stripped }
    }
}

impl From<Progress> for StoredProgress {
    fn from(Progress { drain, reboot, restart, release, backups, guarded, disturbed, stripped }: Progress) -> Self {
        let for_rollback = matches!(reboot, Reboot::Rollback(_));
        Self {
            evicting_since: drain.since(),
            cordoned: drain.is_cordoned(),
            drained: drain.is_done(),
            released: release.is_some(),
            released_from: release.as_ref().and_then(|release| release.deployment.clone()),
            released_on: release.and_then(|release| release.boot_id),
            reboot: reboot.request().map(|request| StoredReboot { request: request.clone(), for_rollback }),
            restarted: restart.is_done(),
            stale_runtime: if let Restart::Done(replaced) = restart { replaced } else { restart.outdated().cloned() },
            backups,
            guarded,
            disturbed,
            stripped,
        }
    }
}
