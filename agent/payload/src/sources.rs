//! Adding one source to the tree.

use std::ops::ControlFlow;

use sandbar_fetch::oci::{self, Image, Layer};
use sandbar_fetch::{Client, Digest, Download, Error, PublicKey, Result, file_path, redacted, within_limit};

use crate::blob::{Blobs, Pin};
use crate::decode::{self, Content, Kind};
use crate::loose::{self, Naming};
use crate::request::{BlobSignature, Progress, Request, Shape, Source};
use crate::tree::Tree;
use crate::unpack::{self, Origin};

const LARGEST_SIGNATURE: u64 = 1 << 20;

/// Without the parts that may hold a secret.
pub fn name(source: &Source) -> String {
    match source {
        Source::Url { url, .. } => redacted(url),
        Source::Image { reference, .. } => oci::redacted(reference),
    }
}

pub fn add(tree: &mut Tree, request: &Request, blobs: &Blobs, source: &Source) -> Result<()> {
    let client = Client { network: request.network, pace: request.limits.pace, cancelled: request.cancelled };
    let adder = Adder { request, blobs, client: &client };
    match source {
        Source::Url { url, digest, file, signature } => {
            let naming = file.as_deref().map_or(Naming::Url(url), Naming::Given);
            adder.add_url(tree, url, &Digest::parse(digest)?, naming, signature.as_ref())
        }
        Source::Image { reference, public_key } => adder.add_image(tree, reference, public_key.as_deref()),
    }
}

struct Adder<'a> {
    request: &'a Request<'a>,
    blobs: &'a Blobs<'a>,
    client: &'a Client<'a>,
}

impl Adder<'_> {
    fn add_url(
        &self,
        tree: &mut Tree,
        url: &str,
        digest: &Digest,
        naming: Naming,
        signature: Option<&BlobSignature>,
    ) -> Result<()> {
        let mut signature = signature.map(|signature| self.read_signature(signature)).transpose()?;
        // A signature is over the SHA-256. Where that is the pin, a bad one costs no download.
        if let Some((key, file)) = signature.take_if(|_| digest.algorithm() == "sha256") {
            key.verify_blob(digest, &file)?;
        }
        let is_alone = self.request.sources.len() == 1;
        let as_it_is = matches!(naming, Naming::Given(_)) && self.request.shape == Shape::Tree;
        let unpack = |input| {
            decode::with_content(input, tree.rules.limits.window_bytes, |content| match content.kind {
                Kind::Tar if !as_it_is => unpack::extract(tree, &mut content.reader, Origin::Tar),
                _ => loose::add(tree, content, naming, is_alone),
            })
        };
        let pin = Pin { digest, wants_sha256: signature.is_some(), progress: Progress::default() };
        let verified = match file_path(url)? {
            Some(path) => self.blobs.read_host_file(&path, &pin, unpack)?,
            None => self.blobs.download(|offset| self.client.download(url, offset), &pin, unpack)?,
        };
        signature.map_or(Ok(()), |(key, file)| key.verify_blob(verified.sha256.as_ref().unwrap_or(digest), &file))
    }

    fn read_signature(&self, signature: &BlobSignature) -> Result<(PublicKey, Vec<u8>)> {
        let key = PublicKey::parse(&signature.public_key)?;
        let read = || match file_path(&signature.url)? {
            Some(path) => Download::of_file((self.request.open_file)(&path))?.into_bytes(LARGEST_SIGNATURE),
            None => self.client.download(&signature.url, 0)?.into_bytes(LARGEST_SIGNATURE),
        };
        Ok((key, read().map_err(|error| error.within(format_args!("its signature {}", redacted(&signature.url))))?))
    }

    fn add_image(&self, tree: &mut Tree, reference: &str, public_key: Option<&str>) -> Result<()> {
        let key = public_key.map(PublicKey::parse).transpose()?;
        let mut image = Image::new(reference, self.client, self.request.pulls)?;
        let layers = image.layers(self.request.arch)?;
        key.map(|key| image.verify(&key)).transpose()?;
        let total = layers.iter().fold(0, |total: u64, layer| total.saturating_add(layer.size));
        within_limit(total, self.request.limits.download_bytes)?;
        let is_alone = self.request.sources.len() == 1 && layers.len() == 1;
        let mut progress = Progress { bytes: 0, total: Some(total) };
        let window = self.request.limits.window_bytes;
        for (index, layer) in layers.iter().enumerate() {
            let mut add = || {
                let pin = Pin { digest: &layer.digest, wants_sha256: false, progress };
                let first =
                    |input| decode::with_content(input, window, |it| begin_layer(tree, it, layer, index, is_alone));
                if self.blobs.download(|offset| image.open(&layer.digest, offset), &pin, first)?.made.is_break() {
                    return Ok(());
                }
                self.blobs.read_again(&layer.digest, |input| {
                    decode::with_content(input, window, |it| unpack::extract(tree, &mut it.reader, Origin::Layer))
                })
            };
            add().map_err(|error| error.within(format_args!("layer {}", index + 1)))?;
            progress.bytes += layer.size;
        }
        Ok(())
    }
}

/// Breaks when the layer is done. Otherwise its whiteouts are, and its files take a second pass.
fn begin_layer(
    tree: &mut Tree,
    content: &mut Content,
    layer: &Layer,
    index: usize,
    is_alone: bool,
) -> Result<ControlFlow<()>> {
    match (content.kind, &layer.title) {
        (Kind::Tar, _) | (Kind::Blank, None) if index == 0 || tree.is_only_counting() => {
            unpack::extract(tree, &mut content.reader, Origin::Layer).map(ControlFlow::Break)
        }
        (Kind::Tar, _) | (Kind::Blank, None) => {
            unpack::apply_whiteouts(tree, &mut content.reader).map(ControlFlow::Continue)
        }
        (_, Some(title)) => loose::add(tree, content, Naming::Title(title), is_alone).map(ControlFlow::Break),
        (_, None) => Err(Error::invalid("it is not a tar; use a container image that is not encrypted")),
    }
}
