//! The empty file system that the blockfile snapshotter copies for each image.

use std::path::PathBuf;

use sandbar_api::{Reason, Snapshotter};

use crate::host::{Host, QUERY_TIMEOUT};
use crate::model::{Layout, Result};

pub fn scratch(layout: &Layout, snapshotter: &Snapshotter) -> PathBuf {
    super::dir(layout, snapshotter).join("scratch.ext4")
}

pub fn make_scratch(host: Host, snapshotter: &Snapshotter) -> Result<()> {
    let file = scratch(host.layout, snapshotter);
    let (partial, size) = (file.with_extension("partial"), format!("{}M", snapshotter.size_mib()));
    host.root.write(&partial, [].as_slice(), 0o600)?;
    // mkfs syncs what it writes.
    host.run(Reason::SnapshotterFailed, &["mkfs.ext4", "-q", "-F", &partial.to_string_lossy(), &size], QUERY_TIMEOUT)?;
    host.root.rename(&partial, &file)
}
