//! An extension's downloads on this node, unpacked into a directory that is named after their content.

use std::path::{Path, PathBuf};

use sandbar_api::reasons::node as reason;
use sandbar_api::{FrozenExtension, Source, short_hash};
use sandbar_payload::{Integrity, Limits, Network, Request, Shape};

use super::Method;
use crate::host::{Facts, Host};
use crate::problem::{Problem, Result};

#[derive(Clone)]
pub struct Payload {
    pub extension: String,
    pub dir: PathBuf,
    sources: Vec<sandbar_payload::Source>,
    method: &'static dyn Method,
}

impl Payload {
    /// `None` for an extension with no sources.
    pub(super) fn of(host: Host, extension: &FrozenExtension, method: &'static dyn Method) -> Result<Option<Self>> {
        let (all, facts) = (extension.install.sources(), host.facts);
        if all.is_empty() {
            return Ok(None);
        }
        let matching: Vec<&Source> = all.iter().filter(|source| matches(source, facts)).collect();
        if matching.is_empty() {
            let Facts { architecture, os_version, .. } = facts;
            let message = format!(
                "extension {} has no source for architecture {architecture} and OS version {os_version:?}; add one",
                extension.name
            );
            return Err(Problem::new(reason::NO_MATCHING_SOURCE, message));
        }
        // Released hosts depend on this name: another one would be a new download on every node.
        let shape = match method.shape() {
            Shape::Tree => "tree",
            Shape::Sysext => "sysext",
            Shape::Rpms => "rpms",
        };
        let layer = |it: &&Source| format!("{} {}", it.content_digest(), it.file.as_deref().unwrap_or_default());
        let content: Vec<String> = matching.iter().map(layer).collect();
        let id = short_hash(&format!("{}\n{}", facts.architecture, content.join("\n")), 16);
        Ok(Some(Self {
            extension: extension.name.clone(),
            dir: host.layout.payload(&format!("{shape}-{id}")),
            sources: matching.into_iter().map(location).collect(),
            method,
        }))
    }

    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    /// Differs when a source's address does, so that a corrected one is tried at once.
    pub fn origin(&self) -> String {
        short_hash(&format!("{:?}", self.sources), 16)
    }

    /// What is missing or changed, if anything.
    pub fn flaw(&self, host: Host) -> Option<String> {
        let checked = host.root.locate(&self.dir).and_then(|dir| sandbar_payload::check(&dir, usize::MAX));
        let flaw = match checked {
            _ if !host.root.exists(&self.dir) => "it is missing".to_owned(),
            Ok(Integrity::Intact | Integrity::IntactSoFar) => return None,
            Ok(Integrity::Damaged(flaw)) => flaw,
            Err(error) => error.to_string(),
        };
        Some(format!("{}: {flaw}", self.dir.display()))
    }

    /// Downloads and unpacks beside the final directory, which appears whole or not at all.
    pub fn stage(&self, host: Host, network: &Network, cancelled: &dyn Fn() -> bool) -> Result<()> {
        let partial = host.layout.payload(".partial");
        let staged = self.fill(host, &partial, network, cancelled).and_then(|()| {
            host.root.remove(&self.dir)?;
            host.root.rename(&partial, &self.dir)
        });
        if staged.is_err() {
            // What stays here is found by the next clean-up.
            let _ = host.root.remove(&partial);
        }
        staged.map_err(|it| Problem { message: format!("extension {}: {}", self.extension, it.message), ..it })
    }

    fn fill(&self, host: Host, dir: &Path, network: &Network, cancelled: &dyn Fn() -> bool) -> Result<()> {
        host.root.remove(dir)?;
        host.root.make_dirs(dir)?;
        let request = Request {
            sources: &self.sources,
            shape: self.method.shape(),
            arch: &host.facts.architecture,
            limits: Limits::default(),
            network,
            open_file: &|path| host.root.open(path),
            cancelled,
        };
        let real = host.root.locate(dir).map_err(|error| Problem::io("resolve", dir, &error))?;
        sandbar_payload::stage(&request, &real)?;
        self.method.check_staged(host, dir)
    }
}

fn matches(source: &Source, facts: &Facts) -> bool {
    source.arch.as_ref().is_none_or(|arch| *arch == facts.architecture)
        && source.os_version.as_ref().is_none_or(|prefix| facts.os_version.starts_with(prefix))
}

fn location(source: &Source) -> sandbar_payload::Source {
    match &source.image {
        Some(image) => sandbar_payload::Source::Image { reference: image.clone() },
        None => sandbar_payload::Source::Url {
            url: source.url.clone().unwrap_or_default(),
            digest: source.content_digest(),
            file: source.file.clone(),
        },
    }
}
