//! The host: its files through [`Root`], and all else through [`System`].

mod command;
mod cri;
mod exits;
mod facts;
mod images;
pub mod journal;
pub mod kubelet;
mod linux;
pub mod lock;
mod processes;
mod root;
mod stats;
mod store;
mod system;
mod systemd;
mod trust;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use command::exec_on_host;
pub use linux::{Linux, MetricsSource};
pub use root::{Root, WriteHook};
use sandbar_api::Reason;
pub use stats::{PodUsage, Usage};
pub use store::Store;
pub use system::*;

use crate::model::{Error, Facts, Layout, Result};

/// Ample for a command that only reads.
pub const QUERY_TIMEOUT: Duration = Duration::from_mins(1);

/// The host as one pass sees it.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub root: &'a Root,
    pub system: &'a dyn System,
    pub layout: &'a Layout,
    pub facts: &'a Facts,
}

impl Host<'_> {
    pub fn has_program(&self, name: &str) -> bool {
        self.find_program(name).is_some()
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        command::PATH.split(':').map(|dir| Path::new(dir).join(name)).find(|path| self.root.is_program(path))
    }

    /// Runs a host program and gives its output. A failure is reported under `reason`, in the program's words.
    pub fn run(&self, reason: Reason, command: &[&str], timeout: Duration) -> Result<String> {
        let name = command.iter().take(2).copied().collect::<Vec<_>>().join(" ");
        match self.system.run(command, timeout) {
            Ok(Output { success: true, stdout, .. }) => Ok(stdout),
            Ok(Output { stderr, .. }) => {
                let words = journal::masked(&stderr);
                let last_line = words.lines().next_back().unwrap_or("it gave no reason");
                Err(Error::new(reason, format!("`{name}` failed: {last_line}")).with_log_tail(Some(words)))
            }
            Err(error) => Err(Error::new(reason, format!("cannot run `{name}` on the host: {error}"))),
        }
    }
}
