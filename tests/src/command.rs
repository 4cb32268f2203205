//! Running programs on this machine.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a workspace").join(path)
}

pub(crate) fn lab() -> Command {
    let mut command = Command::new(repository("tests/lab/lab"));
    command.current_dir(repository("")).stdin(Stdio::null());
    command
}

/// `helm`, `promtool`, `prometheus` or `actionlint`, in the repository's root and with no cluster.
pub fn lab_tool(name: &str) -> Command {
    let mut command = lab();
    command.args(["tool", name]);
    command
}

/// The command's output without its last newline, or all that it said if it failed.
pub fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("{error}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        Ok(stdout.strip_suffix('\n').unwrap_or(&stdout).to_owned())
    } else {
        Err(format!("{stdout}{}({})", String::from_utf8_lossy(&output.stderr), output.status))
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    match try_run(command) {
        Ok(output) => output,
        Err(cause) => panic!("{command:?} failed:\n{cause}"),
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "there is no `{part}` in:\n{text}");
    }
}

/// Standard input with these bytes. A file, unlike a pipe, needs nobody to feed it.
pub(crate) fn input(bytes: &[u8]) -> Stdio {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(bytes).and_then(|()| file.rewind()).expect("room for a temporary file");
    file.into()
}

/// Like `expect`, but the cause keeps its line breaks.
#[track_caller]
pub(crate) fn must<T>(result: Result<T, String>, what: &str) -> T {
    match result {
        Ok(value) => value,
        Err(cause) => panic!("could not {what}: {cause}"),
    }
}
