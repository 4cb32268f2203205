//! Why something will not be done.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Messages name the cause and the remedy. They never quote a configuration's values, since those hold passwords.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    RuntimeNotFound(String),
    #[error("{0}")]
    RuntimeUnsupported(String),
    #[error("{place}: {cause}")]
    ConfigUnsafe { place: Place, cause: String },
    #[error(
        "{place}: someone else defines the handler {handler}; remove that definition, or give the extension's handler another name"
    )]
    HandlerConflict { place: Place, handler: String },
    #[error("{0}")]
    InvalidConfig(String),
}

/// A file, and perhaps a line of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place(pub PathBuf, pub Option<usize>);

impl Error {
    pub(crate) fn unsafe_config(path: &Path, line: Option<usize>, cause: impl Display) -> Self {
        Self::ConfigUnsafe { place: Place(path.into(), line), cause: cause.to_string() }
    }

    pub(crate) fn conflict(path: &Path, line: Option<usize>, handler: &str) -> Self {
        Self::HandlerConflict { place: Place(path.into(), line), handler: handler.into() }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.display())?;
        self.1.map_or(Ok(()), |line| write!(f, ", line {line}"))
    }
}
