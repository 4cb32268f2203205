//! The boundary to everything on a host that is not a plain file.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_runtime_config::Process;

pub trait System: Send {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration);
    fn facts(&self) -> Facts;
    fn open_device(&self, path: &Path) -> io::Result<()>;

    /// Kubelets, container runtimes and their supervisors.
    fn processes(&self) -> Vec<Process>;
    /// The program of every process.
    fn running_programs(&self) -> BTreeSet<PathBuf>;
    fn run(&self, command: &[&str], timeout: Duration) -> io::Result<Output>;
    /// This agent's own program, to copy to the host.
    fn own_program(&self) -> io::Result<Box<dyn Read>>;

    fn ask_cri(&self, socket: &Path) -> Result<Cri, CriError>;
    fn snapshotters(&self, socket: &Path) -> io::Result<BTreeSet<String>>;

    fn unit(&self, name: &str) -> io::Result<Unit>;
    /// Whether a unit is stopped on purpose, or not yet started.
    fn is_stopped(&self, name: &str) -> bool {
        self.unit(name).is_ok_and(|unit| unit.state == "inactive")
    }
    /// Starts or restarts a unit, and fails unless it becomes active.
    fn restart_unit(&self, name: &str, timeout: Duration) -> io::Result<()>;
    /// Stops a unit whose file is gone, and makes systemd forget it.
    fn forget_unit(&self, name: &str) -> io::Result<()>;
    fn reboot(&self) -> io::Result<()>;
    fn is_shutting_down(&self) -> bool;
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub os: String,
    pub os_version: String,
    pub kernel: String,
    /// As Kubernetes names it.
    pub architecture: String,
    pub boot_id: String,
    pub cpu_flags: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// What the live container runtime says.
#[derive(Clone, Debug, Default)]
pub struct Cri {
    pub name: String,
    pub version: String,
    /// Differs after each start of the runtime.
    pub run: String,
    /// `None` from a runtime that cannot tell, such as CRI-O before 1.30.
    pub handlers: Option<BTreeSet<String>>,
    pub sandboxes: Vec<Sandbox>,
}

/// A running pod sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// The container runtime's name for it, which its shim has as `-id`.
    pub id: String,
    /// `namespace/name`.
    pub pod: String,
    /// The pod's.
    pub uid: String,
    pub created: Timestamp,
    /// Empty for the default one.
    pub handler: String,
}

impl Sandbox {
    pub fn is_in(&self, namespace: &str) -> bool {
        self.pod.split('/').next() == Some(namespace)
    }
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
