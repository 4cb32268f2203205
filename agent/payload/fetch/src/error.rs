//! One error type. Messages go into a status, so the same failure always gives the same text, and never a secret.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use sandbar_api::text::printable;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a download, or the staging of it, failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The source, the cause and the remedy.
    pub message: String,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    /// The server or the host has no such file.
    pub not_found: bool,
}

/// The kinds of failure that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Download,
    DigestMismatch,
    Signature,
    ArchiveInvalid,
    ArchiveTooLarge,
    DiskFull,
    HostWrite,
    Cancelled,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, not_found: false }
    }

    pub fn download(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Download, message)
    }

    pub fn mismatch(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::DigestMismatch, message)
    }

    pub fn signature(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Signature, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::ArchiveInvalid, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::ArchiveTooLarge, message)
    }

    pub fn disk_full() -> Self {
        let message = "the node's disk has too little free space for these files; free some or use a larger disk";
        Self::new(ErrorKind::DiskFull, message)
    }

    /// A failure of the filesystem that is staged to.
    pub fn host(error: impl Into<io::Error>) -> Self {
        let error = error.into();
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return Self::disk_full();
        }
        let message = format!("cannot write the files: {error}; check that the node's disk is healthy and writable");
        Self::new(ErrorKind::HostWrite, message)
    }

    /// A failure to read an archive. One of our own, which came up through a decoder, is passed on as it is.
    pub fn unreadable(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let cause = printable(&error.to_string());
            Self::invalid(format!("the archive is damaged or cut short ({cause}); pack it again"))
        })
    }

    pub fn no_thread(error: impl Display) -> Self {
        Self::new(ErrorKind::HostWrite, format!("cannot start a thread: {error}; check the agent's process limit"))
    }

    pub fn unless_cancelled(cancelled: &dyn Fn() -> bool) -> Result<()> {
        if cancelled() { Err(Self::new(ErrorKind::Cancelled, "staging was cancelled")) } else { Ok(()) }
    }

    /// Puts the name of what failed in front.
    pub fn within(self, name: impl Display) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// A name that someone else chose, short enough to leave room for the remedy.
pub fn quoted(path: &Path) -> String {
    format!("{:?}", format!("{:.256}", path.to_string_lossy()))
}

/// A limit, in the largest unit that states it exactly.
pub fn size(bytes: u64) -> String {
    [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift)
        .map_or_else(|| format!("{bytes} bytes"), |(shift, unit)| format!("{} {unit}", bytes >> shift))
}
