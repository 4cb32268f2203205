//! Unpacks a Kata release in part, and knows which parts a payload has.

use std::path::{Path, PathBuf};

use sandbar_api::kata::PREFIX;
use sandbar_api::{Handler, Runtime};
use sandbar_payload::Choice;
use serde::{Deserialize, Serialize};

use super::handlers::{find, kata};
use crate::host::Root;
use crate::model::kata_parts::TARBALLS;
use crate::model::{KataParts, Payload, Result};

/// Lies beside a payload's manifest. A payload without one is whole.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unpacked {
    pub parts: KataParts,
    pub skipped_bytes: u64,
}

impl Unpacked {
    fn file(dir: &Path) -> PathBuf {
        dir.join("parts.json")
    }

    pub fn read(root: &Root, payload: &Payload) -> Option<Self> {
        let nothing = || Self { parts: KataParts::default(), skipped_bytes: 0 };
        match root.read(&Self::file(&payload.dir)) {
            // An older agent left a kata-deploy image's tarballs as they were.
            Ok(None) => (payload.parts.is_some()
                && root.exists(&payload.files().join(TARBALLS))
                && kata::release_dir(root, &payload.files()).is_none())
            .then(nothing),
            read => Some(read.ok().flatten().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_else(nothing)),
        }
    }

    pub fn write(&self, root: &Root, dir: &Path) -> Result<()> {
        root.write(&Self::file(dir), serde_json::json!(self).to_string().as_bytes(), 0o644)
    }
}

pub fn choose(parts: &KataParts, path: &Path) -> Choice {
    match parts.include(path) {
        false => Choice::Skip,
        true if path.parent() == Some(Path::new(TARBALLS)) => Choice::Unpack,
        true => Choice::Keep,
    }
}

/// A file of the release that a handler's shipped config names, and that is not among `files`.
pub fn first_missing(root: &Root, files: &Path, handlers: &[Handler]) -> Option<PathBuf> {
    handlers.iter().find_map(|handler| {
        let found = find::files(root, files, Runtime::Kata, handler).ok()?;
        let (config, prefix) = (root.read_text(&found.base_config?).ok()??, found.kata_prefix?);
        let values =
            config.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|it| it.split_once('='));
        let named = values.filter_map(|(_, value)| value.trim_start().strip_prefix('"')?.split('"').next());
        let named = named.filter_map(|path| Some(prefix.join(Path::new(path).strip_prefix(PREFIX).ok()?)));
        named.into_iter().find(|path| root.metadata(path).is_none())
    })
}
