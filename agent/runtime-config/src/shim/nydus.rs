//! The configuration of Nydus's snapshotter, which pulls nothing and tells Kata which image its guest must pull.

use std::path::Path;

use super::config::{ShimFile, parse};
use crate::toml::{Node, Table};
use crate::types::{Result, snapshotter_socket};

/// `mount_helper` is `nydus-overlayfs`, where that is not on containerd's `PATH`.
pub fn render_nydus_config(name: &str, root: &Path, mount_helper: Option<&Path>, own: Option<&str>) -> Result<Vec<u8>> {
    let mut table = Table::default();
    table.set(&["version"], Node::Integer(1));
    table.set(&["root"], root);
    table.set(&["address"], &*snapshotter_socket(name));
    table.set(&["daemon", "fs_driver"], "proxy");
    table.set(&["snapshot", "enable_kata_volume"], true);
    if let Some(helper) = mount_helper {
        table.set(&["snapshot", "nydus_overlayfs_path"], helper);
    }
    table.merge(own.map(|text| parse(text, "snapshotter's config", "correct it")).transpose()?.unwrap_or_default());
    Ok(ShimFile::toml("", &table).content)
}
