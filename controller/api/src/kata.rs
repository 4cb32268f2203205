//! Kata's names: where a release keeps its files, and what a handler's name asks for.

/// Where a release expects to be unpacked.
pub const PREFIX: &str = "/opt/kata";
/// The file name of both shims, Go's and Rust's.
pub const SHIM: &str = "containerd-shim-kata-v2";
/// The Rust shim's directories, and the end of the names that ask for it.
pub const RUST: &str = "runtime-rs";
/// The shipped configs, under the prefix.
pub const CONFIGS: &str = "share/defaults/kata-containers";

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

const HYPERVISORS: [Hypervisor; 8] = [
    Hypervisor { name: "qemu", alias: "qemu", table: "qemu", rust: false },
    Hypervisor { name: "clh", alias: "cloud-hypervisor", table: "clh", rust: false },
    Hypervisor { name: "cloud-hypervisor", alias: "clh", table: "cloud-hypervisor", rust: true },
    Hypervisor { name: "fc", alias: "rs-fc", table: "firecracker", rust: false },
    Hypervisor { name: "firecracker", alias: "fc", table: "firecracker", rust: false },
    Hypervisor { name: "dragonball", alias: "dragonball", table: "dragonball", rust: true },
    Hypervisor { name: "stratovirt", alias: "stratovirt", table: "stratovirt", rust: false },
    Hypervisor { name: "remote", alias: "remote", table: "remote", rust: false },
];

/// A handler's name taken apart: `kata-qemu-snp-runtime-rs` is the variant `qemu-snp`, on the Rust shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant<'a> {
    pub name: &'a str,
    /// Whether the handler's name ends in `-runtime-rs`.
    pub rust: bool,
    pub hypervisor: Option<Hypervisor>,
}

impl<'a> Variant<'a> {
    pub fn of_handler(handler: &'a str) -> Self {
        let whole = handler.strip_prefix("kata-").unwrap_or(handler);
        let short = whole.strip_suffix(RUST).and_then(|rest| rest.strip_suffix('-'));
        let name = short.unwrap_or(whole);
        let leads =
            |it: &Hypervisor| name.strip_prefix(it.name).is_some_and(|rest| matches!(rest.get(..1), None | Some("-")));
        Self { name, rust: short.is_some(), hypervisor: HYPERVISORS.into_iter().find(leads) }
    }
}
