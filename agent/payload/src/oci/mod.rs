//! OCI and Docker images. The reference's digest vouches for the index, that for the manifest, and that for the rest.

mod reference;
mod registry;
mod secrets;

use std::collections::BTreeSet;

use sandbar_api::text::printable;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Request;
use crate::blob::{Stream, within_limit};
use crate::digest::Digest;
use crate::error::{Error, Result};
use reference::Reference;
use registry::Registry;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const IMAGE_CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
/// What the distribution specification asks registries to accept.
const LARGEST_DOCUMENT: u64 = 4 << 20;
const DEEPEST_INDEX: usize = 4;

/// An index or a manifest, told apart by its fields: the media type is optional.
#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    #[serde(default)]
    size: u64,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

pub struct Image<'a> {
    request: &'a Request<'a>,
    registry: Registry<'a>,
}

impl<'a> Image<'a> {
    pub fn new(reference: &str, request: &'a Request<'a>) -> Result<Self> {
        Ok(Self { request, registry: Registry::new(Reference::parse(reference)?, request)? })
    }

    /// The reference without a password that someone put in front of it.
    pub fn redacted(reference: &str) -> String {
        let name = reference.rfind("@sha").map_or(reference, |digest| &reference[..digest]);
        printable(name.rfind('@').map_or(reference, |at| &reference[at + 1..]))
    }

    /// The layers for this node, lowest first.
    pub fn layers(&mut self) -> Result<Vec<Digest>> {
        let mut digest = self.registry.image.digest.clone();
        for _ in 0..DEEPEST_INDEX {
            match self.document("manifests", &digest, MANIFEST_TYPES)? {
                Document { manifests: Some(manifests), .. } => digest = choose(&manifests, self.request.arch)?,
                Document { layers: Some(layers), config, .. } => {
                    let total = layers.iter().fold(0, |total: u64, layer| total.saturating_add(layer.size));
                    within_limit(total, self.request.limits.download_bytes)?;
                    if let Some(config) = config.filter(|config| IMAGE_CONFIG_TYPES.contains(&&*config.media_type)) {
                        self.check_architecture(&config)?;
                    }
                    return layers.iter().map(|layer| Digest::parse(&layer.digest)).collect();
                }
                Document { .. } => break,
            }
        }
        Err(not_an_image())
    }

    pub fn open(&mut self, layer: &Digest) -> Result<Stream> {
        self.registry.get(&format!("blobs/{layer}"), "*/*")
    }

    fn check_architecture(&mut self, config: &Descriptor) -> Result<()> {
        let Platform { architecture, .. } = self.document("blobs", &Digest::parse(&config.digest)?, "*/*")?;
        if ["", "unknown", self.request.arch].contains(&architecture.as_str()) {
            return Ok(());
        }
        Err(wrong_platform(&architecture, self.request.arch))
    }

    fn document<T: DeserializeOwned>(&mut self, kind: &str, digest: &Digest, accept: &str) -> Result<T> {
        let bytes = self.registry.get(&format!("{kind}/{digest}"), accept)?.into_bytes(LARGEST_DOCUMENT)?;
        let mut hasher = digest.hasher();
        hasher.update(&bytes);
        digest.verify(hasher)?;
        serde_json::from_slice(&bytes).map_err(|_| not_an_image())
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
