//! Kata's names: where a release keeps its files, and what a handler's name asks for.

use crate::Handler;

/// Where a release expects to be unpacked.
pub const PREFIX: &str = "/opt/kata";
/// The file name of both shims, Go's and Rust's.
pub const SHIM: &str = "containerd-shim-kata-v2";
/// The Rust shim's directories, and the end of the names that ask for it.
pub const RUST: &str = "runtime-rs";
/// The shipped configs, under the prefix.
pub const CONFIGS: &str = "share/defaults/kata-containers";

/// The variants that OpenShift's package names without their hypervisor, which is QEMU.
pub const OPENSHIFT: [&str; 6] = ["nvidia-gpu", "se", "snp", "snp-nvidia-gpu", "tdx", "tdx-nvidia-gpu"];

/// A hypervisor, as handlers and config files name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hypervisor {
    pub name: &'static str,
    /// The other name that some releases give its config file.
    pub alias: &'static str,
    /// Its table under `[hypervisor]` in that file.
    pub table: &'static str,
    /// Whether the name alone means the Rust shim.
    pub rust: bool,
}

const HYPERVISORS: [Hypervisor; 9] = [
    Hypervisor { name: "qemu", alias: "qemu", table: "qemu", rust: false },
    Hypervisor { name: "clh", alias: "cloud-hypervisor", table: "clh", rust: false },
    Hypervisor { name: "cloud-hypervisor", alias: "clh", table: "cloud-hypervisor", rust: true },
    Hypervisor { name: "fc", alias: "rs-fc", table: "firecracker", rust: false },
    Hypervisor { name: "firecracker", alias: "fc", table: "firecracker", rust: false },
    Hypervisor { name: "dragonball", alias: "dragonball", table: "dragonball", rust: true },
    Hypervisor { name: "stratovirt", alias: "stratovirt", table: "stratovirt", rust: false },
    Hypervisor { name: "openvmm", alias: "openvmm", table: "openvmm", rust: true },
    Hypervisor { name: "remote", alias: "remote", table: "remote", rust: false },
];

/// The hardware that a confidential variant runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tee {
    SevSnp,
    Tdx,
    SecureExecution,
}

/// A handler's name taken apart: `kata-qemu-snp-runtime-rs` is the variant `qemu-snp`, on the Rust shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant<'a> {
    pub name: &'a str,
    /// Whether the handler's name ends in `-runtime-rs`.
    pub rust: bool,
    pub hypervisor: Option<Hypervisor>,
}

impl<'a> Variant<'a> {
    /// By the shipped config that the handler names, if that is a known one, and else by its own name.
    pub fn of(handler: &'a Handler) -> Self {
        let file = handler.base_config.as_deref().and_then(|path| path.rsplit('/').next());
        let shipped = file.and_then(|file| file.strip_prefix("configuration-")?.strip_suffix(".toml"));
        let shipped = shipped.map(|name| Self::of_handler(name.trim_start_matches("rs-")));
        shipped.filter(|it| it.hypervisor.is_some()).unwrap_or_else(|| Self::of_handler(&handler.name))
    }

    pub fn of_handler(handler: &'a str) -> Self {
        let whole = handler.strip_prefix("kata-").unwrap_or(handler);
        let short = whole.strip_suffix(RUST).and_then(|rest| rest.strip_suffix('-'));
        let name = short.unwrap_or(whole);
        let leads =
            |it: &Hypervisor| name.strip_prefix(it.name).is_some_and(|rest| matches!(rest.get(..1), None | Some("-")));
        Self { name, rust: short.is_some(), hypervisor: HYPERVISORS.into_iter().find(leads) }
    }

    /// Whether the word follows the hypervisor, as `snp` does in `qemu-nvidia-gpu-snp`.
    pub fn has(&self, word: &str) -> bool {
        (self.hypervisor.is_some() || OPENSHIFT.contains(&self.name)) && self.name.split('-').any(|part| part == word)
    }

    pub fn tee(&self) -> Option<Tee> {
        let all = [("snp", Tee::SevSnp), ("tdx", Tee::Tdx), ("se", Tee::SecureExecution)];
        all.into_iter().find(|(word, _)| self.has(word)).map(|(_, tee)| tee)
    }

    /// Whether its guest is made for confidential containers, on such hardware or not.
    pub fn is_confidential(&self) -> bool {
        self.tee().is_some() || self.has("coco") || self.has("cca")
    }

    pub fn has_gpu(&self) -> bool {
        self.has("nvidia") && self.has("gpu")
    }

    pub fn is_remote(&self) -> bool {
        self.has("remote")
    }
}
