//! The real [`System`](super::System).

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use nix::fcntl::OFlag;
use sandbar_api::PodName;
use sandbar_runtime_config::Process;
use tokio::runtime::Handle;

use super::stats::{self, PodUsage};
use super::{
    Clock, Commands, Cri, CriError, Hardware, Output, Processes, Root, Systemd, Unit, command, cri, exits, facts,
    images, processes, systemd, trust,
};
use crate::model::{CriStatus, Exit, Facts};

/// Its calls block, so they must come from a thread other than the one that drives `runtime`.
pub struct Linux {
    mount: PathBuf,
    root: Root,
    runtime: Handle,
    known_handlers: cri::KnownHandlers,
}

/// Where a sandbox's own metrics are.
#[derive(Clone, Debug)]
pub enum MetricsSource {
    Socket(PathBuf),
    Command(Vec<String>),
}

impl Linux {
    pub fn new(mount: &Path, runtime: Handle) -> Self {
        Self { mount: mount.to_owned(), root: Root::new(mount), runtime, known_handlers: cri::KnownHandlers::default() }
    }

    /// By index, of those sandboxes that the container runtime tells within `limit`.
    pub fn usage(&self, socket: &Path, ids: &[&str], limit: Duration) -> Vec<(usize, PodUsage)> {
        self.root
            .locate(socket)
            .map(|socket| self.runtime.block_on(stats::usage(&socket, ids, limit)))
            .unwrap_or_default()
    }

    /// Likewise.
    pub fn read_metrics(&self, sources: &[&MetricsSource], limit: Duration) -> Vec<(usize, String)> {
        let read = |source: &&MetricsSource| {
            let source = (*source).clone();
            async move {
                match source {
                    MetricsSource::Socket(path) => stats::get_metrics(&self.root.locate(&path).ok()?).await.ok(),
                    MetricsSource::Command(words) => {
                        let words = words.iter().map(String::as_str).collect::<Vec<_>>();
                        command::run(&self.mount, &words, limit).await.ok().filter(|it| it.success).map(|it| it.stdout)
                    }
                }
            }
        };
        self.runtime.block_on(stats::within(limit, sources.iter().map(read)))
    }

    fn with_systemd<T>(&self, call: impl AsyncFnOnce(systemd::Systemd) -> io::Result<T>) -> io::Result<T> {
        self.runtime.block_on(async { call(systemd::Systemd::connect(&self.root).await?).await })
    }
}

impl Clock for Linux {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

impl Hardware for Linux {
    fn facts(&self) -> Facts {
        facts::read(&self.root)
    }

    /// A vhost device's node exists even when its module cannot load, so only opening it tells.
    fn open_device(&self, path: &Path) -> io::Result<()> {
        let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let device = File::options().read(true).custom_flags(flags.bits()).open(self.root.locate(path)?)?;
        let kind = device.metadata()?.file_type();
        if kind.is_char_device() || kind.is_block_device() { Ok(()) } else { Err(io::Error::other("not a device")) }
    }

    fn is_listening(&self, socket: &Path) -> bool {
        self.root.locate(socket).is_ok_and(|socket| self.runtime.block_on(trust::connect(&socket)).is_ok())
    }
}

impl Processes for Linux {
    fn own_program(&self) -> io::Result<(u64, Box<dyn Read>)> {
        let program = File::open("/proc/self/exe")?;
        Ok((program.metadata()?.len(), Box::new(program)))
    }

    fn shims(&self) -> BTreeMap<String, PathBuf> {
        processes::shims(&self.mount.join("proc"))
    }

    fn processes(&self) -> Vec<Process> {
        processes::relevant(&self.mount.join("proc"))
    }

    fn pod_monitors(&self) -> Vec<Process> {
        processes::pod_monitors(&self.mount.join("proc"))
    }

    fn running_programs(&self) -> BTreeSet<PathBuf> {
        processes::programs(&self.mount.join("proc"))
    }
}

impl Commands for Linux {
    fn run(&self, command: &[&str], timeout: Duration) -> io::Result<Output> {
        self.runtime.block_on(command::run(&self.mount, command, timeout))
    }
}

impl Cri for Linux {
    fn ask_cri(&self, socket: &Path) -> Result<CriStatus, CriError> {
        let socket = self.root.locate(socket).map_err(|error| CriError::NoAnswer(error.to_string()))?;
        self.runtime.block_on(cri::ask(&socket, &self.known_handlers))
    }

    fn remove_stopped_sandboxes(&self, socket: &Path, handlers: &BTreeSet<String>) -> io::Result<()> {
        self.runtime.block_on(cri::remove_stopped(&self.root.locate(socket)?, handlers)).map_err(io::Error::other)
    }

    fn pull_pinned_images(&self, socket: &Path, handler: &str) -> io::Result<()> {
        self.runtime.block_on(images::pull_pinned(&self.root.locate(socket)?, handler)).map_err(io::Error::other)
    }

    fn exit_of(&self, socket: &Path, pod: &PodName, container: &str) -> Option<Exit> {
        self.runtime.block_on(exits::of(&self.root, socket, pod, container))
    }

    fn snapshotters(&self, socket: &Path) -> io::Result<BTreeSet<String>> {
        self.runtime.block_on(cri::snapshotters(&self.root.locate(socket)?)).map_err(io::Error::other)
    }
}

impl Systemd for Linux {
    fn unit(&self, name: &str) -> io::Result<Unit> {
        self.with_systemd(async |systemd| systemd.unit(name).await)
    }

    fn restart_unit(&self, name: &str, timeout: Duration) -> io::Result<()> {
        self.with_systemd(async |systemd| systemd.restart(name, timeout).await)
    }

    fn forget_unit(&self, name: &str) -> io::Result<()> {
        self.with_systemd(async |systemd| systemd.forget(name).await)
    }

    fn reload(&self) -> io::Result<()> {
        self.with_systemd(async |systemd| systemd.reload().await)
    }

    fn reboot(&self) -> io::Result<()> {
        self.with_systemd(async |systemd| systemd.reboot().await)
    }

    /// systemd stops answering before the end.
    fn is_shutting_down(&self) -> bool {
        let state = self.with_systemd(async |systemd| systemd.system_state().await);
        state.ok().is_none_or(|state| state == "stopping")
    }
}
