//! A lab's life, and the programs that run against it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, process, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::command::{lab, must, run, try_run};
use crate::network::Network;
use crate::wait_until;

/// A running lab. Dropping it takes the lab down, after printing diagnostics if the test has failed.
pub struct Cluster {
    name: String,
    directory: PathBuf,
    pub(crate) network: Network,
}

impl Cluster {
    /// Only etcd and the API server: no garbage collection, no scheduler and no default ServiceAccount.
    pub fn api_only() -> Self {
        Self::start(&["--api-only"], &[])
    }

    /// A cluster of the test's own, with `node1`, `node2`… on these containerd versions, and without sandbar.
    /// With no version it is a control plane alone. Prefer [`Cluster::shared`], which costs far less.
    pub fn with_nodes(containerd: &[&str]) -> Self {
        Self::start(if containerd.is_empty() { &["0"] } else { containerd }, &[])
    }

    /// `lab up` with any arguments and settings, such as `("LAB_AUDIT", "all")`.
    pub fn start(arguments: &[&str], settings: &[(&str, &str)]) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let owner = process::id().to_string();
        let name = format!("test-{owner}-{}", STARTED.fetch_add(1, Ordering::Relaxed));
        let mut up = lab();
        up.env("LAB_NAME", &name).envs(settings.iter().copied()).args(["up", "--owner", &owner]).args(arguments);
        must(try_run(&mut up), "start a lab");
        let directory = PathBuf::from(run(lab().env("LAB_NAME", &name).arg("path")));
        let network = Network::new(&name, &directory.join("admin.kubeconfig"));
        let cluster = Self { name, directory, network };
        if let Ok(version) = env::var("LAB_KUBERNETES") {
            let served = cluster.block_on(cluster.client().apiserver_version()).expect("the API server's version");
            assert_eq!(served.git_version, format!("v{version}"));
        }
        cluster
    }

    /// Its `LAB_NAME`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lab's own directory, which ends with it: `admin.kubeconfig`, `pki/`, `log/`, and `files/` that are served.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// `tests/lab/lab` for this cluster, in the repository's root.
    pub fn lab(&self, arguments: &[&str]) -> Command {
        let mut command = lab();
        command.env("LAB_NAME", &self.name).args(arguments);
        command
    }

    /// A program in the lab's network, with the administrator's `KUBECONFIG`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.lab(&["run"]);
        command.arg(program);
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        run(self.command("kubectl").args(arguments))
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        try_run(self.command("kubectl").args(arguments))
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> String {
        run(self.command("helm").args(arguments))
    }

    pub fn try_helm(&self, arguments: &[&str]) -> Result<String, String> {
        try_run(self.command("helm").args(arguments))
    }

    /// Like [`Cluster::command`], in the background. Begin with `env NAME=value` to set variables.
    /// The end of its log is among the diagnostics.
    pub fn spawn(&self, name: &str, command: &[&str]) -> Process {
        let name = format!("spawned-{name}");
        let pid: i32 = run(self.lab(&["spawn", &name]).args(command)).parse().expect("a pid");
        let log = self.directory.join(format!("log/{name}.log"));
        Process { pid: Pid::from_raw(pid), started: start_time(pid), log }
    }

    pub fn stop_api_server(&self) {
        run(&mut self.lab(&["api", "stop"]));
    }

    /// Returns when it is ready.
    pub fn start_api_server(&self) {
        run(&mut self.lab(&["api", "start"]));
    }

    pub fn load_image(&self, archive: &Path) {
        run(self.lab(&["load-image"]).arg(archive));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.report_failure();
        }
        if let Err(cause) = try_run(&mut self.lab(&["down"])) {
            eprintln!("lab {} did not go down: {cause}", self.name);
        }
    }
}

/// A background program. Dropping it kills it.
pub struct Process {
    pid: Pid,
    started: Option<String>,
    log: PathBuf,
}

impl Process {
    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    pub fn is_running(&self) -> bool {
        self.started.is_some() && start_time(self.pid()) == self.started
    }

    /// All that programs of this name have printed.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_running() {
            // It may end by itself at any moment.
            let _ = kill(self.pid, signal);
        }
    }

    #[track_caller]
    pub fn wait_until_ended(&self) {
        wait_until("a program to end", || if self.is_running() { Err(self.log()) } else { Ok(()) });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        if !thread::panicking() {
            self.wait_until_ended();
        }
    }
}

/// Tells a live process from a later one with the same pid.
fn start_time(pid: i32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = stat.rsplit_once(") ")?.1;
    fields.split(' ').nth(19).filter(|_| !fields.starts_with('Z')).map(str::to_owned)
}
