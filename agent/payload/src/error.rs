//! One error type. Messages go into a status, so the same failure always gives the same text, and never a secret.

use std::fmt::Display;
use std::io;
use std::path::Path;

use sandbar_api::text::printable;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why staging failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The source, the cause and the remedy.
    pub message: String,
}

/// The kinds of failure that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Download,
    DigestMismatch,
    ArchiveInvalid,
    ArchiveTooLarge,
    DiskFull,
    HostWrite,
    Cancelled,
}

impl Error {
    pub(crate) fn download(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Download, message: message.into() }
    }

    pub(crate) fn mismatch(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::DigestMismatch, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::ArchiveInvalid, message: message.into() }
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::ArchiveTooLarge, message: message.into() }
    }

    pub(crate) fn disk_full() -> Self {
        let message = "the node's disk has too little free space for these files; free some or use a larger disk";
        Self { kind: ErrorKind::DiskFull, message: message.into() }
    }

    /// A failure of the filesystem that is staged to.
    pub(crate) fn host(error: impl Into<io::Error>) -> Self {
        let error = error.into();
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return Self::disk_full();
        }
        let message = format!("cannot write the files: {error}; check that the node's disk is healthy and writable");
        Self { kind: ErrorKind::HostWrite, message }
    }

    /// A failure to read an archive. One of our own, which came up through a decoder, is passed on as it is.
    pub(crate) fn unreadable(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let cause = printable(&error.to_string());
            Self::invalid(format!("the archive is damaged or cut short ({cause}); pack it again"))
        })
    }

    pub(crate) fn unless_cancelled(cancelled: &dyn Fn() -> bool) -> Result<()> {
        if cancelled() {
            Err(Self { kind: ErrorKind::Cancelled, message: "staging was cancelled".into() })
        } else {
            Ok(())
        }
    }

    /// Puts the name of what failed in front.
    pub(crate) fn within(self, name: impl Display) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// A name that someone else chose, short enough to leave room for the remedy.
pub(crate) fn quoted(path: &Path) -> String {
    format!("{:?}", format!("{:.256}", path.to_string_lossy()))
}

/// A limit, in the largest unit that states it exactly.
pub(crate) fn size(bytes: u64) -> String {
    [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift)
        .map_or_else(|| format!("{bytes} bytes"), |(shift, unit)| format!("{} {unit}", bytes >> shift))
}
