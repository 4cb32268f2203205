//! An image's documents. The reference's digest vouches for the index, that for the manifest, and that for the rest.

use std::collections::{BTreeMap, BTreeSet};

use sandbar_api::text::printable;
use serde::Deserialize;

use super::endpoint::Pulls;
use super::reference;
use super::registry::{Get, Registry};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::net::{Answer, Client, Download};

pub(super) const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const IMAGE_CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
/// What the distribution specification asks registries to accept.
const LARGEST_DOCUMENT: u64 = 4 << 20;
pub(super) const DEEPEST_INDEX: usize = 4;
pub(super) const TITLE: &str = "org.opencontainers.image.title";

/// An index or a manifest, told apart by its fields: the media type is optional.
#[derive(Default, Deserialize)]
pub(super) struct Document {
    pub manifests: Option<Vec<Descriptor>>,
    pub layers: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    #[serde(default)]
    pub artifact_type: String,
    pub digest: String,
    #[serde(default)]
    pub size: u64,
    platform: Option<Platform>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Descriptor {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

pub struct Layer {
    pub digest: Digest,
    pub size: u64,
    /// The name of the file that ORAS stored as this layer.
    pub title: Option<String>,
}

pub struct Image<'a> {
    client: &'a Client<'a>,
    pub(super) digest: Digest,
    /// In the order to ask them.
    registries: Vec<Registry<'a>>,
}

impl<'a> Image<'a> {
    pub fn new(reference: &str, client: &'a Client<'a>, pulls: &'a dyn Pulls) -> Result<Self> {
        let (name, digest) = reference::parse(reference)?;
        let registries = pulls.endpoints(&name)?.into_iter().map(|it| Registry::new(&name, it, client, pulls));
        Ok(Self { client, digest, registries: registries.collect::<Result<_>>()? })
    }

    /// The layers for Linux on `arch`, lowest first.
    pub fn layers(&mut self, arch: &str) -> Result<Vec<Layer>> {
        let mut digest = self.digest.clone();
        for _ in 0..DEEPEST_INDEX {
            match self.manifest(&digest)? {
                Document { manifests: Some(manifests), .. } => digest = choose(&manifests, arch)?,
                Document { layers: Some(layers), config, .. } => {
                    if let Some(config) = config.filter(|config| IMAGE_CONFIG_TYPES.contains(&&*config.media_type)) {
                        self.check_architecture(&config, arch)?;
                    }
                    let layer = |it: &Descriptor| {
                        let title = it.annotation(TITLE).map(str::to_owned);
                        Ok(Layer { digest: Digest::parse(&it.digest)?, size: it.size, title })
                    };
                    return layers.iter().map(layer).collect();
                }
                Document { .. } => break,
            }
        }
        Err(not_an_image())
    }

    /// The layer's bytes from `offset` on, which the caller must check against its digest.
    pub fn open(&mut self, layer: &Digest, offset: u64) -> Result<Download<'_>> {
        let path = format!("blobs/{layer}");
        self.client.resuming(offset, move |offset| self.ask(Get { path: &path, accept: "*/*", offset, upload: None }))
    }

    fn check_architecture(&mut self, config: &Descriptor, arch: &str) -> Result<()> {
        let bytes = self.verified("blobs", &Digest::parse(&config.digest)?, "*/*")?;
        let Platform { architecture, .. } = serde_json::from_slice(&bytes).map_err(|_| not_an_image())?;
        if ["", "unknown", arch].contains(&architecture.as_str()) {
            return Ok(());
        }
        Err(wrong_platform(&architecture, arch))
    }

    pub(super) fn manifest(&mut self, digest: &Digest) -> Result<Document> {
        serde_json::from_slice(&self.verified("manifests", digest, MANIFEST_TYPES)?).map_err(|_| not_an_image())
    }

    pub(super) fn verified(&mut self, kind: &str, digest: &Digest, accept: &str) -> Result<Vec<u8>> {
        let bytes = self.bytes(&format!("{kind}/{digest}"), accept)?;
        let mut hasher = digest.hasher();
        hasher.update(&bytes);
        // JSON is what should have come, so it is not named as a stand-in.
        digest.verify(hasher, if bytes.starts_with(b"{") { b"{" } else { &bytes })?;
        Ok(bytes)
    }

    pub(super) fn bytes(&mut self, path: &str, accept: &str) -> Result<Vec<u8>> {
        self.client
            .resuming(0, |offset| self.ask(Get { path, accept, offset, upload: None }))?
            .into_bytes(LARGEST_DOCUMENT)
    }

    /// The answer of the first server that has the file, or else what each of them said.
    fn ask(&mut self, get: Get) -> Result<Answer> {
        let is_alone = self.registries.len() == 1;
        let mut failures = Vec::new();
        let mut absences = Vec::new();
        for registry in &mut self.registries {
            let role = if registry.is_mirror() { "the mirror" } else { "the registry" };
            let name = (registry.is_mirror() || !is_alone).then(|| format!("{role} {}", registry.host()));
            let error = match (registry.get(get), name) {
                (Ok(answer), Some(name)) => return Ok(answer.via(&name)),
                (Err(error), Some(name)) if error.kind != ErrorKind::Cancelled => error.within(name),
                (outcome, _) => return outcome,
            };
            absences.extend((!registry.is_unreachable()).then_some(error.not_found));
            failures.push(error);
        }
        if failures.is_empty() {
            return Err(Error::download("the node's settings allow no pull from this registry; give it a mirror"));
        }
        Err(Error {
            retry_after: failures.iter().filter_map(|error| error.retry_after).max(),
            // Behind an air gap only the mirrors can say.
            not_found: !absences.is_empty() && !absences.contains(&false),
            ..Error::download(failures.iter().map(|error| &*error.message).collect::<Vec<_>>().join(". Then "))
        })
    }
}

/// Prefers the lowest variant, which every CPU of the architecture runs, then an entry that names no platform.
fn choose(manifests: &[Descriptor], arch: &str) -> Result<Digest> {
    let platforms = || manifests.iter().filter_map(|manifest| Some((manifest, manifest.platform.as_ref()?)));
    let chosen = platforms()
        .filter(|(_, platform)| platform.os == "linux" && platform.architecture == arch)
        .min_by_key(|(_, platform)| &platform.variant)
        .map(|(manifest, _)| manifest)
        .or_else(|| manifests.iter().find(|manifest| manifest.platform.is_none()));
    if let Some(manifest) = chosen {
        return Digest::parse(&manifest.digest);
    }
    let offered: BTreeSet<_> = platforms()
        .filter(|(_, platform)| platform.os != "unknown")
        .map(|(_, platform)| format!("{}/{}", platform.os, platform.architecture))
        .collect();
    if offered.is_empty() {
        return Err(not_an_image());
    }
    Err(wrong_platform(&Vec::from_iter(offered).join(", "), arch))
}

fn wrong_platform(offered: &str, arch: &str) -> Error {
    Error::invalid(format!(
        "the image is built for {}, not for this node's linux/{arch}; use the digest of an image that includes it",
        printable(offered)
    ))
}

fn not_an_image() -> Error {
    Error::invalid("the digest does not name an OCI or Docker v2 image; use the digest of an image or of its index")
}
