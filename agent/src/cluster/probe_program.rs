//! What runs inside a probe pod.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};

/// The exit code of a probe that finds itself on the node's kernel.
pub(super) const NOT_SANDBOXED: u8 = 42;
pub(super) const NODE_KERNEL: &str = "SANDBAR_NODE_KERNEL";

/// The kernel that a process runs on. A probe pod reports it, and the agent compares.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Kernel {
    pub release: String,
    boot_id: Option<String>,
    /// In MiB. gVisor shows the limit of the cgroup that it runs in.
    pub memory: Option<u32>,
}

impl Kernel {
    pub fn own() -> Self {
        let release = nix::sys::utsname::uname().map(|name| name.release().to_string_lossy().into_owned());
        let memory = nix::sys::sysinfo::sysinfo().ok().and_then(|it| (it.ram_total() >> 20).try_into().ok());
        Self { release: release.unwrap_or_default(), memory, boot_id: procfs::sys::kernel::random::boot_id().ok() }
    }

    /// Kata's guest may have the node's release, and gVisor may have no boot id.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.release != other.release || self.boot_id.as_ref().zip(other.boot_id.as_ref()).is_some_and(|(a, b)| a != b)
    }
}

pub fn report_kernel() -> ExitCode {
    let own = Kernel::own();
    let report = serde_json::to_string(&own).unwrap_or_default();
    println!("{report}");
    // Not every runtime shares this file with the node, and the exit code is enough.
    let _ = std::fs::OpenOptions::new()
        .write(true)
        .open("/dev/termination-log")
        .and_then(|mut file| std::io::Write::write_all(&mut file, report.as_bytes()));
    let node = std::env::var(NODE_KERNEL).ok().and_then(|json| serde_json::from_str::<Kernel>(&json).ok());
    if node.is_some_and(|node| !own.differs_from(&node)) { ExitCode::from(NOT_SANDBOXED) } else { ExitCode::SUCCESS }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_boot_id_proves_no_sandbox() {
        let kernel = |release: &str, id: Option<&str>| Kernel {
            release: release.into(),
            boot_id: id.map(Into::into),
            memory: None,
        };
        let node = kernel("6.1", Some("a"));
        assert!(kernel("4.4.0", None).differs_from(&node));
        assert!(kernel("6.1", Some("b")).differs_from(&node));
        assert!(!kernel("6.1", None).differs_from(&node));
        assert!(!node.differs_from(&node));
    }
}
