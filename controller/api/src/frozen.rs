//! The copy of a pool's extensions that a node gets, so that its agent needs no other object.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use crate::config_version::{self, NO_VERSION};
use crate::{Handler, Install, Runtime, SandboxExtensionSpec, Source, misplaced, text};

/// The flags of which x86 processors need one for KVM. Other architectures have no such flag.
pub const X86_VIRTUALIZATION: &str = "vmx|svm";

/// In `podAnnotations`, stands for those that the handler's Kata config enables. Only the node has that file.
pub const ENABLED_IN_CONFIG: &str = "sandbar.dev/enabled-in-config";

/// What a node should be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    /// Whether anything is installed.
    pub state: State,
    /// A hash of what shapes the host, or `none` when disabled.
    pub config_version: String,
    /// The extensions, with defaults resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<FrozenExtension>,
}

/// Whether anything is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Enabled,
    Disabled,
}

impl Target {
    /// No extensions means [`Target::disabled`].
    pub fn new(mut extensions: Vec<FrozenExtension>) -> Self {
        if extensions.is_empty() {
            return Self::disabled();
        }
        extensions.sort_by(|a, b| a.name.cmp(&b.name));
        Self { state: State::Enabled, config_version: config_version::of(&extensions), extensions }
    }

    pub fn disabled() -> Self {
        Self { state: State::Disabled, config_version: NO_VERSION.to_owned(), extensions: Vec::new() }
    }

    pub fn is_enabled(&self) -> bool {
        self.state == State::Enabled
    }

    pub fn handlers(&self) -> impl Iterator<Item = &Handler> {
        self.extensions.iter().flat_map(|extension| &extension.handlers)
    }

    /// Such as `gvisor 20260817, kata 3.21`.
    pub fn release(&self) -> String {
        let names: Vec<_> = self.extensions.iter().map(FrozenExtension::release).collect();
        if names.is_empty() { NO_VERSION.to_owned() } else { text::some_of(&names, 4) }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.extensions.iter().flat_map(|it| it.install.sources())
    }

    pub fn digests(&self) -> Vec<String> {
        self.sources().map(Source::content_digest).collect()
    }

    /// For an Event or a log: the release, then the hash and the start of the digests.
    pub fn describe(&self) -> String {
        if !self.is_enabled() {
            return "nothing installed".to_owned();
        }
        let short = self.digests().into_iter().map(|digest| digest.chars().take("sha256:".len() + 12).collect());
        let parts: Vec<String> = [format!("hash {}", self.config_version)].into_iter().chain(short).collect();
        format!("{} ({})", self.release(), text::some_of(&parts, 3))
    }

    pub fn handler_names(&self) -> BTreeSet<String> {
        self.handlers().map(|handler| handler.name.clone()).collect()
    }
}

impl Handler {
    /// The shim's file name, which the container runtime's config holds.
    pub fn shim_name(&self) -> &str {
        self.shim.as_deref().and_then(|shim| shim.rsplit('/').next()).unwrap_or("containerd-shim-kata-v2")
    }

    /// Whether the shim is given a config file.
    pub fn has_config(&self, runtime: Runtime) -> bool {
        runtime != Runtime::Custom || self.base_config.is_some() || self.config.is_some()
    }
}

/// A SandboxExtension with its defaults resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FrozenExtension {
    /// The SandboxExtension's name.
    pub name: String,
    /// As in the SandboxExtension.
    pub runtime: Runtime,
    /// As in the SandboxExtension.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// As in the SandboxExtension.
    pub install: Install,
    /// The extension's needs together with its runtime's.
    #[serde(default)]
    pub requires: Needs,
    /// As in the SandboxExtension, with the defaults that do not depend on the node.
    pub handlers: Vec<Handler>,
}

impl FrozenExtension {
    /// Such as `gvisor 20260817`.
    pub fn release(&self) -> String {
        self.version.as_ref().map_or(self.name.clone(), |version| format!("{} {version}", self.name))
    }
}

/// All that a node needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Needs {
    /// Device files that must open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// Kernel modules to load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_modules: Vec<String>,
    /// Flags in `/proc/cpuinfo`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_flags: Vec<String>,
}

/// A mistake in an extension that its schema cannot see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("SandboxExtension {extension}, handler {handler}: {problem}")]
pub struct InvalidExtension {
    pub extension: String,
    pub handler: String,
    pub problem: String,
}

impl SandboxExtensionSpec {
    /// Resolves defaults. They feed `configVersion`, so a released default can never change.
    pub fn freeze(&self, name: &str) -> Result<FrozenExtension, InvalidExtension> {
        let freeze = |handler: &Handler| {
            freeze_handler(self.runtime, handler).map_err(|problem| InvalidExtension {
                extension: name.to_owned(),
                handler: handler.name.clone(),
                problem,
            })
        };
        Ok(FrozenExtension {
            name: name.to_owned(),
            runtime: self.runtime,
            version: self.version.clone(),
            install: self.install.clone(),
            requires: self.needs(),
            handlers: self.handlers.iter().map(freeze).collect::<Result<_, _>>()?,
        })
    }

    fn needs(&self) -> Needs {
        let asked = self.requires.as_ref();
        let (devices, modules, flags): (&[&str], &[&str], &[&str]) = match self.runtime {
            _ if asked.is_some_and(|asked| !asked.defaults) => (&[], &[], &[]),
            Runtime::Kata => (
                &["/dev/kvm", "/dev/vhost-net", "/dev/vhost-vsock"],
                &["vhost_net", "vhost_vsock"],
                &[X86_VIRTUALIZATION],
            ),
            Runtime::GVisor if self.handlers.iter().any(uses_kvm_platform) => (&["/dev/kvm"], &[], &[]),
            Runtime::GVisor | Runtime::Custom => (&[], &[], &[]),
        };
        let union = |own: &[&str], more: Option<&Vec<String>>| {
            let all = own.iter().copied().chain(more.into_iter().flatten().map(String::as_str));
            all.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
        };
        Needs {
            devices: union(devices, asked.map(|asked| &asked.devices)),
            kernel_modules: union(modules, asked.map(|asked| &asked.kernel_modules)),
            cpu_flags: union(flags, asked.map(|asked| &asked.cpu_flags)),
        }
    }
}

fn freeze_handler(runtime: Runtime, handler: &Handler) -> Result<Handler, String> {
    if let Some(config) = &handler.config {
        misplaced::find(runtime, &parse_config(config)?).map_or(Ok(()), Err)?;
    }
    let mut frozen = handler.clone();
    let default_type = match runtime {
        Runtime::Kata => {
            frozen.pod_annotations.get_or_insert_with(|| vec![ENABLED_IN_CONFIG.to_owned()]);
            "io.containerd.kata.v2".to_owned()
        }
        Runtime::GVisor => {
            frozen.shim.get_or_insert_with(|| "containerd-shim-runsc-v1".to_owned());
            "io.containerd.runsc.v1".to_owned()
        }
        Runtime::Custom => {
            let shim = handler.shim.as_deref().ok_or("a Custom runtime has no default shim; set `shim`")?;
            type_of_shim(shim).unwrap_or_else(|| format!("io.containerd.{}.v2", handler.name))
        }
    };
    frozen.type_.get_or_insert(default_type);
    frozen.pod_annotations.take_if(|patterns| patterns.is_empty());
    Ok(frozen)
}

/// The reverse of containerd's own lookup: `containerd-shim-x-v2` is `io.containerd.x.v2`.
fn type_of_shim(shim: &str) -> Option<String> {
    let (name, version) = shim.rsplit('/').next()?.strip_prefix("containerd-shim-")?.rsplit_once('-')?;
    Some(format!("io.containerd.{name}.{version}"))
}

fn uses_kvm_platform(handler: &Handler) -> bool {
    let config = handler.config.as_deref().and_then(|config| parse_config(config).ok());
    config.is_some_and(|config| {
        config.get("runsc_config").and_then(|flags| flags.get("platform")?.as_str()) == Some("kvm")
    })
}

/// The error gives a line but none of its text, which may hold a secret.
pub(crate) fn parse_config(config: &str) -> Result<DocumentMut, String> {
    let config = config.trim_start_matches('\u{feff}');
    config.parse().map_err(|error: toml_edit::TomlError| {
        let start = error.span().map_or(0, |span| span.start);
        let line = config.bytes().take(start).filter(|&byte| byte == b'\n').count() + 1;
        format!("line {line} of `config` is not valid TOML ({}); correct it", error.message().trim())
    })
}
