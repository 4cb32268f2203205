//! What a target means on this node. Nothing else in the agent reads a target's extensions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandbar_api::{FrozenExtension, Handler, Install, Reason, Runtime, Snapshotter, Source, Target, short_hash};

use super::{Error, Facts, KataParts, Layout};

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
    pub payload: Option<Payload>,
    pub handlers: Vec<Handler>,
    /// Those that a handler names.
    pub snapshotters: Vec<Snapshotter>,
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
    /// For a Kata release, of which the directory must hold these and may hold more.
    pub parts: Option<KataParts>,
}

/// The `configVersion` that the cluster knows. A node that goes without some handlers adds a suffix for itself.
pub fn pool_version(version: &str) -> &str {
    version.split_once('-').map_or(version, |(pools, _)| pools)
}

/// The target with only those of its extensions and handlers that pass.
pub fn narrowed(
    target: &Target,
    has_extension: impl Fn(&FrozenExtension) -> bool,
    has_handler: impl Fn(&str) -> bool,
) -> Target {
    let mut narrowed = target.clone();
    narrowed.extensions.retain(has_extension);
    narrowed.extensions.iter_mut().for_each(|it| it.handlers.retain(|handler| has_handler(&handler.name)));
    if narrowed != *target {
        let shape = Target::new(narrowed.extensions.clone()).config_version;
        narrowed.config_version = format!("{}-{}", target.config_version, short_hash(&shape, 6));
    }
    narrowed
}

pub fn resolve(target: &Target, facts: &Facts, layout: &Layout) -> Resolved {
    let mut error = None;
    let resolve = |FrozenExtension { name, runtime, install, snapshotters, handlers, .. }: &FrozenExtension| {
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
        let parts =
            (*runtime == Runtime::Kata && method == InstallMethod::Archive).then(|| KataParts::for_handlers(handlers));
        let is_named =
            |it: &&Snapshotter| handlers.iter().any(|handler| handler.snapshotter.as_ref() == Some(&it.name));
        ResolvedExtension {
            name: name.clone(),
            runtime: *runtime,
            method,
            packages: install.rpm_ostree.iter().flat_map(|method| method.packages.clone()).collect(),
            payload: (!sources.is_empty()).then(|| Payload { extension: name.clone(), method, dir, sources, parts }),
            handlers: handlers.clone(),
            snapshotters: snapshotters.iter().filter(is_named).cloned().collect(),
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

    /// Ours to set up, each with the handlers that use it.
    pub fn snapshotters(&self) -> impl Iterator<Item = (&ResolvedExtension, &Snapshotter, BTreeSet<String>)> {
        self.extensions.iter().flat_map(|extension| {
            extension.snapshotters.iter().map(move |snapshotter| {
                let users = extension.handlers.iter().filter(|it| it.snapshotter.as_ref() == Some(&snapshotter.name));
                (extension, snapshotter, users.map(|it| it.name.clone()).collect())
            })
        })
    }

    /// The handlers whose snapshotter `next` does not keep, so that their containers could not be removed afterwards.
    pub fn lose_their_snapshots(&self, next: &Self) -> BTreeSet<String> {
        let is_kept = |old: &Snapshotter| {
            next.snapshotters().any(|(_, new, _)| (old.plugin(), &old.device) == (new.plugin(), &new.device))
        };
        self.snapshotters().filter(|(_, old, _)| !is_kept(old)).flat_map(|(.., users)| users).collect()
    }

    /// The same in two versions unless they differ for sandboxes of this handler.
    pub fn share_of(&self, handler: &str) -> Option<String> {
        let mut extension = self.target.extension_of(handler)?.clone();
        extension.handlers.retain(|it| it.name == handler);
        extension
            .snapshotters
            .retain(|it| extension.handlers.iter().any(|own| own.snapshotter.as_ref() == Some(&it.name)));
        Some(Target::new(vec![extension]).config_version)
    }

    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        self.extensions.iter().filter_map(|extension| extension.payload.as_ref())
    }
}

impl ResolvedExtension {
    /// `None` also for one that the node must have of its own.
    pub fn snapshotter_of(&self, handler: &Handler) -> Option<&Snapshotter> {
        self.snapshotters.iter().find(|it| Some(&it.name) == handler.snapshotter.as_ref())
    }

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
