//! For a main file that cannot be written, such as Flatcar's: a copy with the handlers, and a unit that reads it.
//!
//! An import would save the copy, but on containerd 1 it replaces our section, and on 2.3 it may not be newer.

use std::path::{Path, PathBuf};

use crate::edit::Draft;
use crate::runtimes::unit;
use crate::types::{Runtime, file_name, flag};

/// A copy has the path of its original below this, so the original is known even when the copy is lost.
const COPIES: &str = "/etc/sandbar";

pub(crate) fn copy_of(main: &Path) -> PathBuf {
    Path::new(COPIES).join(main.strip_prefix("/").unwrap_or(main))
}

pub(super) fn original_of(config: PathBuf) -> PathBuf {
    config.strip_prefix(COPIES).map(|path| Path::new("/").join(path)).unwrap_or(config)
}

/// `None` if the unit does not start containerd itself.
pub(super) fn drop_in(files: &Draft, runtime: &Runtime) -> Option<Vec<u8>> {
    let (command, copy) = (unit::exec_start(files, &runtime.unit)?, copy_of(&runtime.config));
    let (words, copy) = (command.split_whitespace().collect::<Vec<_>>(), unit::plain(&copy)?);
    let variable = flag(&words, &["config", "c"]).and_then(|value| value.trim_matches('"').strip_prefix('$'));
    let variable = variable.map(|name| name.trim_matches(['{', '}']));
    let settings = match variable.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
        // This outlasts an update of the OS that changes the command.
        Some(name) => format!("Environment={name}={copy}"),
        None if file_name(Path::new(words.first()?)) == "containerd" => {
            // The last flag wins, but it must be spelled like any before it.
            let name = if flag(&words, &["c"]).is_some() { "-c" } else { "--config" };
            format!("ExecStart=\nExecStart={command} {name} {copy}")
        }
        None => return None,
    };
    Some(unit::drop_in_text("containerd's config is read-only, so it reads a copy with the handlers", &settings))
}
