//! Facts about the OS, the kernel and the processor.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use procfs::{CpuInfo, FromRead};
use serde::Deserialize;

use super::Root;
use crate::model::Facts;

/// Where the Machine Config Operator keeps the node's own. The second is for hosted control planes.
const MACHINE_CONFIGS: [&str; 2] = ["/etc/machine-config-daemon/currentconfig", "/etc/mcd-currentconfig.json"];

pub(super) fn read(root: &Root) -> Facts {
    let text = |path: &str| root.read_text(Path::new(path)).ok().flatten();
    let os_release = text("/etc/os-release").or_else(|| text("/usr/lib/os-release")).unwrap_or_default();
    let field = |keys: [&str; 2]| keys.iter().find_map(|key| os_release_value(&os_release, key)).unwrap_or_default();
    Facts {
        os: field(["PRETTY_NAME", "ID"]),
        os_version: field(["OSTREE_VERSION", "VERSION_ID"]),
        kernel: nix::sys::utsname::uname().map(|it| it.release().to_string_lossy().into_owned()).unwrap_or_default(),
        architecture: architecture().to_owned(),
        boot_id: text("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned(),
        cpu_flags: root.open(Path::new("/proc/cpuinfo")).ok().and_then(cpu_flags).unwrap_or_default(),
        extensions_image: extensions_image(root),
    }
}

fn extensions_image(root: &Root) -> Option<String> {
    #[derive(Deserialize)]
    struct MachineConfig {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        #[serde(rename = "baseOSExtensionsContainerImage")]
        image: String,
    }

    let image = |path: &&str| {
        let config: MachineConfig = serde_json::from_slice(&root.read(Path::new(path)).ok()??).ok()?;
        Some(config.spec.image).filter(|image| image.contains("@sha256:"))
    };
    MACHINE_CONFIGS.iter().find_map(image)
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

        assert_eq!(facts.extensions_image, None);
        for (path, image, is_taken) in
            [(1, "a/b:latest", false), (1, "a/b@sha256:11", true), (0, "a/b@sha256:00", true)]
        {
            write(MACHINE_CONFIGS[path], &format!(r#"{{"spec": {{"baseOSExtensionsContainerImage": "{image}"}}}}"#));
            assert_eq!(read(&root).extensions_image.as_deref(), is_taken.then_some(image));
        }
    }
}
