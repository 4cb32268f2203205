//! The one shape of everything that can go wrong, as it appears in logs, conditions and Events.

use std::io;
use std::path::Path;

use sandbar_api::reasons::node as reason;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{reason}: {message}")]
pub struct Problem {
    pub reason: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_tail: Option<String>,
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into(), log_tail: None }
    }

    pub fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let reason = if full { reason::DISK_FULL } else { reason::HOST_WRITE_FAILED };
        Self::new(reason, format!("cannot {action} {}: {error}", path.display()))
    }

    pub fn with_log_tail(self, log_tail: Option<String>) -> Self {
        Self { log_tail, ..self }
    }

    pub fn is(&self, reason: &str) -> bool {
        self.reason == reason
    }

    /// The node cannot run this, as opposed to something having gone wrong.
    pub fn is_ineligible(&self) -> bool {
        [
            reason::CPU_FLAG_MISSING,
            reason::DEVICE_MISSING,
            reason::KERNEL_MODULE_MISSING,
            reason::INSTALL_DIR_NOT_EXECUTABLE,
            reason::INSUFFICIENT_SPACE,
            reason::METHOD_UNSUPPORTED,
            reason::RUNTIME_UNSUPPORTED,
        ]
        .contains(&self.reason.as_str())
    }

    /// It passes without anyone's help.
    pub fn is_passing(&self) -> bool {
        [reason::OS_BUSY, reason::NODE_BUSY, reason::RUNTIME_UNAVAILABLE, reason::PROBE_PENDING, reason::DRAINING]
            .contains(&self.reason.as_str())
    }
}

impl From<sandbar_runtime_config::Error> for Problem {
    fn from(error: sandbar_runtime_config::Error) -> Self {
        use sandbar_runtime_config::Error;
        let reason = match error {
            Error::RuntimeNotFound(_) => reason::RUNTIME_NOT_FOUND,
            Error::RuntimeUnsupported(_) => reason::RUNTIME_UNSUPPORTED,
            Error::ConfigUnsafe { .. } => reason::RUNTIME_CONFIG_UNSAFE,
            Error::HandlerConflict { .. } => reason::HANDLER_CONFLICT,
            Error::InvalidConfig(_) => reason::INVALID_CONFIG,
        };
        Self::new(reason, sandbar_api::text::printable(&error.to_string()))
    }
}

impl From<sandbar_payload::Error> for Problem {
    fn from(error: sandbar_payload::Error) -> Self {
        use sandbar_payload::ErrorKind;
        let reason = match error.kind {
            ErrorKind::Download => reason::DOWNLOAD_FAILED,
            ErrorKind::DigestMismatch => reason::DIGEST_MISMATCH,
            ErrorKind::ArchiveInvalid => reason::ARCHIVE_INVALID,
            ErrorKind::ArchiveTooLarge => reason::ARCHIVE_TOO_LARGE,
            ErrorKind::DiskFull => reason::DISK_FULL,
            ErrorKind::HostWrite => reason::HOST_WRITE_FAILED,
            ErrorKind::Cancelled => "Cancelled",
        };
        Self::new(reason, error.message)
    }
}
