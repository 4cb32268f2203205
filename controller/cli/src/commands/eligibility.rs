//! Whether a node can run extensions, as far as its Node and its agent's report tell. The agent has the last word.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use sandbar_api::{FrozenExtension, HostFacts, NextState, Reason, Runtime};
use sandbar_rules::Cause;
use serde::Serialize;

use crate::cluster::Fleet;

/// Systems with no systemd, or none that lets the container runtime's config be edited.
const CLOSED_SYSTEMS: [&str; 3] = ["Bottlerocket", "Talos", "Windows"];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Host {
    pub os: String,
    pub architecture: String,
    /// Such as `containerd 2.1.4`.
    pub runtime: String,
    pub kvm: Option<bool>,
    /// Whether an agent has looked.
    pub inspected: bool,
    #[serde(skip)]
    os_version: Option<String>,
}

impl Host {
    pub fn of(node: &Node, facts: Option<&HostFacts>) -> Self {
        let info = node.status.as_ref().and_then(|status| status.node_info.clone()).unwrap_or_default();
        let either = |own: Option<String>, other: String| own.filter(|it| !it.trim().is_empty()).unwrap_or(other);
        // node-feature-discovery and KubeVirt's device plugin say where it is, but not where it is not.
        let flagged = ["VMX", "SVM"]
            .iter()
            .any(|it| node.labels().contains_key(&format!("feature.node.kubernetes.io/cpu-cpuid.{it}")));
        let offered = node
            .status
            .iter()
            .filter_map(|it| it.allocatable.as_ref()?.get("devices.kubevirt.io/kvm"))
            .any(|it| it.0 != "0");
        Self {
            os: either(Some(info.os_image), facts.map(|it| format!("{} {}", it.os, it.os_version)).unwrap_or_default()),
            architecture: either(facts.map(|it| it.architecture.clone()), info.architecture),
            runtime: either(
                facts.and_then(|it| it.container_runtime.clone()),
                info.container_runtime_version.replace("://", " "),
            ),
            kvm: facts.map(|facts| facts.kvm).or((flagged || offered).then_some(true)),
            inspected: facts.is_some(),
            os_version: facts.map(|facts| facts.os_version.clone()),
        }
    }

    fn runtime_is_before(&self, name: &str, least: (u32, u32)) -> bool {
        let runtime = self.runtime.to_lowercase();
        let Some(version) = runtime.strip_prefix(name) else { return false };
        let mut numbers = version.split(|it: char| !it.is_ascii_digit()).filter_map(|number| number.parse().ok());
        numbers.next().zip(numbers.next()).is_some_and(|found| found < least)
    }

    /// Why it can run nothing at all.
    pub fn unsupported(&self) -> Option<Cause> {
        let message = if CLOSED_SYSTEMS.iter().any(|name| self.os.contains(name)) {
            format!("{} is not supported", self.os)
        } else if self.runtime.starts_with("docker") || self.runtime_is_before("containerd", (1, 6)) {
            format!("it has {}, and needs containerd 1.6 or later, or CRI-O", self.runtime)
        } else {
            return None;
        };
        Some(Cause::new(Reason::RuntimeUnsupported, message))
    }

    pub fn lacks_for_gvisor(&self) -> Option<String> {
        self.runtime_is_before("cri-o", (1, 37)).then(|| "gVisor needs CRI-O 1.37 or later".to_owned())
    }

    fn lacks_for(&self, extension: &FrozenExtension) -> Option<Cause> {
        let (name, sources) = (&extension.name, extension.install.sources());
        let fits = |it: &sandbar_api::Source| {
            let os_version = self.os_version.as_deref().or(it.os_version.as_deref()).unwrap_or_default();
            self.architecture.is_empty() || it.is_for(&self.architecture, os_version)
        };
        let may_load_kvm = extension.requires.kernel_modules.iter().any(|module| module.starts_with("kvm"));
        if needs_kvm(extension) && self.kvm == Some(false) && !may_load_kvm {
            Some(Cause::new(Reason::DeviceMissing, format!("{name} needs /dev/kvm, and the node has none")))
        } else if !sources.is_empty() && !sources.iter().any(fits) {
            let message = format!("{name} has no source for {} on {}", self.architecture, self.os);
            Some(Cause::new(Reason::NoMatchingSource, message))
        } else {
            let lack = self.lacks_for_gvisor().filter(|_| extension.runtime == Runtime::GVisor)?;
            Some(Cause::new(Reason::RuntimeUnsupported, lack))
        }
    }
}

pub fn needs_kvm(extension: &FrozenExtension) -> bool {
    extension.requires.devices.iter().any(|device| device == "/dev/kvm")
}

impl Fleet {
    pub fn host(&self, node: &Node) -> Host {
        Host::of(node, self.status(&node.name_any()).and_then(|status| status.host.as_ref()))
    }

    /// Why the node would not take these extensions.
    pub fn obstacle(&self, node: &Node, extensions: &[FrozenExtension]) -> Option<Cause> {
        let (name, host) = (node.name_any(), self.host(node));
        let refused =
            self.status(&name).and_then(|it| it.next.as_ref()).filter(|next| next.state == NextState::Ineligible);
        let said = refused.filter(|next| {
            let judged = self.target(&name, &next.config_version).map(|it| it.extensions).unwrap_or_default();
            !judged.is_empty() && judged.iter().all(|old| extensions.iter().any(|new| asks_the_same(old, new)))
        });
        said.map(|next| Cause::new(next.reason.clone(), &next.message))
            .or_else(|| host.unsupported().filter(|_| !extensions.is_empty()))
            .or_else(|| extensions.iter().find_map(|extension| host.lacks_for(extension)))
    }
}

fn asks_the_same(a: &FrozenExtension, b: &FrozenExtension) -> bool {
    let needs = |it: &FrozenExtension| {
        let method = [it.install.archive.is_some(), it.install.sysext.is_some(), it.install.rpm_ostree.is_some()];
        let handlers: Vec<_> =
            it.handlers.iter().map(|it| sandbar_api::Handler { config: None, ..it.clone() }).collect();
        (it.runtime, it.requires.clone(), method, handlers)
    };
    needs(a) == needs(b)
}
