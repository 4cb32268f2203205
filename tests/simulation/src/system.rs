//! A [`Machine`] as the agent sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_agent::host::{Clock, Commands, Cri, CriError, Hardware, Output, Processes, Systemd, Unit};
use sandbar_agent::install::guard;
use sandbar_agent::model::{CriStatus, Exit, Facts};
use sandbar_api::PodName;
use sandbar_runtime_config::Process;

use crate::faults::die;
use crate::machine::State;
use crate::{Fault, Machine};

/// The agent's program.
pub(crate) const AGENT: &str = "the agent";

pub struct SimulatedSystem {
    machine: Arc<Machine>,
    /// Set for the guard.
    turn_ends: Option<Timestamp>,
}

impl SimulatedSystem {
    pub fn new(machine: &Arc<Machine>) -> Self {
        Self { machine: Arc::clone(machine), turn_ends: None }
    }

    /// The guard would watch a healthy host for ever, so its turn ends when it rests on one after `turn`.
    pub(crate) fn for_guard(machine: &Arc<Machine>, turn: Duration) -> Self {
        Self { turn_ends: Some(machine.clock.now() + turn), ..Self::new(machine) }
    }
}

impl Clock for SimulatedSystem {
    fn now(&self) -> Timestamp {
        self.machine.clock.now()
    }

    fn sleep(&self, duration: Duration) {
        if self.turn_ends.is_some_and(|end| end <= self.now())
            && (self.machine.served().is_some() || self.machine.state().rebooting)
        {
            die(Fault::Crash);
        }
        self.machine.clock.pass(if self.turn_ends.is_some() { duration * 20 } else { duration });
    }
}

impl Hardware for SimulatedSystem {
    fn facts(&self) -> Facts {
        Facts {
            os: "Simulated Linux".into(),
            os_version: "1".into(),
            kernel: "6.12.0".into(),
            architecture: "amd64".into(),
            boot_id: self.machine.state().boots.to_string(),
            cpu_flags: ["vmx".to_owned()].into(),
            extensions_image: None,
        }
    }

    fn open_device(&self, path: &Path) -> io::Result<()> {
        self.machine.root.open(path).map(drop)
    }

    fn is_listening(&self, socket: &Path) -> bool {
        self.machine.is_listening(socket)
    }
}

impl Processes for SimulatedSystem {
    fn own_program(&self) -> io::Result<(u64, Box<dyn Read>)> {
        Ok((AGENT.len() as u64, Box::new(AGENT.as_bytes())))
    }

    fn shims(&self) -> BTreeMap<String, PathBuf> {
        let State { versions, sandboxes, .. } = self.machine.state().clone();
        let shim = |id: &String| self.machine.root.resolve(&versions.get(id)?.0.join("containerd-shim-runsc-v1")).ok();
        sandboxes.into_iter().filter_map(|sandbox| shim(&sandbox.id).map(|shim| (sandbox.id, shim))).collect()
    }

    fn processes(&self) -> Vec<Process> {
        let process = |(pid, name): (i32, &str)| Process {
            pid,
            parent: 1,
            // The disk is not this host's own, so the kubelet watches only its memory.
            command: [name]
                .into_iter()
                .chain((name == "kubelet").then_some("--eviction-hard=memory.available<1Mi"))
                .map(Into::into)
                .collect(),
            exe: Some(Path::new("/usr/bin").join(name)),
            cwd: None,
            unit: Some(format!("{name}.service")),
        };
        self.machine.served().map(|_| (2, "containerd")).into_iter().chain([(3, "kubelet")]).map(process).collect()
    }

    fn pod_monitors(&self) -> Vec<Process> {
        Vec::new()
    }

    fn running_programs(&self) -> BTreeSet<PathBuf> {
        self.shims().into_values().collect()
    }
}

impl Commands for SimulatedSystem {
    fn run(&self, command: &[&str], _: Duration) -> io::Result<Output> {
        if matches!(command, ["systemd-sysext", "refresh"] | ["rpm-ostree", "install" | "uninstall" | "cleanup", ..]) {
            self.machine.before("a change to the OS");
        }
        // A file stands for what the program would print.
        let said = match command {
            [_, "nvproxy", "list-supported-drivers"] => self.machine.read(Path::new("/srv/supported-drivers")),
            [program, "--version"] => self.machine.read(Path::new(program)),
            _ => None,
        };
        if let Some(stdout) = said.or_else(|| self.machine.ask_about_guest_image(command)) {
            return Ok(Output { success: true, stdout, stderr: String::new() });
        }
        let stdout = self.machine.state().os.run(&self.machine, command);
        Ok(Output { success: stdout.is_some(), stdout: stdout.unwrap_or_default(), stderr: String::new() })
    }
}

impl Cri for SimulatedSystem {
    fn ask_cri(&self, _: &Path) -> Result<CriStatus, CriError> {
        let served = self.machine.served().ok_or_else(|| CriError::NoAnswer("it is down".into()))?;
        let state = self.machine.state();
        Ok(CriStatus {
            name: "containerd".into(),
            version: state.version.into(),
            invocation: state.starts.to_string(),
            // The files' times are real, and the clock is not.
            started: None,
            handlers: Some(served),
            sandboxes: state.sandboxes.clone(),
        })
    }

    fn remove_stopped_sandboxes(&self, _: &Path, _: &BTreeSet<String>) -> io::Result<()> {
        Ok(())
    }

    fn pull_pinned_images(&self, _: &Path, _: &str) -> io::Result<()> {
        Err(io::Error::other("there is no registry"))
    }

    fn exit_of(&self, _: &Path, _: &PodName, _: &str) -> Option<Exit> {
        None
    }

    fn snapshotters(&self, _: &Path) -> io::Result<BTreeSet<String>> {
        Ok(self.machine.state().proxy_plugins.iter().cloned().chain(["overlayfs".to_owned()]).collect())
    }
}

impl Systemd for SimulatedSystem {
    fn unit(&self, _: &str) -> io::Result<Unit> {
        let (is_up, machine) = (self.machine.served().is_some(), self.machine.state());
        let state = if is_up && self.now() < machine.active_from {
            "activating"
        } else if is_up {
            "active"
        } else {
            "failed"
        };
        Ok(Unit { state: state.into(), kill_mode: machine.kill_mode.unwrap_or("process").into() })
    }

    fn restart_unit(&self, name: &str, timeout: Duration) -> io::Result<()> {
        self.machine.before("a restart");
        if self.is_shutting_down() {
            return Err(io::Error::other("the transaction is destructive, or there is no bus"));
        }
        if let Some(started) = self.machine.start_snapshotter(name) {
            return started;
        }
        if name != guard::NAME {
            self.machine.start_runtime()?;
            let takes = self.machine.state().activation_takes;
            self.machine.state().active_from = self.now() + takes;
            self.machine.clock.pass(takes.min(timeout));
            return if takes <= timeout { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) };
        }
        self.machine.state().guard_runs = self.machine.has_guard_files();
        Ok(())
    }

    fn forget_unit(&self, name: &str) -> io::Result<()> {
        self.machine.before("a stop");
        if !self.machine.stop_snapshotter(name) {
            self.machine.state().guard_runs = false;
        }
        Ok(())
    }

    fn reload(&self) -> io::Result<()> {
        Ok(())
    }

    fn reboot(&self) -> io::Result<()> {
        self.machine.before("a reboot");
        self.machine.state().rebooting = true;
        Ok(())
    }

    fn is_shutting_down(&self) -> bool {
        let state = self.machine.state();
        state.rebooting || state.has_no_bus
    }
}
