//! Whether a node can run extensions, as far as its Node and its agent's report tell. The agent has the last word.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use sandbar_api::{
    Desired, FrozenExtension, Handler, HostFacts, KVM, Need, NextState, OmittedHandler, Reason, Runtime,
    SnapshotterType,
};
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
        if !sources.is_empty() && !sources.iter().any(fits) {
            let message = format!("{name} has no source for {} on {}", self.architecture, self.os);
            Some(Cause::new(Reason::NoMatchingSource, message))
        } else {
            let lack = self.lacks_for_gvisor().filter(|_| extension.runtime == Runtime::GVisor)?;
            Some(Cause::new(Reason::RuntimeUnsupported, lack))
        }
    }

    fn lacks_for_handler(&self, extension: &FrozenExtension, handler: &Handler) -> Option<OmittedHandler> {
        let needs = extension.needs_of(handler);
        let may_load_kvm = needs.iter().any(|need| matches!(need, Need::Module(name) if name.starts_with("kvm")));
        let lack = needs.iter().find_map(|need| match need {
            Need::Arch(any) if !self.architecture.is_empty() && !any.contains(&self.architecture) => Some((
                Reason::ArchitectureUnsupported,
                format!("{}, and the node is {}", any.join(" or "), self.architecture),
            )),
            Need::Device(device) if device == KVM && self.kvm == Some(false) && !may_load_kvm => {
                Some((Reason::DeviceMissing, format!("{KVM}, and the node has none")))
            }
            _ => None,
        });
        let runtime = || {
            let least = self.runtime_for_images(extension, handler)?;
            Some((Reason::RuntimeUnsupported, format!("{least}, and the node has {}", self.runtime)))
        };
        let ((reason, needed), name) = (lack.or_else(runtime)?, handler.name.clone());
        Some(OmittedHandler { message: format!("{name} needs {needed}"), name, reason })
    }

    pub fn has_crio(&self) -> bool {
        self.runtime.to_lowercase().starts_with("cri-o")
    }

    /// The container runtime that the handler's way to get images needs, if the node has another.
    fn runtime_for_images(&self, extension: &FrozenExtension, handler: &Handler) -> Option<&'static str> {
        let own = extension.snapshotter_of(handler).map(|it| it.type_);
        let pulls_in_guest = handler.guest_pull || own == Some(SnapshotterType::Nydus);
        match own {
            _ if pulls_in_guest && self.runtime_is_before("cri-o", (1, 29)) => Some("CRI-O 1.29 or later"),
            _ if !pulls_in_guest && handler.snapshotter.is_some() && self.has_crio() => Some("containerd"),
            Some(SnapshotterType::Erofs) if self.runtime_is_before("containerd", (2, 1)) => {
                Some("containerd 2.1 or later")
            }
            Some(_) if self.runtime_is_before("containerd", (1, 7)) => Some("containerd 1.7 or later"),
            _ => None,
        }
    }

    /// The first special need that only an agent can look for, in words.
    pub fn cannot_tell(&self, extension: &FrozenExtension, handler: &Handler) -> Option<String> {
        extension.needs_of(handler).into_iter().find_map(|need| match need {
            Need::Device(any) if any.contains('|') && self.kvm != Some(true) => Some(any.replace('|', " or ")),
            Need::File(file) => Some(file.path),
            Need::VfioGpu => Some("an NVIDIA GPU on vfio-pci".to_owned()),
            Need::PeerPodAdaptor(_) => Some("cloud-api-adaptor".to_owned()),
            _ => None,
        })
    }
}

pub fn handlers(extensions: &[FrozenExtension]) -> impl Iterator<Item = (&FrozenExtension, &Handler)> {
    extensions.iter().flat_map(|extension| extension.handlers.iter().map(move |handler| (extension, handler)))
}

/// What a node gets of them.
pub fn without(extensions: &[FrozenExtension], omitted: &[OmittedHandler]) -> Vec<FrozenExtension> {
    let mut rest = extensions.to_vec();
    for extension in &mut rest {
        extension.handlers.retain(|handler| omitted.iter().all(|it| it.name != handler.name));
    }
    rest.retain(|extension| !extension.handlers.is_empty());
    rest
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
        let omitted = self.omitted(node, extensions);
        let rest = without(extensions, &omitted);
        said.map(|next| Cause::new(next.reason.clone(), &next.message))
            .or_else(|| host.unsupported().filter(|_| !extensions.is_empty()))
            .or_else(|| {
                omitted.first().filter(|_| rest.is_empty()).map(|it| Cause::new(it.reason.clone(), &it.message))
            })
            .or_else(|| rest.iter().find_map(|extension| host.lacks_for(extension)))
    }

    /// The handlers that the node would go without.
    pub fn omitted(&self, node: &Node, extensions: &[FrozenExtension]) -> Vec<OmittedHandler> {
        let (name, host) = (node.name_any(), self.host(node));
        let (said, judged) = (self.status(&name).map_or(&[][..], |it| &it.omitted_handlers), self.judged(&name));
        let lack = |own @ (extension, handler): (&FrozenExtension, &Handler)| {
            let said = said.iter().find(|it| it.name == handler.name).filter(|_| is_among(&judged, own));
            said.cloned().or_else(|| host.lacks_for_handler(extension, handler))
        };
        handlers(extensions).filter_map(lack).collect()
    }

    /// What the agent's `omittedHandlers` is about.
    pub fn judged(&self, node: &str) -> Vec<FrozenExtension> {
        let answered = self.status(node).map(|status| status.observed_generation);
        let spec = self.report(node).filter(|it| it.metadata.generation == answered).map(|it| &it.spec);
        let target = spec.and_then(|spec| spec.next.clone().or_else(|| spec.desired.as_ref().map(Desired::target)));
        target.map(|target| target.extensions).unwrap_or_default()
    }
}

/// Whether one of the extensions has a handler of that name which asks the same of a node.
pub fn is_among(extensions: &[FrozenExtension], (extension, handler): (&FrozenExtension, &Handler)) -> bool {
    handlers(extensions).any(|(other, its)| {
        its.name == handler.name
            && (its.guest_pull, &its.snapshotter) == (handler.guest_pull, &handler.snapshotter)
            && other.snapshotter_of(its) == extension.snapshotter_of(handler)
            && other.needs_of(its) == extension.needs_of(handler)
    })
}

fn asks_the_same(a: &FrozenExtension, b: &FrozenExtension) -> bool {
    let needs = |it: &FrozenExtension| {
        let method = [it.install.archive.is_some(), it.install.sysext.is_some(), it.install.rpm_ostree.is_some()];
        let handlers: Vec<_> =
            it.handlers.iter().map(|own| (it.needs_of(own), Handler { config: None, ..own.clone() })).collect();
        (it.runtime, method, handlers, it.snapshotters.clone())
    };
    needs(a) == needs(b)
}
