//! Kata's releases, and the hardware that Kata needs.

use std::collections::BTreeMap;

use crate::{Cluster, Node, Payload};

impl Cluster {
    /// Serves `kata-static` of a release, such as `3.20.0` (xz), `3.32.0`, `4.0.0` or `4.1.0` (Rust shim alone).
    /// Its pods run in gVisor, so their kernel is [`crate::GVISOR_KERNEL`].
    pub fn kata(&self, version: &str) -> Payload {
        self.kata_archive("kata-static", version)
    }

    /// Serves `kata-go-static`, which has the Go shim alone.
    pub fn kata_go(&self, version: &str) -> Payload {
        self.kata_archive("kata-go-static", version)
    }

    fn kata_archive(&self, name: &str, version: &str) -> Payload {
        let release: Vec<u32> = version.split('.').map(|number| number.parse().expect("a version")).collect();
        let compression = if release < vec![3, 21] { "xz" } else { "zst" };
        self.publish(&self.make(&[name, version], &format!("{name}-{version}-amd64.tar.{compression}")))
    }
}

impl Node<'_> {
    /// Gives the node Kata's devices and processor flag, and a `modprobe` that loads nothing. They survive reboots.
    /// Without this, a lab node is ineligible for Kata.
    pub fn pretend_kvm(&self) {
        self.install_stand_in("kvm", "pretend-kvm");
    }

    /// What `modprobe` was asked to load, in order, less what containerd asks for as it starts.
    pub fn loaded_modules(&self) -> Vec<String> {
        let mut modules = self.lines_of("/var/lib/stand-ins/loaded-modules");
        modules.retain(|module| module != "overlay" && module != "aufs");
        modules
    }

    /// Whether `modprobe` fails for a module, such as `vhost_vsock`.
    pub fn set_module_missing(&self, module: &str, missing: bool) {
        self.set_fault(&format!("module-{module}"), missing);
    }

    /// Whether QEMU fails, though `/dev/kvm` opens.
    pub fn set_kvm_broken(&self, broken: bool) {
        self.set_fault("kvm", broken);
    }

    /// What the Kata shim started a pod with: its effective config by dotted key, such as
    /// `hypervisor.qemu.default_memory`, and `shim.flavor` (`go` or `rust`), `shim.version` and `shim.config`.
    #[track_caller]
    pub fn kata_settings(&self, pod: &str) -> BTreeMap<String, String> {
        let text = self.read(&format!("/run/stand-ins/kata/{pod}"));
        text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.into(), value.into())).collect()
    }
}
