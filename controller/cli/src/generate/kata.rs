//! What Kata's version numbers and shim names imply.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::bundle::overhead;
use super::releases::Arch;

/// The start of a shim's name, and its table under `[hypervisor]` in Kata's config.
const HYPERVISORS: [(&str, &str); 6] = [
    ("qemu", "qemu"),
    ("clh", "clh"),
    ("cloud-hypervisor", "cloud-hypervisor"),
    ("dragonball", "dragonball"),
    ("fc", "firecracker"),
    ("stratovirt", "stratovirt"),
];

#[derive(Clone, Debug)]
pub struct Version {
    pub text: String,
    series: (u32, u32),
}

impl Version {
    pub fn parse(typed: &str) -> Result<Self> {
        let text = typed.trim().trim_start_matches('v');
        let (numbers, suffix) = text.split_once('-').unwrap_or((text, ""));
        let numbers: Vec<Option<u32>> = numbers.split('.').map(|number| number.parse().ok()).collect();
        let is_plain = !text.contains('+') && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
        match numbers[..] {
            [Some(major @ 3..), Some(minor), Some(_)] if is_plain => {
                Ok(Self { text: text.to_owned(), series: (major, minor) })
            }
            _ => bail!("\"{typed}\" is no Kata release from 3.0.0 on; give all three numbers, such as 4.1.0"),
        }
    }

    pub fn default_shim(&self) -> Shim {
        Shim(if self.series >= (4, 0) { "qemu-runtime-rs" } else { "qemu" }.to_owned())
    }

    /// The release's files that hold these shims.
    pub fn archives(&self, shims: &[Shim], arch: Arch) -> Vec<String> {
        let packing = if self.series >= (3, 21) { "zst" } else { "xz" };
        let arch = if self.series >= (3, 2) { arch.name() } else { arch.machine() };
        let mut stems = vec!["kata-static", "kata-go-static"];
        // From 4.1 on, the Go shim has an archive of its own.
        let stem_of =
            |shim: &Shim| if shim.is_rust() || self.series < (4, 1) { "kata-static" } else { "kata-go-static" };
        stems.retain(|stem| shims.iter().any(|shim| stem_of(shim) == *stem));
        stems.iter().map(|stem| format!("{stem}-{}-{arch}.tar.{packing}", self.text)).collect()
    }
}

/// kata-deploy's name for a hypervisor on one of the two shims, such as `qemu-runtime-rs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shim(pub String);

impl Shim {
    pub fn of_handler(handler: &str) -> Result<Self> {
        match handler.strip_prefix("kata-").map(|name| Self(name.to_owned())) {
            Some(shim) if shim.hypervisor().is_some() => Ok(shim),
            _ => bail!(
                "Kata has no handler \"{handler}\"; its usual ones are kata-qemu-runtime-rs, kata-clh-runtime-rs, \
                 kata-dragonball, kata-qemu, kata-clh and kata-fc"
            ),
        }
    }

    pub fn hypervisor(&self) -> Option<&'static str> {
        let starts = |start| self.0.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
        HYPERVISORS.iter().find(|(start, _)| starts(*start)).map(|(_, table)| *table)
    }

    pub fn has_part(&self, parts: &[&str]) -> bool {
        self.0.split('-').any(|part| parts.contains(&part))
    }

    fn is_rust(&self) -> bool {
        self.0.ends_with("-runtime-rs") || matches!(self.0.as_str(), "dragonball" | "cloud-hypervisor")
    }

    /// The shim and its shipped config in the archive, for a handler whose name does not tell them.
    pub fn paths(&self) -> (String, String) {
        let directory = if self.is_rust() { "runtime-rs/" } else { "" };
        (
            format!("opt/kata/{directory}bin/containerd-shim-kata-v2"),
            format!("opt/kata/share/defaults/kata-containers/{directory}configuration-{}.toml", self.0),
        )
    }

    /// What Kata's own RuntimeClasses reserve for the virtual machine.
    pub fn overhead(&self) -> BTreeMap<String, String> {
        overhead("250m", if self.hypervisor() == Some("qemu") { "320Mi" } else { "130Mi" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_series_has_its_file_names() {
        for (version, shims, files) in [
            ("3.1.3", "qemu", "kata-static-3.1.3-x86_64.tar.xz"),
            ("3.20.0", "qemu dragonball", "kata-static-3.20.0-amd64.tar.xz"),
            ("3.21.0", "qemu", "kata-static-3.21.0-amd64.tar.zst"),
            ("4.0.0", "qemu qemu-runtime-rs", "kata-static-4.0.0-amd64.tar.zst"),
            ("4.1.0", "dragonball", "kata-static-4.1.0-amd64.tar.zst"),
            ("4.1.0", "fc", "kata-go-static-4.1.0-amd64.tar.zst"),
            ("5.0.0", "clh clh-runtime-rs", "kata-static-5.0.0-amd64.tar.zst kata-go-static-5.0.0-amd64.tar.zst"),
        ] {
            let shims: Vec<_> = shims.split(' ').map(|name| Shim(name.to_owned())).collect();
            assert_eq!(Version::parse(version).unwrap().archives(&shims, Arch::Amd64).join(" "), files);
        }
    }

    #[test]
    fn a_version_is_never_more_than_a_version() {
        for typed in ["latest", "4.1", "2.5.2", "4.1.0-../x", "4.1.0?x", "+4.1.0", ""] {
            assert!(Version::parse(typed).is_err(), "{typed}");
        }
    }
}
