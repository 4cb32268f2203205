//! Finding an image's signatures, in both places where cosign puts them.

use super::image::{Descriptor, Document, Image, MANIFEST_TYPES};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::signature::PublicKey;

const PAYLOAD_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
/// Whoever may push can add any number of them.
const MOST_SIGNATURES: usize = 100;

#[derive(Default)]
struct Search {
    signatures: usize,
    /// A failure that may have hidden the right signature.
    failure: Option<Error>,
}

impl Search {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failure = self.failure.take().or((!error.not_found).then_some(error))).ok()
    }
}

impl Image<'_> {
    /// Fails unless `key` signed the digest that the image is pinned to.
    pub fn verify(&mut self, key: &PublicKey) -> Result<()> {
        let mut search = Search::default();
        let signatures = search.note(self.listing(&format!("manifests/{}.sig", self.tag())));
        if signatures.is_some_and(|manifest| self.has_signature(key, manifest, &mut search)) {
            return Ok(());
        }
        for referrer in search.note(self.bundles()).unwrap_or_default() {
            let manifest = Digest::parse(&referrer.digest).and_then(|digest| self.manifest(&digest));
            if search.note(manifest).is_some_and(|manifest| self.has_signature(key, manifest, &mut search)) {
                return Ok(());
            }
        }
        Err(match search {
            Search { failure: Some(error), .. } => error.within("its signature"),
            Search { signatures: 0, .. } => Error::signature(
                "the image has no cosign signature; sign this digest, and copy signatures to a mirror with the image",
            ),
            Search { .. } => Error::signature("no signature of the image is this key's; check publicKey, or sign it"),
        })
    }

    /// The digest, as the start of a tag.
    pub(super) fn tag(&self) -> String {
        format!("{}-{}", self.digest.algorithm(), self.digest.hex())
    }

    /// The manifests that refer to the image and may hold a signature.
    pub(super) fn bundles(&mut self) -> Result<Vec<Descriptor>> {
        let index = match self.listing(&format!("referrers/{}", self.digest)) {
            // A registry without that API keeps the list under a tag.
            Err(error) if error.retry_after.is_none() => self.listing(&format!("manifests/{}", self.tag()))?,
            listed => listed?,
        };
        // Some registries list the config's type in place of the artifact's.
        let may_be_bundle = |kind: &str| kind.is_empty() || kind == EMPTY_TYPE || kind.starts_with(BUNDLE_TYPE);
        let referrers = index.manifests.into_iter().flatten();
        Ok(referrers.filter(|it| may_be_bundle(&it.artifact_type)).take(MOST_SIGNATURES).collect())
    }

    fn listing(&mut self, path: &str) -> Result<Document> {
        Ok(serde_json::from_slice(&self.bytes(path, MANIFEST_TYPES)?).unwrap_or_default())
    }

    fn has_signature(&mut self, key: &PublicKey, manifest: Document, search: &mut Search) -> bool {
        let layers = manifest.layers.unwrap_or_default().into_iter().rev();
        let layers = layers.filter(|it| it.media_type == PAYLOAD_TYPE || it.media_type.starts_with(BUNDLE_TYPE));
        layers.take(MOST_SIGNATURES).any(|layer| {
            search.signatures += 1;
            let blob = Digest::parse(&layer.digest).and_then(|digest| self.verified("blobs", &digest, "*/*"));
            search.note(blob).is_some_and(|blob| match layer.annotation(SIGNATURE_ANNOTATION) {
                Some(signature) => key.signed_payload(&self.digest, &blob, signature),
                None => key.signed_bundle(&self.digest, &blob),
            })
        })
    }
}
