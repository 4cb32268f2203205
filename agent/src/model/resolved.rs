//! What a target means on this node. Nothing else in the agent reads a target's extensions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandbar_api::{FrozenExtension, Handler, Install, Needs, Reason, Runtime, Source, Target, short_hash};

use super::{Error, Facts, Layout};

#[derive(Clone, Debug)]
pub struct Resolved {
    pub target: Target,
    pub extensions: Vec<ResolvedExtension>,
    /// Why some extension has no files for this node.
    pub error: Option<Error>,
}

#[derive(Clone, Debug)]
pub struct ResolvedExtension {
    pub name: String,
    pub runtime: Runtime,
    pub method: InstallMethod,
    pub packages: Vec<String>,
    pub requires: Needs,
    pub payload: Option<Payload>,
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallMethod {
    Archive,
    Sysext,
    RpmOstree,
    Preinstalled,
}

/// An extension's downloads, unpacked into a directory that is named after their content.
#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    pub extension: String,
    pub method: InstallMethod,
    pub dir: PathBuf,
    pub sources: Vec<Source>,
}

pub fn resolve(target: &Target, facts: &Facts, layout: &Layout) -> Resolved {
    let mut error = None;
    let resolve = |FrozenExtension { name, runtime, install, requires, handlers, .. }: &FrozenExtension| {
        let method = InstallMethod::of(install);
        let sources = sources(install, facts).unwrap_or_else(|why| {
            error.get_or_insert(Error::new(Reason::NoMatchingSource, format!("extension {name} {why}")));
            Vec::new()
        });
        // Released hosts depend on this name: another one would be a new download on every node.
        let layer = |it: &Source| {
            let signer = it.signer().map(|key| format!(" {key}")).unwrap_or_default();
            format!("{} {}{signer}", it.content_digest(), it.file.as_deref().unwrap_or_default())
        };
        let content = sources.iter().map(layer).collect::<Vec<_>>().join("\n");
        let dir = layout.payload(method, &short_hash(&format!("{}\n{content}", facts.architecture), 16));
        ResolvedExtension {
            name: name.clone(),
            runtime: *runtime,
            method,
            packages: install.rpm_ostree.iter().flat_map(|method| method.packages.clone()).collect(),
            requires: requires.clone(),
            payload: (!sources.is_empty()).then(|| Payload { extension: name.clone(), method, dir, sources }),
            handlers: handlers.clone(),
        }
    };
    let extensions = target.extensions.iter().map(resolve).collect();
    Resolved { target: target.clone(), extensions, error }
}

fn sources(install: &Install, facts: &Facts) -> Result<Vec<Source>, String> {
    let Facts { architecture, os_version, extensions_image, .. } = facts;
    if install.rpm_ostree.as_ref().is_some_and(|method| method.node_extensions_image) {
        let image = extensions_image.clone().ok_or(
            "asks for the node's extensions image, and /etc/machine-config-daemon/currentconfig pins none; set sources",
        )?;
        return Ok(vec![Source { image: Some(image), ..Source::default() }]);
    }
    let sources: Vec<Source> =
        install.sources().iter().filter(|it| it.is_for(architecture, os_version)).cloned().collect();
    if sources.is_empty() && !install.sources().is_empty() {
        return Err(format!("has no source for architecture {architecture} and OS version {os_version:?}; add one"));
    }
    Ok(sources)
}

impl InstallMethod {
    pub const ALL: [Self; 4] = [Self::Archive, Self::Sysext, Self::RpmOstree, Self::Preinstalled];

    fn of(install: &Install) -> Self {
        match install {
            Install { archive: Some(_), .. } => Self::Archive,
            Install { sysext: Some(_), .. } => Self::Sysext,
            Install { rpm_ostree: Some(_), .. } => Self::RpmOstree,
            _ => Self::Preinstalled,
        }
    }
}

impl Resolved {
    pub fn version(&self) -> &str {
        &self.target.config_version
    }

    pub fn is_enabled(&self) -> bool {
        self.target.is_enabled()
    }

    pub fn handlers(&self) -> impl Iterator<Item = (&ResolvedExtension, &Handler)> {
        self.extensions.iter().flat_map(|it| it.handlers.iter().map(move |handler| (it, handler)))
    }

    pub fn handler_names(&self) -> BTreeSet<String> {
        self.handlers().map(|(_, handler)| handler.name.clone()).collect()
    }

    /// The same in two versions unless they differ for sandboxes of this handler.
    pub fn share_of(&self, handler: &str) -> Option<String> {
        let mut extension = self.target.extension_of(handler)?.clone();
        extension.handlers.retain(|it| it.name == handler);
        Some(Target::new(vec![extension]).config_version)
    }

    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        self.extensions.iter().filter_map(|extension| extension.payload.as_ref())
    }
}

impl ResolvedExtension {
    /// The directory below which its files are found once it is installed.
    pub fn files_root(&self) -> PathBuf {
        let archive = self.payload.as_ref().filter(|_| self.method == InstallMethod::Archive);
        archive.map_or_else(|| "/".into(), Payload::files)
    }
}

impl Payload {
    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    /// Where it is put together, so that it appears whole or not at all.
    pub fn partial_dir(&self) -> PathBuf {
        self.dir.with_extension(super::layout::PARTIAL)
    }

    /// Outlasts a failed try, so that the next goes on from there.
    pub fn downloads_dir(&self) -> PathBuf {
        self.dir.with_extension(super::layout::DOWNLOADS)
    }

    /// Differs when a source's address does, so that a corrected one is tried at once.
    pub fn origin(&self) -> String {
        short_hash(&format!("{:?}", self.sources), 16)
    }
}
