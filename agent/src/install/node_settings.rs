//! What a download takes from the node: how its pods pull images, and how much disk and memory there is to use.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use sandbar_payload::node::{self, Node, Program, Providers, Registries};
use sandbar_payload::{EnterNetwork, Limits, Reserve};
use sandbar_runtime_config::{Kubelet, kubelet_settings, registry_settings};

use crate::host::{Host, kubelet};
use crate::model::ObservedRuntime;

pub struct NodeSettings<'a> {
    host: Host<'a>,
    runtime: &'a ObservedRuntime,
    kubelet: Kubelet,
    cancelled: &'a dyn Fn() -> bool,
}

impl<'a> NodeSettings<'a> {
    pub fn read(host: Host<'a>, runtime: &'a ObservedRuntime, cancelled: &'a dyn Fn() -> bool) -> Self {
        let kubelet = kubelet_settings(runtime.runtime.as_ref(), &host.system.processes(), host.root);
        Self { host, runtime, kubelet, cancelled }
    }

    /// How long the kubelet lets a container's creation take, and so a guest's pull.
    pub fn request_timeout(&self) -> &str {
        &self.kubelet.runtime_request_timeout
    }

    pub fn pulls(&self) -> Node<'_> {
        let version = self.runtime.version.as_deref().unwrap_or_default();
        let table = self.runtime.runtime.as_ref().map(|runtime| registry_settings(runtime, version, self.host.root));
        Node {
            host: self,
            registries: table.unwrap_or(Some(<_>::default())).map_or(Registries::CriO, Registries::Containerd),
            kubelet_dir: self.kubelet.root_dir.clone(),
            providers: self.kubelet.providers.clone().map(|[config, bin_dir]| Providers { config, bin_dir }),
        }
    }

    /// Which of the kubelet's filesystems holds our directory is not known, so the highest threshold of any holds.
    pub fn limits(&self) -> Limits {
        let mut reserve = Reserve::NONE;
        for (signal, value) in &self.kubelet.thresholds {
            if signal.ends_with("fs.available") {
                reserve.bytes.raise(value);
            } else if signal.ends_with("fs.inodesFree") {
                reserve.inodes.raise(value);
            }
        }
        Limits { reserve, ..Limits::within_memory(memory_limit().unwrap_or(u64::MAX)) }
    }
}

/// Of the agent's own container, under cgroup v2 or v1.
fn memory_limit() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let unified = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or_default();
    let files = [format!("/sys/fs/cgroup{unified}/memory.max"), "/sys/fs/cgroup/memory/memory.limit_in_bytes".into()];
    files.iter().find_map(|file| fs::read_to_string(file).ok())?.trim().parse().ok()
}

impl node::Host for NodeSettings<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.host.root.read(path).map_err(|error| io::Error::other(error.message))
    }

    fn names(&self, dir: &Path) -> Option<Vec<String>> {
        self.host.root.metadata(dir).filter(fs::Metadata::is_dir).and_then(|_| self.host.root.names(dir).ok())
    }

    fn run(&self, program: &Program) -> io::Result<String> {
        let mut command = kubelet::command(self.host.root, self.kubelet.pid, program.path)?;
        kubelet::ask(command.args(program.arguments).envs(program.environment.clone()), program.input, self.cancelled)
    }

    fn network(&self) -> Option<EnterNetwork> {
        Some(Arc::new(kubelet::network(self.host.root)?))
    }
}
