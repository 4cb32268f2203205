//! Facts about the OS, the kernel and the processor.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use procfs::{CpuInfo, FromRead};
use serde::{Deserialize, Serialize};

use super::{Facts, Root};

/// The kernel that this process runs on. A probe pod reports it, and the agent compares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kernel {
    pub release: String,
    pub boot_id: Option<String>,
}

impl Kernel {
    pub fn own() -> Self {
        let release = nix::sys::utsname::uname().map(|name| name.release().to_string_lossy().into_owned());
        Self { release: release.unwrap_or_default(), boot_id: procfs::sys::kernel::random::boot_id().ok() }
    }

    /// Kata's guest may have the node's release, and gVisor may have no boot id.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.release != other.release || self.boot_id.as_ref().zip(other.boot_id.as_ref()).is_some_and(|(a, b)| a != b)
    }
}

pub(super) fn read(root: &Root) -> Facts {
    let text = |path: &str| root.read_text(Path::new(path)).ok().flatten();
    let os_release = text("/etc/os-release").or_else(|| text("/usr/lib/os-release")).unwrap_or_default();
    let field = |keys: [&str; 2]| keys.iter().find_map(|key| os_release_value(&os_release, key)).unwrap_or_default();
    Facts {
        os: field(["PRETTY_NAME", "ID"]),
        os_version: field(["OSTREE_VERSION", "VERSION_ID"]),
        kernel: Kernel::own().release,
        architecture: architecture().to_owned(),
        boot_id: text("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned(),
        cpu_flags: root.open(Path::new("/proc/cpuinfo")).ok().and_then(cpu_flags).unwrap_or_default(),
    }
}

fn os_release_value(text: &str, key: &str) -> Option<String> {
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']).chars().filter(|c| !c.is_control()).take(128).collect())
}

/// Of the first processor only: on a big machine the rest is slow to read and says the same.
fn cpu_flags(cpuinfo: File) -> Option<BTreeSet<String>> {
    let lines = BufReader::new(cpuinfo).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first: String = lines.map(|line| line + "\n").collect();
    let info = CpuInfo::from_read(first.as_bytes()).ok()?;
    let flags = ["flags", "Features", "features"].iter().find_map(|key| info.get_field(0, key))?;
    Some(flags.split_whitespace().map(str::to_owned).collect())
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_come_from_the_hosts_files() {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        let write = |path: &str, text: &str| root.write(Path::new(path), text.as_bytes(), 0o644).unwrap();
        write("/usr/lib/os-release", "ID=rhcos\r\nVERSION_ID=\"4.18\"\r\nOSTREE_VERSION='418.94.1'\r\n");
        write("/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu svm\n\nprocessor\t: 1\nflags\t\t: fpu svm\n\n");
        let facts = read(&root);
        assert_eq!((facts.os.as_str(), facts.os_version.as_str()), ("rhcos", "418.94.1"));
        assert_eq!(Vec::from_iter(facts.cpu_flags), ["fpu", "svm"]);
    }

    #[test]
    fn a_missing_boot_id_proves_no_sandbox() {
        let kernel = |release: &str, id: Option<&str>| Kernel { release: release.into(), boot_id: id.map(Into::into) };
        let node = kernel("6.1", Some("a"));
        assert!(kernel("4.4.0", None).differs_from(&node));
        assert!(kernel("6.1", Some("b")).differs_from(&node));
        assert!(!kernel("6.1", None).differs_from(&node));
        assert!(!node.differs_from(&node));
    }
}
