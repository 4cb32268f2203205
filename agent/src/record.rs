//! What the agent stores on the host: only what it cannot observe.
//!
//! Every later release must read this format. Add fields with defaults; for any other change raise
//! [`FORMAT_VERSION`] and migrate.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sandbar_api::reasons::node as reason;
use sandbar_api::{Failure, Grant, HandlerStatus, Target, conditions, text};
use sandbar_runtime_config::Runtime;
use serde::{Deserialize, Serialize};

use crate::layout::STATE_FILE;
use crate::problem::{Problem, Result};

pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// Fixed while anything is installed, so that a changed setting strands no files.
    pub install_dir: Option<PathBuf>,
    /// The last good state. `None` is a host with nothing installed.
    pub current: Option<Installed>,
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
    /// The OS, kernel and container runtime that `handlers` were verified on. `None` asks for a new proof.
    pub verified_on: Option<String>,
    /// When recent repairs began.
    #[serde(default)]
    pub repairs: Vec<Timestamp>,
    /// The steps of the repair under way. A step that comes up again begins another repair.
    #[serde(default)]
    pub mended: Option<BTreeSet<String>>,
    /// Why nothing is repaired until a retry or the next grant.
    #[serde(default)]
    pub halted: Option<Problem>,
    /// `spec.retry` when the repairs were last counted from zero.
    #[serde(default)]
    pub retry: Option<String>,
}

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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent milestones of a stored format")]
pub struct Progress {
    pub evicting_since: Option<Timestamp>,
    /// The node is to be cordoned until the change ends.
    pub cordoned: bool,
    /// Its pods are gone, or it is the cluster's only node.
    pub drained: bool,
    pub guarded: bool,
    /// The slot was given back, to wait for someone else's reboot.
    pub released: bool,
    /// The boot during which it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub released_on: Option<String>,
    pub reboot: Option<Reboot>,
    /// The container runtime's config files, in the order of our edits.
    pub backups: Vec<Backup>,
    /// The run of the container runtime that began before the last edit, and so must end.
    pub stale_runtime: Option<String>,
    /// The container runtime was restarted after the last edit.
    pub restarted: bool,
    /// The container runtime may have loaded one of our edits, so a rollback must restart it.
    pub disturbed: bool,
    /// The rollback took all our handlers out, as the old config did not bring the runtime back.
    pub stripped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reboot {
    pub from_boot_id: String,
    pub at: Timestamp,
    pub for_rollback: bool,
    /// How many reboots in the same direction came before this one.
    #[serde(default)]
    pub earlier: u32,
}

/// `None` is a file that does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored<R> {
    format_version: u64,
    state: R,
}

impl Record {
    pub fn good_target(&self) -> Target {
        self.current.as_ref().map_or_else(Target::disabled, |current| current.target.clone())
    }

    /// Nothing here matters any more, so the file can go.
    pub fn is_spent(&self) -> bool {
        let failed = self.outcome.as_ref().is_some_and(|outcome| outcome.failure.is_some());
        self.current.is_none()
            && self.change.is_none()
            && !failed
            && self.created.is_empty()
            && self.packages.is_empty()
            && !self.sysext_unmerged
    }

    pub fn is_rolling_back(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.failure.is_some())
    }

    pub fn last_failure(&self) -> Option<&Failure> {
        self.change.as_ref().and_then(|it| it.failure.as_ref()).or_else(|| self.outcome.as_ref()?.failure.as_ref())
    }

    /// Edits the progress of the change under way, if there is one.
    pub fn progress(&mut self, edit: impl FnOnce(&mut Progress)) {
        if let Some(change) = &mut self.change {
            edit(&mut change.progress);
        }
    }

    /// Edits what is known of the last good state, if anything is installed.
    pub fn installed(&mut self, edit: impl FnOnce(&mut Installed)) {
        if let Some(installed) = &mut self.current {
            edit(installed);
        }
    }

    /// Records that `grant` was carried out.
    pub fn finish(&mut self, grant: Grant) {
        self.outcome = Some(Outcome { grant, failure: None });
    }

    /// Makes the change under way run backwards. The first cause is the one that is kept.
    pub fn fail(&mut self, step: &str, problem: &Problem, now: Timestamp) {
        if let Some(change) = &mut self.change {
            change.failure.get_or_insert_with(|| Failure {
                grant: change.grant.id,
                config_version: change.target.config_version.clone(),
                step: step.to_owned(),
                at: conditions::time(now),
                reason: problem.reason.as_str().into(),
                message: text::message(&problem.message),
                log_tail: problem.log_tail.as_deref().map(text::log_tail),
            });
        }
    }

    /// Records that `target` works. That ends the change or the repair under way.
    pub fn verified(&mut self, target: &Target, handlers: Vec<HandlerStatus>, fingerprint: Option<String>) {
        let grant = self.change.take().map(|change| change.grant);
        let mut same = self.current.take();
        if let Some(old) = same.take_if(|old| old.target.config_version != target.config_version) {
            self.previous = Some(old.target);
        }
        let (repairs, retry) = same.map_or_else(
            || (Vec::new(), grant.as_ref().and_then(|grant| grant.retry.clone())),
            |same| (same.repairs, same.retry),
        );
        if target.is_enabled() {
            let (target, verified_on) = (target.clone(), fingerprint);
            self.current =
                Some(Installed { target, handlers, verified_on, repairs, mended: None, halted: None, retry });
        } else {
            self.previous = None;
        }
        if let Some(grant) = grant {
            self.finish(grant);
        }
    }

    /// How `grant` ended, if it has.
    pub fn outcome_of(&self, grant: &Grant) -> Option<&Outcome> {
        self.outcome.as_ref().filter(|outcome| same_grant(&outcome.grant, grant))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // The error's own text may quote a backed-up config, and so a secret.
        let damaged = |error: serde_json::Error| {
            unreadable(&format!("{STATE_FILE} is damaged at line {}, column {}", error.line(), error.column()))
        };
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Stored { format_version, state: serde::de::IgnoredAny } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format_version != FORMAT_VERSION {
            return Err(unreadable(&format!(
                "{STATE_FILE} has format version {format_version}, and this agent reads only {FORMAT_VERSION}"
            )));
        }
        Ok(serde_json::from_slice::<Stored<Self>>(bytes).map_err(damaged)?.state)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(&Stored { format_version: FORMAT_VERSION, state: self })
            .map_err(|error| Problem::io("encode", Path::new(STATE_FILE), &error.into()))
    }
}

impl Change {
    pub fn is_under(&self, grant: &Grant) -> bool {
        same_grant(&self.grant, grant)
    }
}

/// Ids start over when a `SandboxNode` is made anew, so the time counts too.
fn same_grant(a: &Grant, b: &Grant) -> bool {
    (a.id, &a.at) == (b.id, &b.at)
}

pub(crate) fn unreadable(cause: &str) -> Problem {
    Problem::new(reason::STATE_UNREADABLE, format!("{cause}; the host is left as it is"))
}
