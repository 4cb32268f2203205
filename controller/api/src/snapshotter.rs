//! The snapshotters that an extension sets up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::frozen::parse_config;
use crate::{FrozenExtension, Handler};

/// A containerd snapshotter, set up on the nodes that have a handler which names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Snapshotter {
    /// What a handler's `snapshotter` calls it. Nydus keeps its data in `/var/lib/NAME`.
    pub name: String,
    /// `Nydus` is for guest pull, and runs as a systemd unit. The others are built into containerd.
    #[serde(rename = "type")]
    pub type_: SnapshotterType,
    /// For `Nydus`: a path inside the payload, or an absolute one. By default `containerd-nydus-grpc` is looked for in
    /// the payload, and then on the node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// For `Devmapper`: the block device that becomes the thin pool. It must be blank, or hold a pool of sandbar's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The size of each container's file system, in `Mi` or `Gi`. Defaults to `1Gi` for `Blockfile`, which copies that
    /// much for each layer and container, and to `10Gi` for `Devmapper`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    /// TOML to lay over its settings: Nydus's own file, or the plugin's table in containerd's config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
}

/// A kind of snapshotter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum SnapshotterType {
    Nydus,
    Erofs,
    Blockfile,
    Devmapper,
}

impl Snapshotter {
    pub fn new(name: &str, type_: SnapshotterType) -> Self {
        Self { name: name.to_owned(), type_, program: None, device: None, size: None, config: None }
    }

    /// What containerd calls it. Those that are built in have fixed names.
    pub fn plugin(&self) -> &str {
        match self.type_ {
            SnapshotterType::Nydus => &self.name,
            SnapshotterType::Erofs => "erofs",
            SnapshotterType::Blockfile => "blockfile",
            SnapshotterType::Devmapper => "devmapper",
        }
    }

    pub fn size_mib(&self) -> u64 {
        let default = if self.type_ == SnapshotterType::Devmapper { 10 << 10 } else { 1 << 10 };
        self.size.as_deref().and_then(mebibytes).unwrap_or(default)
    }

    /// The settings of containerd's that it may change for every pod on a node. Each node reports those that it did.
    pub fn node_wide_settings(&self) -> Vec<&'static str> {
        let own: &[&str] = match self.type_ {
            SnapshotterType::Nydus => &["disable_snapshot_annotations = false"],
            SnapshotterType::Erofs => &["use_local_image_pull = true", r#"default = ["erofs", "walking"]"#],
            SnapshotterType::Blockfile | SnapshotterType::Devmapper => &["use_local_image_pull = true"],
        };
        [own, &["discard_unpacked_layers = false"]].concat()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.size.as_deref().is_some_and(|size| mebibytes(size).is_none_or(|size| size < 16)) {
            return Err("`size` must be at least 16Mi; write it as 512Mi or 10Gi".to_owned());
        }
        let config = self.config.as_deref().map(parse_config).transpose()?.unwrap_or_default();
        let mut own =
            ["root", "address", "root_path", "pool_name", "base_image_size", "scratch_file", "fs_type"].iter();
        let is_ours = |key: &&&str| **key != "fs_type" || self.type_ == SnapshotterType::Blockfile;
        match own.find(|key| config.contains_key(key) && is_ours(key)) {
            Some(key) => Err(format!("sandbar sets {key} itself; take it out of `config`")),
            None => Ok(()),
        }
    }
}

fn mebibytes(size: &str) -> Option<u64> {
    let number = |unit| size.strip_suffix(unit)?.parse::<u32>().ok().map(u64::from);
    number("Mi").or_else(|| Some(number("Gi")? << 10))
}

impl FrozenExtension {
    /// `None` also for a snapshotter that the node has of its own.
    pub fn snapshotter_of(&self, handler: &Handler) -> Option<&Snapshotter> {
        self.snapshotters.iter().find(|it| Some(&it.name) == handler.snapshotter.as_ref())
    }
}
