//! A snapshotter that is set up with its handlers.

use std::path::{Path, PathBuf};

use super::release::Release;
use super::runtime::Runtime;

/// Begins the name of a snapshotter's unit, and of its directory under `/run`. Hosts keep it.
pub const SNAPSHOTTER_PREFIX: &str = "sandbar-snapshotter-";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snapshotter {
    pub kind: SnapshotterKind,
    /// The user's TOML for the plugin's table.
    pub config: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SnapshotterKind {
    /// A process of its own, at [`snapshotter_socket`].
    Nydus {
        root: PathBuf,
    },
    Erofs,
    Blockfile {
        scratch_file: PathBuf,
    },
    Devmapper {
        pool: String,
        size_mib: u64,
    },
}

pub fn snapshotter_socket(name: &str) -> PathBuf {
    Path::new("/run").join(format!("{SNAPSHOTTER_PREFIX}{name}/grpc.sock"))
}

impl SnapshotterKind {
    /// Why this version of the runtime cannot have it.
    pub fn objection(&self, runtime: &Runtime, version: &str) -> Option<String> {
        let (name, least) = match self {
            // CRI-O hands the pull to the guest by itself.
            Self::Nydus { .. } if runtime.is_crio() => return None,
            _ if runtime.is_crio() => return Some("CRI-O has no snapshotters".to_owned()),
            Self::Nydus { .. } => ("nydus", Release(1, 7, 0)),
            Self::Erofs => ("erofs", Release(2, 1, 0)),
            // Before 1.7 a handler has no snapshotter of its own.
            Self::Blockfile { .. } => ("blockfile", Release(1, 7, 1)),
            Self::Devmapper { .. } => ("devmapper", Release(1, 7, 0)),
        };
        (Release::parse(version)? < least)
            .then(|| format!("{name} needs containerd {least} or later, and the node has {version}"))
    }
}
