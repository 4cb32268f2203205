//! The boundary to everything on a host that is not a plain file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::PodName;
use sandbar_runtime_config::Process;

use crate::model::{CriStatus, Exit, Facts};

pub trait System: Clock + Hardware + Processes + Commands + Cri + Systemd + Send + Sync {}

impl<T: Clock + Hardware + Processes + Commands + Cri + Systemd + Send + Sync> System for T {}

pub trait Clock {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration);
}

pub trait Hardware {
    fn facts(&self) -> Facts;
    fn open_device(&self, path: &Path) -> io::Result<()>;
    /// Whether a process of root's accepts connections there.
    fn is_listening(&self, socket: &Path) -> bool;
}

pub trait Processes {
    /// Kubelets, container runtimes and their supervisors.
    fn processes(&self) -> Vec<Process>;
    /// Shims and conmons, without which their pods do not go on.
    fn pod_monitors(&self) -> Vec<Process>;
    /// The program of every process.
    fn running_programs(&self) -> BTreeSet<PathBuf>;
    /// The program of each shim, by the id of the container that it was started for.
    fn shims(&self) -> BTreeMap<String, PathBuf>;
    /// This agent's own program, with its size, to copy to the host.
    fn own_program(&self) -> io::Result<(u64, Box<dyn Read>)>;
}

pub trait Commands {
    fn run(&self, command: &[&str], timeout: Duration) -> io::Result<Output>;
}

pub trait Cri {
    fn ask_cri(&self, socket: &Path) -> Result<CriStatus, CriError>;
    fn exit_of(&self, socket: &Path, pod: &PodName, container: &str) -> Option<Exit>;
    fn snapshotters(&self, socket: &Path) -> io::Result<BTreeSet<String>>;
    fn remove_stopped_sandboxes(&self, socket: &Path, handlers: &BTreeSet<String>) -> io::Result<()>;
    /// Pulls the images that the runtime never collects, of which the pause image is one, for a handler's snapshotter.
    fn pull_pinned_images(&self, socket: &Path, handler: &str) -> io::Result<()>;
}

pub trait Systemd {
    fn unit(&self, name: &str) -> io::Result<Unit>;
    /// Whether a unit is stopped on purpose, or not yet started.
    fn is_stopped(&self, name: &str) -> bool {
        self.unit(name).is_ok_and(|unit| unit.state == "inactive")
    }
    /// Starts or restarts a unit, and fails unless it becomes active.
    fn restart_unit(&self, name: &str, timeout: Duration) -> io::Result<()>;
    /// Stops a unit whose file is gone, and makes systemd forget it.
    fn forget_unit(&self, name: &str) -> io::Result<()>;
    /// As `systemctl daemon-reload` does.
    fn reload(&self) -> io::Result<()>;
    fn reboot(&self) -> io::Result<()>;
    fn is_shutting_down(&self) -> bool;
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CriError {
    /// The daemon is up but its CRI plugin did not load, and waiting will not help.
    #[error("it runs, but serves no CRI")]
    NotServed,
    #[error("{0}")]
    NoAnswer(String),
}

#[derive(Clone, Debug)]
pub struct Unit {
    /// systemd's `ActiveState`.
    pub state: String,
    pub kill_mode: String,
}
