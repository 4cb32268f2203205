//! The one shape of everything that can go wrong, as it appears in logs, conditions and Events.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use sandbar_api::reasons::Class;
use sandbar_api::{PodName, Reason};
use serde::{Deserialize, Serialize};

/// How many repairs there may be within an hour.
pub(super) const REPAIR_LIMIT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{reason}: {message}")]
pub struct Error {
    pub reason: Reason,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_tail: Option<String>,
    /// The PodDisruptionBudgets that refused an eviction.
    #[serde(skip)]
    pub budgets: Vec<PodName>,
    /// How long a server asked to be left alone.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), log_tail: None, budgets: Vec::new(), retry_after: None }
    }

    pub fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let reason = if full { Reason::DiskFull } else { Reason::HostWriteFailed };
        Self::new(reason, format!("cannot {action} {}: {error}", path.display()))
    }

    pub fn no_probe(why: &str) -> Self {
        Self::new(Reason::ProbePending, format!("no probe pod can run: {why}"))
    }

    pub fn fight(drift: impl Display) -> Self {
        let remedy = "stop what undoes them, then retry";
        Self::new(Reason::DriftFight, format!("{drift}, after {REPAIR_LIMIT} repairs within an hour; {remedy}"))
    }

    pub fn with_log_tail(self, log_tail: Option<String>) -> Self {
        Self { log_tail, ..self }
    }

    /// Puts the name of what failed in front.
    pub fn within(self, name: impl Display) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }

    /// It passes without anyone's help.
    pub fn is_transient(&self) -> bool {
        self.reason.class() == Class::Transient
    }
}

impl From<sandbar_runtime_config::Error> for Error {
    fn from(error: sandbar_runtime_config::Error) -> Self {
        use sandbar_runtime_config::Error as Cause;
        let reason = match error {
            Cause::RuntimeNotFound(_) => Reason::RuntimeNotFound,
            Cause::RuntimeUnsupported(_) => Reason::RuntimeUnsupported,
            Cause::ConfigUnsafe { .. } => Reason::RuntimeConfigUnsafe,
            Cause::HandlerConflict { .. } => Reason::HandlerConflict,
            Cause::InvalidConfig(_) => Reason::InvalidConfig,
        };
        Self::new(reason, sandbar_api::text::printable(&error.to_string()))
    }
}
