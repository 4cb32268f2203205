//! Files that stay in sandbar's own directory, so the OS never changes.

use std::path::PathBuf;

use sandbar_api::Install;

use super::{Method, Part, Payload};

pub struct Archive;

impl Method for Archive {
    fn is_for(&self, install: &Install) -> bool {
        install.archive.is_some()
    }

    fn files_root(&self, part: &Part) -> PathBuf {
        part.payload.as_ref().map(Payload::files).unwrap_or_default()
    }
}
