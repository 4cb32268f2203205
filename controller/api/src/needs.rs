//! What a node must have to run a handler.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kata::{Tee, Variant};
use crate::{FrozenExtension, Handler, Runtime, SandboxExtensionSpec};

/// The flags of which x86 processors need one for KVM. Other architectures have no such flag.
pub const X86_VIRTUALIZATION: &str = "vmx|svm";
pub const KVM: &str = "/dev/kvm";
/// NVIDIA's kernel driver, which gVisor's `nvproxy` must know by its exact version.
pub const NVIDIA_DRIVER: &str = "/proc/driver/nvidia/version";

const KVM_OR_HYPER_V: &str = "/dev/kvm|/dev/mshv";
const VHOST_NET: (&str, &str) = ("/dev/vhost-net", "vhost_net");
const VHOST_VSOCK: (&str, &str) = ("/dev/vhost-vsock", "vhost_vsock");
const PEER_POD_SOCKET: &str = "/run/peerpod/hypervisor.sock";

/// What a node needs. One that lacks any of it goes without the handlers concerned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Requires {
    /// Architectures, as in `kubernetes.io/arch`, of which the node must have one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arch: Vec<String>,
    /// Device files that must open, such as `/dev/kvm`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// Kernel modules, which are loaded now and at each boot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_modules: Vec<String>,
    /// Flags in `/proc/cpuinfo`. `a|b` asks for either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_flags: Vec<String>,
    /// Files that must exist on the node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RequiredFile>,
    /// Set to false to leave out the needs that follow from the runtime and from handlers' names and configs.
    #[serde(default = "yes")]
    pub defaults: bool,
}

impl Default for Requires {
    fn default() -> Self {
        let Needs { arch, devices, kernel_modules, cpu_flags, files } = Needs::default();
        Self { arch, devices, kernel_modules, cpu_flags, files, defaults: yes() }
    }
}

const fn yes() -> bool {
    true
}

/// A file or a directory on the node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RequiredFile {
    /// An absolute path. With `*` or `?` in it, one match is enough.
    pub path: String,
    /// Text that its first 64 KiB must hold. `a|b` asks for either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
}

/// All that a node needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Needs {
    /// Architectures, of which the node must have one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arch: Vec<String>,
    /// Device files that must open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// Kernel modules to load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_modules: Vec<String>,
    /// Flags in `/proc/cpuinfo`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_flags: Vec<String>,
    /// Files that must exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RequiredFile>,
}

/// One thing that a handler needs, in the order in which a lack is best explained.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Any of these.
    Arch(Vec<String>),
    /// `a|b` is either, here and in the next.
    Device(String),
    CpuFlag(String),
    Module(String),
    File(RequiredFile),
    /// An NVIDIA GPU that is bound to `vfio-pci`, behind an IOMMU.
    VfioGpu,
    /// The version in [`NVIDIA_DRIVER`] is one that the handler's runsc knows.
    KnownNvidiaDriver,
    /// cloud-api-adaptor answers at this socket.
    PeerPodAdaptor(String),
}

impl Needs {
    /// What a runtime's handlers need at most, without special hardware. It feeds `configVersion`.
    fn of_runtime(runtime: Runtime, handlers: &[Handler]) -> Self {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
        match runtime {
            Runtime::Kata => Self {
                devices: owned(&[KVM, VHOST_NET.0, VHOST_VSOCK.0]),
                kernel_modules: owned(&[VHOST_NET.1, VHOST_VSOCK.1]),
                cpu_flags: owned(&[X86_VIRTUALIZATION]),
                ..Self::default()
            },
            Runtime::GVisor if handlers.iter().any(uses_kvm_platform) => {
                Self { devices: owned(&[KVM]), ..Self::default() }
            }
            Runtime::GVisor | Runtime::Custom => Self::default(),
        }
    }

    pub(crate) fn of_extension(spec: &SandboxExtensionSpec) -> Self {
        let has_defaults = spec.requires.as_ref().is_none_or(|asked| asked.defaults);
        let own = if has_defaults { Self::of_runtime(spec.runtime, &spec.handlers) } else { Self::default() };
        let asked = spec.requires.as_ref().map(Self::asked).unwrap_or_default();
        Self {
            devices: sorted([own.devices, asked.devices].concat()),
            kernel_modules: sorted([own.kernel_modules, asked.kernel_modules].concat()),
            cpu_flags: sorted([own.cpu_flags, asked.cpu_flags].concat()),
            ..asked
        }
    }

    pub(crate) fn asked(requires: &Requires) -> Self {
        let Requires { arch, devices, kernel_modules, cpu_flags, files, defaults: _ } = requires.clone();
        let (arch, devices, files) = (sorted(arch), sorted(devices), sorted(files));
        Self { arch, devices, kernel_modules: sorted(kernel_modules), cpu_flags: sorted(cpu_flags), files }
    }

    fn each(self) -> BTreeSet<Need> {
        (Some(self.arch).filter(|arch| !arch.is_empty()).map(Need::Arch).into_iter())
            .chain(self.devices.into_iter().map(Need::Device))
            .chain(self.cpu_flags.into_iter().map(Need::CpuFlag))
            .chain(self.kernel_modules.into_iter().map(Need::Module))
            .chain(self.files.into_iter().map(Need::File))
            .collect()
    }
}

fn sorted<T: Ord>(items: Vec<T>) -> Vec<T> {
    BTreeSet::from_iter(items).into_iter().collect()
}

impl FrozenExtension {
    /// All that one handler needs, but for its snapshotter's needs.
    ///
    /// Those that follow from its name are worked out here and not frozen, so that they change no `configVersion`.
    /// They take the place of the runtime's, whose presence shows that the extension has not turned defaults off.
    pub fn needs_of(&self, handler: &Handler) -> BTreeSet<Need> {
        let (mut needs, usual) = (self.requires.clone().each(), Needs::of_runtime(self.runtime, &self.handlers).each());
        if needs.is_superset(&usual) {
            needs = &needs - &usual;
            needs.extend(match self.runtime {
                _ if handler.requires.as_ref().is_some_and(|asked| !asked.defaults) => Vec::new(),
                Runtime::Kata => of_kata(handler),
                Runtime::GVisor => of_gvisor(handler),
                Runtime::Custom => Vec::new(),
            });
        }
        needs.extend(handler.requires.iter().flat_map(|asked| Needs::asked(asked).each()));
        needs
    }
}

fn file(path: &str, contains: Option<&str>) -> Need {
    Need::File(RequiredFile { path: path.to_owned(), contains: contains.map(str::to_owned) })
}

fn of_kata(handler: &Handler) -> Vec<Need> {
    let variant = Variant::of(handler);
    if variant.is_remote() {
        let socket = handler.setting(&["hypervisor", "remote", "remote_hypervisor_socket"]);
        return vec![Need::PeerPodAdaptor(socket.unwrap_or_else(|| PEER_POD_SOCKET.to_owned()))];
    }
    let table = variant.hypervisor.map(|hypervisor| hypervisor.table);
    let mut needs = match table {
        // Hyper-V hides the processor's flag from its root partition.
        Some("clh" | "cloud-hypervisor" | "openvmm") => vec![Need::Device(KVM_OR_HYPER_V.to_owned())],
        _ => vec![Need::Device(KVM.to_owned()), Need::CpuFlag(X86_VIRTUALIZATION.to_owned())],
    };
    let vsock = matches!(table, None | Some("qemu" | "stratovirt")).then_some(VHOST_VSOCK);
    for (device, module) in [VHOST_NET].into_iter().chain(vsock) {
        needs.extend([Need::Device(device.to_owned()), Need::Module(module.to_owned())]);
    }
    if let Some(tee) = variant.tee() {
        let (arch, switch) = match tee {
            Tee::SevSnp => ("amd64", "/sys/module/kvm_amd/parameters/sev_snp"),
            Tee::Tdx => ("amd64", "/sys/module/kvm_intel/parameters/tdx"),
            Tee::SecureExecution => ("s390x", "/sys/firmware/uv/prot_virt_host"),
        };
        needs.extend([Need::Arch(vec![arch.to_owned()]), file(switch, Some("Y|1"))]);
    }
    needs.extend(variant.has_gpu().then_some(Need::VfioGpu));
    needs
}

fn of_gvisor(handler: &Handler) -> Vec<Need> {
    let flag = |name| handler.setting(&["runsc_config", name]);
    let mut needs = Vec::from_iter(uses_kvm_platform(handler).then(|| Need::Device(KVM.to_owned())));
    if flag("nvproxy").is_some_and(|it| matches!(&*it.to_lowercase(), "true" | "t" | "1")) {
        needs.push(file(NVIDIA_DRIVER, None));
        // With this flag runsc does not ask the driver for its version.
        needs.extend(flag("nvproxy-driver-version").is_none().then_some(Need::KnownNvidiaDriver));
    }
    needs
}

fn uses_kvm_platform(handler: &Handler) -> bool {
    handler.setting(&["runsc_config", "platform"]).is_some_and(|platform| platform == "kvm")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn needs(runtime: &str, requires: &Value, handlers: &Value) -> String {
        let spec =
            json!({"runtime": runtime, "install": {"preinstalled": {}}, "requires": requires, "handlers": handlers});
        let extension = serde_json::from_value::<SandboxExtensionSpec>(spec).unwrap().freeze("x").unwrap();
        let name = |need: Need| match need {
            Need::Arch(any) => any.join("|"),
            Need::Device(it) | Need::CpuFlag(it) | Need::Module(it) | Need::PeerPodAdaptor(it) => it,
            Need::File(file) => file.path,
            other => format!("{other:?}"),
        };
        let all = extension.needs_of(&extension.handlers[0]).into_iter().map(name).collect::<Vec<_>>();
        all.join(" ").replace("/dev/", "")
    }

    #[test]
    fn a_kata_handlers_name_gives_its_needs() {
        let qemu = "kvm vhost-net vhost-vsock vmx|svm vhost_net vhost_vsock";
        for (name, expected) in [
            ("kata", qemu.to_owned()),
            ("kata-qemu-coco-dev", qemu.to_owned()),
            ("kata-qemu-nvidia-cpu", qemu.to_owned()),
            ("kata-fc", "kvm vhost-net vmx|svm vhost_net".to_owned()),
            ("kata-clh-azure-runtime-rs", "kvm|mshv vhost-net vhost_net".to_owned()),
            ("kata-qemu-tdx", format!("amd64 {qemu} /sys/module/kvm_intel/parameters/tdx")),
            ("kata-tdx", format!("amd64 {qemu} /sys/module/kvm_intel/parameters/tdx")),
            ("kata-se-team", qemu.to_owned()),
            ("kata-qemu-se-runtime-rs", format!("s390x {qemu} /sys/firmware/uv/prot_virt_host")),
            ("kata-qemu-nvidia-gpu-snp", format!("amd64 {qemu} /sys/module/kvm_amd/parameters/sev_snp VfioGpu")),
            ("kata-remote", "/run/peerpod/hypervisor.sock".to_owned()),
        ] {
            assert_eq!(needs("Kata", &Value::Null, &json!([{"name": name}])), expected, "{name}");
        }
        let renamed = json!([{"name": "kata-cc", "baseConfig": "a/configuration-qemu-tdx-runtime-rs.toml"}]);
        assert!(needs("Kata", &Value::Null, &renamed).ends_with("tdx"));
    }

    #[test]
    fn written_needs_add_up_and_defaults_can_be_turned_off() {
        let (off, tun) = (json!({"defaults": false}), json!({"kernelModules": ["tun"], "arch": ["arm64"]}));
        assert_eq!(needs("Kata", &off, &json!([{"name": "kata-qemu-snp"}])), "");
        assert_eq!(needs("Kata", &tun, &json!([{"name": "kata-qemu-snp", "requires": off}])), "arm64 tun");
        assert_eq!(needs("GVisor", &Value::Null, &json!([{"name": "runsc", "requires": tun}])), "arm64 tun");
    }

    #[test]
    fn only_the_gvisor_handler_that_uses_a_device_needs_it() {
        let with = |flags: &str| json!({"name": "special", "config": format!("[runsc_config]\n{flags}")});
        let (plain, kvm) = (json!({"name": "runsc"}), with("platform = 'kvm'"));
        assert_eq!(needs("GVisor", &Value::Null, &json!([plain, kvm])), "");
        assert_eq!(needs("GVisor", &Value::Null, &json!([kvm, plain])), "kvm");
        for (flags, expected) in [
            ("nvproxy = true", "/proc/driver/nvidia/version KnownNvidiaDriver"),
            ("nvproxy = 'true'\nnvproxy-driver-version = 'latest'", "/proc/driver/nvidia/version"),
            ("nvproxy = 'false'", ""),
        ] {
            assert_eq!(needs("GVisor", &Value::Null, &json!([with(flags)])), expected);
        }
    }
}
