//! The launcher: a copy of the agent that the container runtime runs in place of a shim, and that becomes the shim.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::host::Root;
use crate::install::debug;
use crate::install::launch::Launch;

/// `None` unless this program was called by a registered shim's path. Otherwise it returns only if it fails.
pub(super) fn run() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let launch = Launch::of(Path::new(&arguments.next()?))?;
    let arguments = arguments.collect::<Vec<_>>();
    let (root, words) = (Root::new("/"), arguments.iter().filter_map(|it| it.to_str()).collect::<Vec<_>>());
    let id = words.iter().skip_while(|it| **it != "-id").nth(1).copied();
    let shim = match id {
        Some(_) => std::env::current_dir().and_then(|bundle| launch.prepare(&root, &bundle, id)),
        None => launch.prepare_oci(&root, &words),
    };
    // As the container runtime does when its own debug logs are on.
    let verbose = id.filter(|_| debug::is_on(&root, jiff::Timestamp::now())).map(|_| "-debug");
    let error = shim.map_or_else(|error| error, |shim| Command::new(shim).args(verbose).args(&arguments).exec());
    eprintln!("sandbar cannot start the shim: {error}");
    Some(ExitCode::FAILURE)
}
