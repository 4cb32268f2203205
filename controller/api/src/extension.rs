//! `SandboxExtension`: what to install.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Condition;
use crate::{Requires, Snapshotter};

/// A sandbox runtime: where its files come from and which handlers it offers.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandbar.dev", version = "v1alpha1", kind = "SandboxExtension", status = "SandboxExtensionStatus")]
#[kube(shortname = "sbe", category = "sandbar", derive = "PartialEq")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SandboxExtensionSpec {
    /// Gives the defaults, the host checks and the config format.
    pub runtime: Runtime,
    /// The release's name, for people. Changing it alone changes no node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// How the files get to a node. Set exactly one method.
    pub install: Install,
    /// What a node needs for any of the handlers, added to the runtime's own needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requires: Option<Requires>,
    /// The containerd snapshotters to set up for handlers that name them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshotters: Vec<Snapshotter>,
    /// The handlers to register with the container runtime.
    pub handlers: Vec<Handler>,
}

/// A kind of sandbox runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Runtime {
    Kata,
    GVisor,
    Custom,
}

/// An install method.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Install {
    /// Unpack tar archives or OCI images into sandbar's own directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<Sources>,
    /// Merge a system extension with systemd-sysext: one disk image, or archives of its tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sysext: Option<Sources>,
    /// Layer packages with rpm-ostree. This takes a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rpm_ostree: Option<RpmOstree>,
    /// The files are in the node's image already: only register and verify.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preinstalled: Option<Preinstalled>,
}

impl Install {
    /// The sources of whichever method is set.
    pub fn sources(&self) -> &[Source] {
        let files = self.archive.as_ref().or(self.sysext.as_ref()).map(|method| &method.sources);
        files.or(self.rpm_ostree.as_ref().map(|method| &method.sources)).map_or(&[], Vec::as_slice)
    }
}

/// Files to download.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sources {
    /// All that match a node are layered in order. A node that none matches fails.
    pub sources: Vec<Source>,
}

/// Packages to layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RpmOstree {
    /// Package names. With `sources`, also list each dependency that the base image lacks.
    pub packages: Vec<String>,
    /// An extensions image or archive that holds the RPMs. Without it the host's repositories are used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// On OpenShift, in place of `sources`: take the RPMs from the extensions image of each node's `MachineConfig`.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub node_extensions_image: bool,
}

/// Has no settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preinstalled {}

/// One download. Set `url` and `digest`, or `image`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    /// An `https://`, `http://` or `file:///` address of a tar archive (plain, gzip, zstd, xz or bzip2),
    /// a single program, or a sysext image. A `file` path is on the node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// `sha256:` or `sha512:` and the hex digest of what `url` serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Store the download as one program of this name. Defaults to the end of `url` when it serves a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// An OCI image by digest, as `repository@sha256:...`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Only for nodes of this architecture, as in `kubernetes.io/arch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
    /// Only for nodes whose OS version (`OSTREE_VERSION` or `VERSION_ID` in os-release) starts with this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub os_version: Option<String>,
    /// Take it only if cosign signed it with this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

/// A signature that cosign made with a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Signature {
    /// The content of `cosign.pub`: an ECDSA P-256 key in PEM.
    pub public_key: String,
    /// For a `url` source, the address of what `cosign sign-blob` wrote. An image's signature is in its registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Source {
    pub fn is_for(&self, architecture: &str, os_version: &str) -> bool {
        self.arch.as_ref().is_none_or(|arch| arch == architecture)
            && self.os_version.as_ref().is_none_or(|prefix| os_version.starts_with(prefix))
    }

    /// The key that must have signed it, however its PEM is indented or wrapped.
    pub fn signer(&self) -> Option<String> {
        let pem = &self.signature.as_ref()?.public_key;
        Some(pem.split("-----").nth(2).unwrap_or(pem).split_whitespace().collect())
    }

    /// What pins the content, whatever its location.
    pub fn content_digest(&self) -> String {
        let of_image = self.image.as_deref().and_then(|image| image.rsplit_once('@')).map(|(_, digest)| digest);
        self.digest.as_deref().or(of_image).unwrap_or_default().to_ascii_lowercase()
    }
}

/// A handler that a RuntimeClass can name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Handler {
    /// The handler's identity, across versions and extensions.
    pub name: String,
    /// What a node needs for this handler, added to the extension's needs and to those that follow from its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requires: Option<Requires>,
    /// The containerd shim: a path inside the payload, or an absolute one. `Custom` needs this or `ociRuntime`.
    /// For Kata the agent finds it from the handler's name and the release's layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shim: Option<String>,
    /// For `Custom`, in place of `shim`: a plain OCI runtime such as crun, inside the payload or absolute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci_runtime: Option<String>,
    /// containerd's `runtime_type`. Defaults from the runtime, or from the shim's name.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// A shipped config file to start from: a path inside the payload, or an absolute one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_config: Option<String>,
    /// TOML to lay over `baseConfig`. For Kata, a hypervisor's `extra_kernel_params` is added to its `kernel_params`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    /// Patterns of pod annotations to pass to the shim. For Kata it defaults to `sandbar.dev/enabled-in-config`,
    /// which stands for the `enable_annotations` of the handler's config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_annotations: Option<Vec<String>>,
    /// Further settings for the handler's entry in the container runtime's config, such as `SystemdCgroup` or
    /// `base_runtime_spec` for containerd, and `monitor_path` for CRI-O.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "crate::shapes::any_map")]
    pub options: BTreeMap<String, serde_json::Value>,
    /// One of the extension's `snapshotters`, or else one that containerd has on the node already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshotter: Option<String>,
    /// For Kata: the guest pulls a container's image itself, with no snapshotter.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub guest_pull: bool,
    /// How it is proven before the node opens. `Sandbox`: a probe pod sees another kernel. `Pod`: it runs under this
    /// handler's program, on any kernel. `Handler`: the container runtime lists it. Defaults to `Sandbox`, but to
    /// `Handler` for `kata-remote`, where each pod is a machine to pay for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// Whether it is also probed and checked at the pool's interval. Defaults to true, but to false for `kata-remote`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify_periodically: Option<bool>,
}

/// How far a handler is proven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Verification {
    Handler,
    Pod,
    #[default]
    Sandbox,
}

/// Whether the extension can be used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxExtensionStatus {
    /// The generation that this status, and that of every pool with this extension, describes.
    #[serde(default = "crate::never_observed")]
    pub observed_generation: i64,
    /// `Ready`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<crate::shapes::Condition>")]
    pub conditions: Vec<Condition>,
}
