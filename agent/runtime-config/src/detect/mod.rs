//! Finds the container runtime that the kubelet uses, among all that run on the host.

mod kubelet;
mod pulls;

use std::path::{Path, PathBuf};

pub use pulls::{Kubelet, kubelet_settings, registry_settings};

use crate::edit::Draft;
use crate::runtimes::{self, Sighting};
use crate::types::{Error, Files, Process, Result, Runtime, file_name, socket_path};

/// What the administrator says, which wins over what is found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub socket: Option<PathBuf>,
    pub unit: Option<String>,
    pub config: Option<PathBuf>,
}

pub fn detect(processes: &[Process], files: &dyn Files, overrides: &Overrides) -> Result<Runtime> {
    check_os(files)?;
    let files = Draft::new(files);
    let mut running = running(processes, &files);
    let socket = overrides.socket.as_ref().map(|socket| socket_path(&socket.to_string_lossy()));
    let unit = overrides.unit.as_deref().map(service_name);

    let by_socket = socket.as_ref().and_then(|socket| serving(&running, socket, &files));
    let by_unit = || running.iter().position(|found| Some(&found.unit) == unit.as_ref());
    let index = match by_socket.or_else(by_unit) {
        Some(index) => index,
        None => kubelets_choice(&running, processes, &files, socket.is_some())?,
    };

    let mut runtime = running.swap_remove(index);
    runtime.socket = socket.unwrap_or(runtime.socket);
    runtime.unit = unit.unwrap_or(runtime.unit);
    runtime.config = overrides.config.clone().unwrap_or(runtime.config);
    if runtime.unit.is_empty() {
        return Err(Error::RuntimeUnsupported(format!(
            "{} runs in no systemd service, so it cannot be restarted; if it has one, name it with --runtime-unit",
            runtime.flavor
        )));
    }
    Ok(runtime)
}

/// These take software only as part of their image, and their runtime's configuration is not to be edited.
fn check_os(files: &dyn Files) -> Result<()> {
    let release =
        ["/etc/os-release", "/usr/lib/os-release"].iter().find_map(|path| files.read(Path::new(path)).ok()?);
    let release = String::from_utf8_lossy(&release.unwrap_or_default()).replace(['"', '\''], "");
    let os = match release.lines().find_map(|line| line.trim().strip_prefix("ID=")) {
        Some("bottlerocket") => "Bottlerocket",
        Some("talos") => "Talos",
        _ => return Ok(()),
    };
    Err(Error::RuntimeUnsupported(format!(
        "{os} is not supported, since nothing can be installed on it while it runs; keep this node out of the pool"
    )))
}

/// The host's own runtimes come before any in containers, which can have the same paths.
fn running(processes: &[Process], files: &Draft) -> Vec<Runtime> {
    let mut found: Vec<_> = processes
        .iter()
        .filter_map(|process| {
            let parent = processes.iter().find(|other| other.pid == process.parent && other.pid != 1);
            let runtime = runtimes::recognise(&Sighting { process, parent, files })?;
            let rank = (runtime.unit.is_empty(), process.parent != 1 && parent.is_none(), process.pid);
            Some((rank, runtime))
        })
        .collect();
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, runtime)| runtime).collect()
}

fn kubelets_choice(running: &[Runtime], processes: &[Process], files: &Draft, socket_given: bool) -> Result<usize> {
    if let Some(socket) = kubelet::socket(processes, files)? {
        match serving(running, &socket, files) {
            Some(index) => return Ok(index),
            // The socket may be a proxy's or a mount, which is what the override is for.
            None if socket_given => {}
            None if file_name(&socket).contains("docker") => {
                return Err(Error::RuntimeUnsupported(format!(
                    "the kubelet uses Docker at {}, which has no runtime handlers; use containerd or CRI-O",
                    socket.display()
                )));
            }
            None => {
                return Err(Error::RuntimeNotFound(format!(
                    "the kubelet uses {}, but no running containerd or CRI-O listens there; start it, or name its \
                     socket with --runtime-socket",
                    socket.display()
                )));
            }
        }
    }
    let mut usable = (0..running.len()).filter(|&index| runtimes::serves_cri(&running[index], files));
    match (usable.next(), usable.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => {
            Err(Error::RuntimeNotFound("no containerd or CRI-O that serves the CRI is running; start it".into()))
        }
        (Some(_), Some(_)) => Err(Error::RuntimeNotFound(
            "several container runtimes are running, and no kubelet shows which one it uses; start the kubelet, or \
             name the runtime with --runtime-socket or --runtime-unit"
                .into(),
        )),
    }
}

fn serving(running: &[Runtime], socket: &Path, files: &Draft) -> Option<usize> {
    let real = |path: &Path| files.host().resolve(path).unwrap_or_else(|_| path.into());
    running.iter().position(|found| real(&found.socket) == real(socket))
}

fn service_name(unit: &str) -> String {
    format!("{}.service", unit.strip_suffix(".service").unwrap_or(unit))
}
