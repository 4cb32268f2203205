//! The host's processes, through its mounted `/proc`.
//!
//! Any user can give a process any name and arguments, so only those count that root runs on the host itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use procfs::process::{self, all_processes_with_root};
use sandbar_runtime_config::{Process, is_relevant};

/// In the auxiliary vector: the real uid that started the program.
const AT_UID: u64 = 11;

fn all(proc_dir: &Path) -> impl Iterator<Item = process::Process> {
    all_processes_with_root(proc_dir).into_iter().flatten().flatten()
}

/// What the host's own processes have in common with its init, which may itself be in a container, as kind's is.
struct Init {
    uid_map: Option<String>,
    guest_cgroups: usize,
}

impl Init {
    fn of(proc_dir: &Path) -> Option<Self> {
        let init = process::Process::new_with_root(proc_dir.join("1")).ok()?;
        Some(Self { uid_map: uid_map(&init), guest_cgroups: guest_cgroups(&systemd_cgroups(&init)?) })
    }

    fn is_roots(&self, process: &process::Process) -> bool {
        let on_host = |status: process::Status| {
            [status.ruid, status.euid, status.suid, status.fuid] == [0; 4]
                && status.nspid.is_none_or(|ids| ids.len() == 1)
        };
        process.status().is_ok_and(on_host)
            && uid_map(process) == self.uid_map
            // A setuid program such as sudo may take all of root's uids, and keep the name that its caller gave it.
            && process.auxv().is_ok_and(|auxv| auxv.get(&AT_UID) == Some(&0))
    }

    fn describe(&self, process: &process::Process, is_named: impl Fn(&str) -> bool) -> Option<Process> {
        let stat = process.stat().ok().filter(|stat| stat.state != 'Z' && is_named(&stat.comm))?;
        let cgroups = systemd_cgroups(process).filter(|_| self.is_roots(process))?;
        Some(Process {
            pid: stat.pid,
            parent: stat.ppid,
            command: process.cmdline().ok()?,
            exe: program(process),
            cwd: process.cwd().ok(),
            unit: cgroups.iter().find_map(|cgroup| unit_of(cgroup)),
        })
    }
}

pub(super) fn relevant(proc_dir: &Path) -> Vec<Process> {
    let Some(init) = Init::of(proc_dir) else { return Vec::new() };
    let is_guest = |process: &_| systemd_cgroups(process).is_none_or(|it| guest_cgroups(&it) > init.guest_cgroups);
    all(proc_dir).filter_map(|process| init.describe(&process, is_relevant).filter(|_| !is_guest(&process))).collect()
}

/// A shim may have moved into its pod's cgroup.
pub(super) fn pod_monitors(proc_dir: &Path) -> Vec<Process> {
    let Some(init) = Init::of(proc_dir) else { return Vec::new() };
    let is_monitor = |name: &str| name == "containerd-shim" || name.starts_with("conmon");
    all(proc_dir).filter_map(|process| init.describe(&process, is_monitor)).collect()
}

/// A sandbox's kernel or hypervisor may run as another user, but its shim is root's.
pub(super) fn programs(proc_dir: &Path) -> BTreeSet<PathBuf> {
    let init = Init::of(proc_dir);
    let counts = |process: &process::Process| init.as_ref().is_none_or(|init| init.is_roots(process));
    all(proc_dir).filter_map(|process| program(&process).filter(|_| counts(&process))).collect()
}

pub(super) fn shims(proc_dir: &Path) -> BTreeMap<String, PathBuf> {
    let Some(init) = Init::of(proc_dir) else { return BTreeMap::new() };
    let shim = |process: process::Process| {
        process.cmdline().ok()?.iter().find(|word| *word == "-namespace")?;
        // Not every shim keeps its flag `-id`, but each works in its bundle.
        let id = process.cwd().ok()?.iter().rfind(|name| *name != "userdata")?.to_str()?.to_owned();
        Some((id, program(&process).filter(|_| init.is_roots(&process))?))
    };
    all(proc_dir).filter_map(shim).collect()
}

/// Tells user namespaces apart.
fn uid_map(process: &process::Process) -> Option<String> {
    let mut map = String::new();
    process.open_relative("uid_map").ok()?.read_to_string(&mut map).ok().map(|_| map)
}

fn systemd_cgroups(process: &process::Process) -> Option<Vec<String>> {
    let of_systemd = |group: &procfs::ProcessCGroup| {
        group.hierarchy == 0 || group.controllers.iter().any(|controller| controller == "name=systemd")
    };
    Some(process.cgroups().ok()?.0.into_iter().filter(of_systemd).map(|group| group.pathname).collect())
}

/// How many of the cgroups on the way are for users' sessions or for pods.
fn guest_cgroups(cgroups: &[String]) -> usize {
    let count = |path: &String| path.split('/').filter(|it| *it == "user.slice" || it.contains("kubepods")).count();
    cgroups.iter().map(count).max().unwrap_or(0)
}

fn unit_of(cgroup: &str) -> Option<String> {
    cgroup.rsplit('/').find(|part| part.ends_with(".service")).map(str::to_owned)
}

/// After a package upgrade the kernel marks the old program as deleted; the path still names the new one.
fn program(process: &process::Process) -> Option<PathBuf> {
    let path = process.exe().ok()?;
    Some(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Makes `/proc/PID` of root's containerd, with one file or one line of `status` replaced.
    fn add(proc_dir: &Path, pid: u32, (name, content): (&str, &[u8])) {
        let dir = proc_dir.join(pid.to_string());
        let own = |name| fs::read_to_string(Path::new("/proc/self").join(name)).unwrap();
        let replaced = format!("{name}\t{}", String::from_utf8_lossy(content));
        let status = own("status");
        let mut lines: Vec<_> =
            status.lines().filter(|it| !it.starts_with("Uid") && !it.starts_with("NSpid")).collect();
        lines.extend(["Uid:\t0\t0\t0\t0", "NSpid:\t7"].map(|it| if it.starts_with(name) { &replaced } else { it }));
        fs::create_dir(&dir).unwrap();
        std::os::unix::fs::symlink(format!("/bin/{pid} (deleted)"), dir.join("exe")).unwrap();
        for (file, content) in [
            ("stat", format!("{pid} (containerd){}", own("stat").rsplit_once(')').unwrap().1).as_bytes()),
            ("status", lines.join("\n").as_bytes()),
            ("cmdline", b"containerd\0"),
            ("cgroup", b"0::/system.slice/containerd.service\n"),
            ("uid_map", b"0 0 4294967295\n"),
            ("auxv", &started_by(0)),
            (name, content),
        ] {
            fs::write(dir.join(file), content).unwrap();
        }
    }

    fn started_by(uid: u64) -> Vec<u8> {
        [AT_UID, uid, 0, 0].map(u64::to_ne_bytes).concat()
    }

    #[test]
    fn only_what_root_runs_on_the_host_counts() {
        let dir = tempfile::tempdir().unwrap();
        let changes: [(&str, &[u8]); 9] = [
            ("cmdline", b"init\0"),
            ("cmdline", b"containerd\0"),
            ("cgroup", b"0::/user.slice/user-0.slice/user@0.service/app.slice/containerd.service\n"),
            ("cgroup", b"1:name=systemd:/kubepods/pod1/2/system.slice/containerd.service\n0::/\n"),
            ("Uid:", b"65534\t65534\t65534\t65534"),
            ("Uid:", b"1000\t0\t0\t0"),
            ("NSpid:", b"7\t1"),
            ("uid_map", b"0 0 1\n"),
            ("auxv", &started_by(1000)),
        ];
        (1..).zip(changes).for_each(|(pid, change)| add(dir.path(), pid, change));
        assert_eq!(relevant(dir.path()).iter().map(|it| it.pid).collect::<BTreeSet<_>>(), [1, 2].into());
        assert_eq!(programs(dir.path()), ["/bin/1", "/bin/2", "/bin/3", "/bin/4"].map(PathBuf::from).into());
    }
}
