//! Why something will not be done.

use std::fmt::Display;
use std::path::Path;

use crate::toml::SyntaxError;

/// A reason for the status, and a message that names the file, the cause and the remedy.
///
/// Messages never quote a configuration's values or lines, since those hold passwords.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub const RUNTIME_NOT_FOUND: &'static str = "RuntimeNotFound";
    pub const RUNTIME_UNSUPPORTED: &'static str = "RuntimeUnsupported";
    pub const RUNTIME_CONFIG_UNSAFE: &'static str = "RuntimeConfigUnsafe";
    pub const HANDLER_CONFLICT: &'static str = "HandlerConflict";
    pub const INVALID_CONFIG: &'static str = "InvalidConfig";

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(Self::RUNTIME_NOT_FOUND, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(Self::RUNTIME_UNSUPPORTED, message)
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(Self::INVALID_CONFIG, message)
    }

    pub(crate) fn unsafe_config(path: &Path, line: Option<usize>, cause: impl Display) -> Self {
        Self::new(Self::RUNTIME_CONFIG_UNSAFE, format_args!("{}: {cause}", place(path, line)))
    }

    pub(crate) fn unloadable(path: &Path, error: &SyntaxError, runtime: &str) -> Self {
        let cause = error.cause;
        Self::unsafe_config(path, error.line, format_args!("{cause}, so {runtime} would not start again; correct it"))
    }

    pub(crate) fn conflict(path: &Path, line: Option<usize>, handler: &str) -> Self {
        let place = place(path, line);
        Self::new(
            Self::HANDLER_CONFLICT,
            format_args!(
                "{place}: someone else defines the handler {handler}; remove that definition, or give the \
                 extension's handler another name"
            ),
        )
    }

    fn new(reason: &'static str, message: impl Display) -> Self {
        // File names come from the host, and messages end up on terminals.
        Self { reason, message: message.to_string().replace(char::is_control, "?") }
    }
}

fn place(path: &Path, line: Option<usize>) -> String {
    match line {
        Some(line) => format!("{}, line {line}", path.display()),
        None => path.display().to_string(),
    }
}
