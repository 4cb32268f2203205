//! Stages an extension's downloads, and tells whether they are still whole.

use std::path::Path;

use sandbar_api::{Handler, Reason, Source};
pub use sandbar_payload::Progress;
use sandbar_payload::{BlobSignature, Choice, ErrorKind, Integrity, Network, Proxy, Request};

use super::kata_release::{self, Unpacked};
use super::node_settings::NodeSettings;
use super::{labels, method};
use crate::host::Host;
use crate::model::{Error, KataParts, ObservedRuntime, Payload, Result, Settings};

/// A pass compares this many entries, which is all of gVisor's and Kata's releases.
const ENTRIES_PER_PASS: usize = 1024;

pub fn check(host: Host, dir: &Path) -> Integrity {
    compare(host, dir, ENTRIES_PER_PASS)
}

/// What is wrong with any of its entries.
pub fn audit(host: Host, dir: &Path) -> Option<String> {
    if let Integrity::Damaged(damage) = compare(host, dir, usize::MAX) { Some(damage) } else { None }
}

fn compare(host: Host, dir: &Path, most_entries: usize) -> Integrity {
    if !host.root.exists(dir) {
        return Integrity::Damaged("it is missing".to_owned());
    }
    let checked = host.root.locate(dir).and_then(|dir| sandbar_payload::check(&dir, most_entries));
    checked.unwrap_or_else(|error| Integrity::Damaged(error.to_string()))
}

/// The bytes that were left out of a staged payload, or else why that will not do.
pub fn skipped_bytes(host: Host, payload: &Payload) -> Result<u64, String> {
    let Some(Unpacked { parts, skipped_bytes }) = Unpacked::read(host.root, payload) else { return Ok(0) };
    let wanted = payload.parts.clone().unwrap_or_else(KataParts::all);
    wanted.first_not_in(&parts).map_or(Ok(skipped_bytes), |part| Err(format!("it lacks Kata's {part} files")))
}

/// A single program is named after its URL, which is no part of the payload's name.
pub fn is_named_right(host: Host, payload: &Payload) -> bool {
    host.root.locate(&payload.dir).ok().is_none_or(|dir| sandbar_payload::is_named_for(&dir, &sources(payload)))
}

/// Downloads and unpacks beside the final directory, which appears whole or not at all.
pub fn stage(
    host: Host,
    (payload, handlers): (&Payload, &[Handler]),
    settings: &Settings,
    runtime: &ObservedRuntime,
    cancelled: &(dyn Fn() -> bool + Sync),
    progress: &dyn Fn(Progress),
) -> Result<()> {
    let (root, partial, method) = (host.root, payload.partial_dir(), method(payload.method));
    let unpack = |parts: Option<&KataParts>| {
        root.remove(&partial)?;
        root.make_dirs(&partial)?;
        let locate = |dir: &Path| root.locate(dir).map_err(|error| Error::io("resolve", dir, &error));
        let node = NodeSettings::read(host, runtime, cancelled);
        let request = Request {
            sources: &sources(payload),
            shape: method.shape(),
            choose: &|path| parts.map_or(Choice::Keep, |parts| kata_release::choose(parts, path)),
            arch: &host.facts.architecture,
            limits: node.limits(),
            network: &network(settings),
            pulls: &node.pulls(),
            downloads: &locate(&payload.downloads_dir())?,
            open_file: &|path| root.open(path),
            cancelled,
            progress,
        };
        let skipped_bytes = sandbar_payload::stage(&request, &locate(&partial)?).map_err(explain)?;
        parts.map_or(Ok(()), |parts| Unpacked { parts: parts.clone(), skipped_bytes }.write(root, &partial))
    };
    let stage = || {
        // Other versions, and their sandboxes, may use what it has now.
        let present = Unpacked::read(root, payload).map(|it| it.parts);
        let present =
            present.unwrap_or_else(|| if root.exists(&payload.dir) { KataParts::all() } else { <_>::default() });
        let parts = payload.parts.as_ref().map(|parts| parts.and(&present));
        unpack(parts.as_ref())?;
        let is_in_part = parts.as_ref().is_some_and(|parts| *parts != KataParts::all());
        if let Some(file) =
            is_in_part.then(|| kata_release::first_missing(root, &partial.join("files"), handlers)).flatten()
        {
            tracing::warn!(file = %file.display(), "a config names a file that was left out, so all is unpacked");
            unpack(Some(&KataParts::all()))?;
        }
        method.check_staged(host, &partial)?;
        if !root.is_dir(&payload.dir) {
            return root.remove(&payload.dir).and_then(|()| root.rename(&partial, &payload.dir));
        }
        parts.map_or(Ok(()), |_| labels::apply_to(host, &partial.join("files")))?;
        root.exchange(&partial, &payload.dir).and_then(|()| root.remove(&partial))
    };
    // What cannot be removed is found by the next clean-up.
    stage()
        .inspect_err(|_| drop(root.remove(&partial)))
        .map_err(|it| it.within(format_args!("extension {}", payload.extension)))
}

fn explain(error: sandbar_payload::Error) -> Error {
    let reason = match error.kind {
        ErrorKind::Download | ErrorKind::Cancelled => Reason::DownloadFailed,
        ErrorKind::DigestMismatch => Reason::DigestMismatch,
        ErrorKind::Signature => Reason::SignatureInvalid,
        ErrorKind::ArchiveInvalid => Reason::ArchiveInvalid,
        ErrorKind::ArchiveTooLarge => Reason::ArchiveTooLarge,
        ErrorKind::DiskFull => Reason::DiskFull,
        ErrorKind::HostWrite => Reason::HostWriteFailed,
    };
    Error { retry_after: error.retry_after, ..Error::new(reason, error.message) }
}

fn sources(payload: &Payload) -> Vec<sandbar_payload::Source> {
    let location = |source: &Source| match &source.image {
        Some(image) => sandbar_payload::Source::Image {
            reference: image.clone(),
            public_key: source.signature.as_ref().map(|it| it.public_key.clone()),
        },
        None => sandbar_payload::Source::Url {
            url: source.url.clone().unwrap_or_default(),
            digest: source.content_digest(),
            file: source.file.clone(),
            signature: source
                .signature
                .clone()
                .map(|it| BlobSignature { public_key: it.public_key, url: it.url.unwrap_or_default() }),
        },
    };
    payload.sources.iter().map(location).collect()
}

fn network(settings: &Settings) -> Network {
    let standard = Proxy::from_env();
    let proxy = Proxy {
        http: settings.http_proxy.clone().or(standard.http),
        https: settings.https_proxy.clone().or(standard.https),
        no_proxy: settings.no_proxy.clone().or(standard.no_proxy),
    };
    Network { ca_bundles: settings.ca_bundle.clone(), pull_secrets: settings.pull_secrets.clone(), proxy }
}
