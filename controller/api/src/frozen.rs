//! The copy of a pool's extensions that a node gets, so that its agent needs no other object.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use crate::config_version::{self, NO_VERSION};
use crate::kata::{SHIM, Variant};
use crate::{
    Handler, Install, Needs, Runtime, SandboxExtensionSpec, Snapshotter, Source, Verification, misplaced, options, text,
};

/// The engines whose shims are built on runwasi.
const RUNWASI: [&str; 8] = ["lunatic", "slight", "spin", "wamr", "wasmedge", "wasmer", "wasmtime", "wws"];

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

    /// The extension that has this handler.
    pub fn extension_of(&self, handler: &str) -> Option<&FrozenExtension> {
        self.extensions.iter().find(|extension| extension.handlers.iter().any(|it| it.name == handler))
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
    /// The shim or the OCI runtime, as written.
    pub fn program(&self) -> Option<&str> {
        self.shim.as_deref().or(self.oci_runtime.as_deref())
    }

    /// Its file name, which the container runtime's config holds.
    pub fn shim_name(&self) -> &str {
        self.program().and_then(|program| program.rsplit('/').next()).unwrap_or(SHIM)
    }

    /// Such a shim reads its settings from the container runtime's options, which a config file would displace.
    pub fn is_runwasi(&self) -> bool {
        let engine = self.shim_name().strip_prefix("containerd-shim-").and_then(|rest| rest.split('-').next());
        engine.is_some_and(|engine| RUNWASI.contains(&engine))
    }

    /// Whether the shim is given a config file.
    pub fn has_config(&self, runtime: Runtime) -> bool {
        runtime != Runtime::Custom || (self.base_config.is_some() || self.config.is_some()) && !self.is_runwasi()
    }

    /// Whether each of its pods is a machine in a cloud.
    pub fn is_remote(&self, runtime: Runtime) -> bool {
        runtime == Runtime::Kata && Variant::of(self).is_remote()
    }

    pub fn verification(&self) -> Verification {
        self.verify.unwrap_or_default()
    }

    pub fn is_verified_periodically(&self, runtime: Runtime) -> bool {
        self.verify_periodically.unwrap_or(!self.is_remote(runtime))
    }

    /// A value in `config`, as text.
    pub(crate) fn setting(&self, path: &[&str]) -> Option<String> {
        // Most handlers lack it, and this is asked on every look at a host.
        let config = parse_config(self.config.as_ref().filter(|it| path.last().is_some_and(|key| it.contains(key)))?);
        let value = path.iter().try_fold(config.as_ref().ok()?.as_item(), |item, key| item.get(key))?.as_value()?;
        Some(value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), str::to_owned))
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
    /// As in the SandboxExtension.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshotters: Vec<Snapshotter>,
    /// As in the SandboxExtension, with the defaults that do not depend on the node.
    pub handlers: Vec<Handler>,
}

impl FrozenExtension {
    /// Such as `gvisor 20260817`.
    pub fn release(&self) -> String {
        self.version.as_ref().map_or(self.name.clone(), |version| format!("{} {version}", self.name))
    }
}

/// A mistake in an extension that its schema cannot see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("SandboxExtension {extension}, {part}: {problem}")]
pub struct InvalidExtension {
    pub extension: String,
    /// Such as `handler runsc`.
    pub part: String,
    pub problem: String,
}

impl SandboxExtensionSpec {
    /// Resolves defaults. They feed `configVersion`, so a released default can never change.
    pub fn freeze(&self, name: &str) -> Result<FrozenExtension, InvalidExtension> {
        let invalid = |part: String, problem| InvalidExtension { extension: name.to_owned(), part, problem };
        let freeze = |handler: &Handler| {
            freeze_handler(self.runtime, handler).map_err(|it| invalid(format!("handler {}", handler.name), it))
        };
        for snapshotter in &self.snapshotters {
            snapshotter.check().map_err(|it| invalid(format!("snapshotter {}", snapshotter.name), it))?;
        }
        Ok(FrozenExtension {
            name: name.to_owned(),
            runtime: self.runtime,
            version: self.version.clone(),
            install: self.install.clone(),
            requires: Needs::of_extension(self),
            snapshotters: self.snapshotters.clone(),
            handlers: self.handlers.iter().map(freeze).collect::<Result<_, _>>()?,
        })
    }
}

fn freeze_handler(runtime: Runtime, handler: &Handler) -> Result<Handler, String> {
    if let Some(config) = &handler.config {
        misplaced::find(runtime, &parse_config(config)?).map_or(Ok(()), Err)?;
    }
    options::check(&handler.options)?;
    let mut frozen = handler.clone();
    frozen.verify.get_or_insert(if handler.is_remote(runtime) { Verification::Handler } else { Verification::Sandbox });
    let default_type = match runtime {
        Runtime::Kata => {
            frozen.pod_annotations.get_or_insert_with(|| vec![ENABLED_IN_CONFIG.to_owned()]);
            "io.containerd.kata.v2".to_owned()
        }
        Runtime::GVisor => {
            frozen.shim.get_or_insert_with(|| "containerd-shim-runsc-v1".to_owned());
            "io.containerd.runsc.v1".to_owned()
        }
        Runtime::Custom if handler.oci_runtime.is_some() => "io.containerd.runc.v2".to_owned(),
        Runtime::Custom => {
            let shim =
                handler.shim.as_deref().ok_or("a Custom runtime has no default shim; set `shim` or `ociRuntime`")?;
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

/// The error gives a line but none of its text, which may hold a secret.
pub(crate) fn parse_config(config: &str) -> Result<DocumentMut, String> {
    let config = config.trim_start_matches('\u{feff}');
    config.parse().map_err(|error: toml_edit::TomlError| {
        let start = error.span().map_or(0, |span| span.start);
        let line = config.bytes().take(start).filter(|&byte| byte == b'\n').count() + 1;
        format!("line {line} of `config` is not valid TOML ({}); correct it", error.message().trim())
    })
}
