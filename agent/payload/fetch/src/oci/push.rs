//! Copying images and files into a repository.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use serde_json::{Value, json};
use ureq::http::header;

use super::endpoint::{Endpoint, Pulls};
use super::image::{DEEPEST_INDEX, Image, MANIFEST_TYPES, TITLE};
use super::reference::Name;
use super::registry::{Get, Registry};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::net::{Answer, Body, Client, Download, Upload, within_limit};
use crate::{LARGEST_DOWNLOAD, content};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const BYTES: &str = "application/octet-stream";

pub struct Repository<'a> {
    registry: Registry<'a>,
    /// Holds one blob at a time, so that none is sent before its digest is checked.
    scratch: PathBuf,
}

/// What [`Repository::fetch`] has checked, until it is called again.
pub struct Fetched {
    pub sha256: Digest,
    size: u64,
}

impl<'a> Repository<'a> {
    pub fn new(
        name: &Name,
        at: Endpoint,
        client: &'a Client<'a>,
        pulls: &'a dyn Pulls,
        scratch: &Path,
    ) -> Result<Self> {
        Ok(Self { registry: Registry::new(name, at, client, pulls)?, scratch: scratch.join("blob") })
    }

    pub fn fetch(&mut self, mut download: Download, digest: &Digest) -> Result<Fetched> {
        let unwritable = |error: io::Error| Error::download(format!("cannot write a temporary file: {error}"));
        let mut file = File::create(&self.scratch).map_err(unwritable)?;
        let (mut pinned, mut sha256, mut head) = (digest.hasher(), Context::new(&SHA256), Vec::new());
        while let Some(chunk) = download.chunk()? {
            within_limit(download.offset(), LARGEST_DOWNLOAD)?;
            content::extend_head(&mut head, &chunk);
            pinned.update(&chunk);
            sha256.update(&chunk);
            file.write_all(&chunk).map_err(unwritable)?;
        }
        digest.verify(pinned, &head)?;
        Ok(Fetched { sha256: Digest::of(sha256), size: download.offset() })
    }

    /// Stores the file as ORAS does. The same file and title always give the same digest.
    pub fn put_file(&mut self, file: &Fetched, title: &str) -> Result<Digest> {
        for (digest, body) in
            [(file.sha256.clone(), Body::File(self.scratch.clone())), (sha256(b"{}"), Body::Bytes(b"{}".into()))]
        {
            if !self.has_blob(&digest)? {
                self.put_blob(&digest, body)?;
            }
        }
        // Spelt out, since the order of keys must not depend on a crate's features.
        let manifest =
            format!(
                r#"{{"schemaVersion":2,"mediaType":"{MANIFEST}","artifactType":"application/vnd.unknown.artifact.v1","#
            ) + &format!(
                r#""config":{{"mediaType":"application/vnd.oci.empty.v1+json","digest":"{}","size":2}},"#,
                sha256(b"{}")
            ) + &format!(r#""layers":[{{"mediaType":"{BYTES}","digest":"{}","size":{},"#, file.sha256, file.size)
                + &format!(r#""annotations":{{"{TITLE}":{}}}}}]}}"#, json!(title));
        let digest = sha256(manifest.as_bytes());
        self.put_manifest(&tag(&digest), MANIFEST, manifest.into_bytes())?;
        Ok(digest)
    }

    /// With every platform and cosign's signatures, under the digest that it has.
    pub fn copy_image(&mut self, image: &mut Image) -> Result<Digest> {
        let digest = image.digest.clone();
        self.copy_manifest(image, &digest, &tag(&digest), DEEPEST_INDEX)?;
        let signatures = format!("{}.sig", image.tag());
        match image.bytes(&format!("manifests/{signatures}"), MANIFEST_TYPES) {
            Err(error) if error.not_found => {}
            found => self.copy_document(image, found?, &signatures, DEEPEST_INDEX)?,
        }
        let bundles = match image.bundles() {
            Err(error) if error.not_found => Vec::new(),
            found => found?,
        };
        let mut listed = Vec::new();
        for it in bundles {
            self.copy_manifest(image, &Digest::parse(&it.digest)?, &it.digest, DEEPEST_INDEX)?;
            listed.push(
                json!({"mediaType": MANIFEST, "artifactType": it.artifact_type, "digest": it.digest, "size": it.size}),
            );
        }
        // For a registry without the referrers API.
        if !listed.is_empty() {
            let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": listed});
            self.put_manifest(&image.tag(), INDEX, index.to_string().into_bytes())?;
        }
        Ok(digest)
    }

    fn copy_manifest(&mut self, image: &mut Image, digest: &Digest, reference: &str, depth: usize) -> Result<()> {
        let bytes = image.verified("manifests", digest, MANIFEST_TYPES)?;
        self.copy_document(image, bytes, reference, depth)
    }

    fn copy_document(&mut self, image: &mut Image, bytes: Vec<u8>, reference: &str, depth: usize) -> Result<()> {
        let depth = depth.checked_sub(1).ok_or_else(|| Error::invalid("its indexes are nested too deeply"))?;
        let document: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let listed = |key| document[key].as_array().into_iter().flatten();
        for digest in listed("manifests").filter_map(|it| it["digest"].as_str()) {
            self.copy_manifest(image, &Digest::parse(digest)?, digest, depth)?;
        }
        for digest in listed("layers").chain([&document["config"]]).filter_map(|it| it["digest"].as_str()) {
            let digest = Digest::parse(digest)?;
            if !self.has_blob(&digest)? {
                self.fetch(image.open(&digest, 0)?, &digest)?;
                self.put_blob(&digest, Body::File(self.scratch.clone()))?;
            }
        }
        let usual = if document["manifests"].is_array() { INDEX } else { MANIFEST };
        self.put_manifest(reference, document["mediaType"].as_str().unwrap_or(usual), bytes)
    }

    fn has_blob(&mut self, digest: &Digest) -> Result<bool> {
        match self.send("HEAD", &format!("blobs/{digest}"), BYTES, Body::None) {
            Err(error) if error.not_found => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    fn put_blob(&mut self, digest: &Digest, body: Body) -> Result<()> {
        let begun = self.send("POST", "blobs/uploads/", BYTES, Body::Bytes(Vec::new()))?;
        let location = begun.headers(&header::LOCATION).next().unwrap_or_default();
        let separator = if location.contains('?') { '&' } else { '?' };
        self.send("PUT", &format!("{location}{separator}digest={digest}"), BYTES, body).map(drop)
    }

    fn put_manifest(&mut self, reference: &str, media_type: &str, bytes: Vec<u8>) -> Result<()> {
        self.send("PUT", &format!("manifests/{reference}"), media_type, Body::Bytes(bytes)).map(drop)
    }

    fn send(&mut self, method: &'static str, path: &str, media_type: &str, body: Body) -> Result<Answer> {
        let upload = Upload { method, media_type, body };
        let answer = self.registry.ask(Get { path, accept: "*/*", offset: 0, upload: Some(&upload) });
        // After a redirect to another host, nothing was sent.
        let is_done = |answer: &Answer| answer.status().is_success() && (answer.same_origin || method == "HEAD");
        let done = answer.and_then(|answer| if is_done(&answer) { Ok(answer) } else { Err(answer.failure()) });
        done.map_err(|error| error.within(format_args!("the registry {}", self.registry.host())))
    }
}

/// Registries delete what has no tag.
fn tag(digest: &Digest) -> String {
    format!("sandbar-{:.16}", digest.hex())
}

fn sha256(bytes: &[u8]) -> Digest {
    let mut hasher = Context::new(&SHA256);
    hasher.update(bytes);
    Digest::of(hasher)
}
