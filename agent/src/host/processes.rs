//! The host's processes, through its mounted `/proc`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use procfs::process::{self, all_processes_with_root};
use sandbar_runtime_config::{Process, is_relevant};

fn all(proc_dir: &Path) -> impl Iterator<Item = process::Process> {
    all_processes_with_root(proc_dir).into_iter().flatten().flatten()
}

pub(super) fn relevant(proc_dir: &Path) -> Vec<Process> {
    all(proc_dir).filter_map(|process| describe(&process)).collect()
}

fn describe(process: &process::Process) -> Option<Process> {
    let stat = process.stat().ok().filter(|stat| stat.state != 'Z' && is_relevant(&stat.comm))?;
    // A containerd inside a pod, as in Docker-in-Docker, is not the node's.
    if process.status().ok()?.nspid.is_some_and(|ids| ids.len() > 1) {
        return None;
    }
    let cgroups = process.cgroups().ok()?;
    let of_systemd = |group: &&procfs::ProcessCGroup| {
        group.hierarchy == 0 || group.controllers.iter().any(|controller| controller == "name=systemd")
    };
    Some(Process {
        pid: stat.pid,
        parent: stat.ppid,
        command: process.cmdline().ok()?,
        exe: program(process),
        cwd: process.cwd().ok(),
        unit: cgroups.0.iter().filter(of_systemd).find_map(|group| unit_of(&group.pathname)),
    })
}

fn unit_of(cgroup: &str) -> Option<String> {
    cgroup.rsplit('/').find(|part| part.ends_with(".service")).map(str::to_owned)
}

/// After a package upgrade the kernel marks the old program as deleted; the path still names the new one.
fn program(process: &process::Process) -> Option<PathBuf> {
    let path = process.exe().ok()?;
    Some(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

pub(super) fn programs(proc_dir: &Path) -> BTreeSet<PathBuf> {
    all(proc_dir).filter_map(|process| program(&process)).collect()
}
