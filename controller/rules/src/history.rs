//! A pool's versions, and what its nodes have shown about them.

use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::{Outcome, Revision, SandboxPoolStatus, Target, conditions};

const MOST_REVISIONS: usize = 10;
const MOST_DIGESTS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub last_verified: Option<Arc<Target>>,
    /// The last version that a node failed. It is remembered, or new nodes that fell back would try it again.
    pub(crate) failed: Option<String>,
    /// Newest first.
    pub revisions: Vec<Revision>,
}

/// Who made an edit, and why.
#[derive(Debug, Default)]
pub struct Author {
    pub manager: Option<String>,
    pub change_cause: Option<String>,
}

/// What a pool's nodes show now about its version.
#[derive(Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct Evidence {
    pub verified: bool,
    pub proven: bool,
    pub completed: bool,
    pub failed: bool,
}

impl History {
    pub fn new(status: Option<&SandboxPoolStatus>) -> Self {
        status.map_or_else(Self::default, |status| Self {
            last_verified: status.last_verified.clone().map(Arc::new),
            failed: None,
            revisions: status.history.clone(),
        })
    }

    /// The newest revision, if it is of this version.
    pub(crate) fn current(&self, version: &str) -> Option<&Revision> {
        self.revisions.first().filter(|it| it.config_version == version)
    }

    /// Whether the version was proven before another took its place.
    pub(crate) fn is_return(&self, version: &str) -> bool {
        self.revisions.iter().skip(1).any(|it| it.config_version == version && it.proven)
    }

    /// Makes `target` the newest revision. A new name or address of the same version makes no new one.
    pub fn record(&mut self, target: &Target, author: Author, now: Timestamp) {
        let newest = self.revisions.first_mut();
        let revision = newest.as_ref().map_or(1, |it| it.revision.saturating_add(1));
        match newest {
            Some(same) if same.config_version == target.config_version => return same.release = target.release(),
            Some(old) if old.outcome == Outcome::RollingOut => old.outcome = Outcome::Superseded,
            _ => {}
        }
        let revision = Revision {
            revision,
            config_version: target.config_version.clone(),
            release: target.release(),
            digests: target.digests().into_iter().take(MOST_DIGESTS).collect(),
            at: conditions::time(now),
            author: author.manager,
            change_cause: author.change_cause,
            outcome: Outcome::RollingOut,
            proven: false,
            controller_revision: None,
        };
        self.revisions.insert(0, revision);
        self.revisions.truncate(MOST_REVISIONS);
    }

    /// Returns whether it is news.
    pub(crate) fn learn(&mut self, target: &Arc<Target>, evidence: Evidence) -> bool {
        let mut is_news = false;
        if evidence.verified || !target.is_enabled() {
            is_news |= set(&mut self.last_verified, target.is_enabled().then(|| Arc::clone(target)));
        }
        if evidence.failed {
            is_news |= set(&mut self.failed, Some(target.config_version.clone()));
        }
        if let Some(current) = self
            .revisions
            .first_mut()
            .filter(|it| it.config_version == target.config_version && it.outcome != Outcome::Completed)
        {
            let outcome = match evidence {
                Evidence { completed: true, .. } => Outcome::Completed,
                Evidence { failed: true, .. } => Outcome::Failed,
                _ => Outcome::RollingOut,
            };
            is_news |= set(&mut current.outcome, outcome);
            is_news |= evidence.proven && set(&mut current.proven, true);
        }
        is_news
    }
}

/// Returns whether that is a change.
fn set<T: PartialEq>(place: &mut T, value: T) -> bool {
    std::mem::replace(place, value) != *place
}
