//! One error type. Messages go into a status, so the same failure always gives the same text, and never a secret.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why staging failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// `DownloadFailed`, `DigestMismatch`, `ArchiveInvalid`, `ArchiveTooLarge`, `DiskFull`, `HostWriteFailed` or
    /// `Cancelled`.
    pub reason: &'static str,
    /// The source, the cause and the remedy.
    pub message: String,
}

impl Error {
    pub(crate) fn download(message: impl Into<String>) -> Self {
        Self { reason: "DownloadFailed", message: message.into() }
    }

    pub(crate) fn mismatch(message: impl Into<String>) -> Self {
        Self { reason: "DigestMismatch", message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { reason: "ArchiveInvalid", message: message.into() }
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self { reason: "ArchiveTooLarge", message: message.into() }
    }

    pub(crate) fn disk_full() -> Self {
        let message = "the node's disk has too little free space for these files; free some or use a larger disk";
        Self { reason: "DiskFull", message: message.into() }
    }

    /// A failure of the filesystem that is staged to.
    pub(crate) fn host(error: impl Into<io::Error>) -> Self {
        let error = error.into();
        if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
            return Self::disk_full();
        }
        let message = format!("cannot write the files: {error}; check that the node's disk is healthy and writable");
        Self { reason: "HostWriteFailed", message }
    }

    /// A failure to read an archive. One of our own, which came up through a decoder, is passed on as it is.
    pub(crate) fn unreadable(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let cause = printable(&error.to_string());
            Self::invalid(format!("the archive is damaged or cut short ({cause}); pack it again"))
        })
    }

    pub(crate) fn unless_cancelled(cancelled: &dyn Fn() -> bool) -> Result<()> {
        if cancelled() { Err(Self { reason: "Cancelled", message: "staging was cancelled".into() }) } else { Ok(()) }
    }

    /// Puts the name of what failed in front.
    pub(crate) fn within(self, name: impl Display) -> Self {
        Self { reason: self.reason, message: format!("{name}: {}", self.message) }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Someone else's text, made short and safe for a terminal.
pub(crate) fn printable(text: &str) -> String {
    const LONGEST: usize = 256;
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == LONGEST => return shown + "…",
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

pub(crate) fn quoted(path: &Path) -> String {
    format!("\"{}\"", printable(&String::from_utf8_lossy(path.as_os_str().as_bytes())))
}

/// A limit, in the largest unit that states it exactly.
pub(crate) fn size(bytes: u64) -> String {
    [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift)
        .map_or_else(|| format!("{bytes} bytes"), |(shift, unit)| format!("{} {unit}", bytes >> shift))
}
