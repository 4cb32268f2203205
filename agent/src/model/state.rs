//! What the agent stores on the host: only what it cannot observe. Only [`State::apply`] edits it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Failure, Grant, HandlerStatus, Target};
use sandbar_runtime_config::Runtime;
use serde::{Deserialize, Serialize};

use super::error::REPAIR_LIMIT;
use super::{Error, Progress, later};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    /// Fixed while anything is installed, so that a changed setting strands no files.
    pub install_dir: Option<PathBuf>,
    /// `None` is a host with nothing installed.
    #[serde(rename = "current")]
    pub last_good: Option<Installed>,
    /// Its files stay, so that going back needs no download.
    pub previous: Option<Target>,
    pub change: Option<Change>,
    /// How the last grant ended.
    pub outcome: Option<Outcome>,
    /// Directories and links outside our own that we made, and so remove.
    pub created: BTreeSet<PathBuf>,
    /// Names of the packages that we asked rpm-ostree for.
    pub packages: BTreeSet<String>,
    /// Our links in the sysext directory changed after the last merge.
    pub sysext_unmerged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub target: Target,
    pub handlers: Vec<HandlerStatus>,
    /// The fingerprint of the host that `handlers` were verified on. `None` puts them in doubt.
    pub verified_on: Option<String>,
    #[serde(default)]
    pub repairs: Repairs,
    /// The steps of the repair under way. A step that comes up again begins another repair.
    #[serde(default, rename = "mended")]
    pub repaired: Option<BTreeSet<String>>,
    /// Why nothing is repaired until a retry or the next grant.
    #[serde(default)]
    pub halted: Option<Error>,
    /// `spec.retry` when the repairs were last counted from zero.
    #[serde(default)]
    pub retry: Option<String>,
    #[serde(default, skip_serializing_if = "LastProof::is_unknown")]
    pub proof: LastProof,
    /// The last boot in which the host matched. Some hosts lose their `/etc` at each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// Repairs write to the runtime's files too, so their times alone would show edits where there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loaded_config: Option<LoadedConfig>,
}

/// Others' part of the config that one invocation of the container runtime has loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedConfig {
    pub invocation: String,
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LastProof {
    pub at: Option<Timestamp>,
    /// The `spec.verify` that it answers.
    pub request: Option<String>,
    /// A hash of the checks that have passed since.
    pub checks: Option<String>,
    /// Another version has failed its probe since, perhaps for a cause that this one shares.
    pub is_suspect: bool,
}

/// When recent repairs began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repairs(Vec<Timestamp>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub grant: Grant,
    pub failure: Option<Failure>,
}

/// A change under way, with all that its rollback needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub target: Target,
    pub grant: Grant,
    /// Kept since a dead container runtime cannot be detected.
    pub runtime: Runtime,
    pub runtime_version: String,
    #[serde(default)]
    pub progress: Progress,
    /// Set once the change has failed. From then on it runs backwards.
    #[serde(default)]
    pub failure: Option<Failure>,
    /// It restores the last good version after a boot, under a grant of the agent's own making.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_restore: bool,
}

impl State {
    pub fn last_good_target(&self) -> Target {
        self.last_good.as_ref().map_or_else(Target::disabled, |installed| installed.target.clone())
    }

    /// Nothing here matters any more, so the file can go.
    pub fn is_spent(&self) -> bool {
        self.last_good.is_none()
            && self.change.is_none()
            && self.last_failure().is_none()
            && self.created.is_empty()
            && self.packages.is_empty()
            && !self.sysext_unmerged
    }

    pub fn is_rolling_back(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.failure.is_some())
    }

    pub fn last_failure(&self) -> Option<&Failure> {
        self.granted_change().and_then(|it| it.failure.as_ref()).or_else(|| self.outcome.as_ref()?.failure.as_ref())
    }

    pub fn granted_change(&self) -> Option<&Change> {
        self.change.as_ref().filter(|change| !change.is_restore)
    }

    /// The grant that a change last began under.
    pub fn accepted_grant(&self) -> Option<&Grant> {
        self.granted_change().map(|change| &change.grant).or(self.outcome.as_ref().map(|outcome| &outcome.grant))
    }

    /// How `grant` ended, if it has.
    pub fn outcome_of(&self, grant: &Grant) -> Option<&Outcome> {
        self.outcome.as_ref().filter(|outcome| is_same_grant(&outcome.grant, grant))
    }

    pub fn change_under(&self, grant: &Grant) -> Option<&Change> {
        self.change.as_ref().filter(|change| is_same_grant(&change.grant, grant))
    }
}

impl Installed {
    pub fn new(target: Target, retry: Option<String>) -> Self {
        let (handlers, repairs, proof) = Default::default();
        Self {
            target,
            handlers,
            verified_on: None,
            repairs,
            repaired: None,
            halted: None,
            retry,
            proof,
            boot_id: None,
            loaded_config: None,
        }
    }

    /// It was taken on other nodes' proof.
    pub fn is_unproven(&self) -> bool {
        self.handlers.iter().any(|handler| handler.message.is_some())
    }
}

impl LastProof {
    fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

impl Repairs {
    fn recent(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.0.iter().copied().filter(move |&at| later(at, Duration::from_hours(1)) > now)
    }

    pub fn and(&self, now: Timestamp) -> Self {
        Self(self.recent(now).chain([now]).collect())
    }

    pub fn are_used_up(&self, now: Timestamp) -> bool {
        self.recent(now).count() >= REPAIR_LIMIT
    }
}

/// Ids start over when a `SandboxNode` is made anew, so the time counts too.
pub fn is_same_grant(a: &Grant, b: &Grant) -> bool {
    (a.id, &a.at) == (b.id, &b.at)
}
