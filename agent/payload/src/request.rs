//! What a caller asks for.

use std::fs::File;
use std::io;
use std::path::Path;

use sandbar_fetch::oci::Pulls;
use sandbar_fetch::{LARGEST_DOWNLOAD, Network, Pace};

use crate::reserve::Reserve;

/// Where files come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// An `https`, `http` or `file` URL. With `file`, the content is one executable, stored under that path.
    Url { url: String, digest: String, file: Option<String>, signature: Option<BlobSignature> },
    /// `repository@sha256:…`, perhaps with a tag, which is ignored. The key is cosign's, in PEM.
    Image { reference: String, public_key: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlobSignature {
    pub public_key: String,
    pub url: String,
}

/// What the sources are made into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Tars, image layers and loose executables, layered in order. No link leads out of the tree.
    Tree,
    /// A tree whose absolute links are kept, or a single disk image, stored as `image.raw`.
    Sysext,
    /// The `*.rpm` files alone, in one directory.
    Rpms,
}

/// What becomes of a file in a tar or a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Keep,
    Skip,
    /// It is itself a tar, in zstd, whose entries go to the top of the tree.
    Unpack,
}

/// What one call may use, over all its sources.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub download_bytes: u64,
    pub unpacked_bytes: u64,
    pub entries: u64,
    /// The largest zstd window or xz dictionary. It is held in memory, so it sets the peak.
    pub window_bytes: u64,
    pub reserve: Reserve,
    pub pace: Pace,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            download_bytes: LARGEST_DOWNLOAD,
            unpacked_bytes: 16 << 30,
            entries: 500_000,
            window_bytes: 32 << 20,
            reserve: Reserve::KUBELET_DEFAULT,
            pace: Pace::default(),
        }
    }
}

impl Limits {
    /// For a process that may use this much memory. The window gets what 64 MiB leave, up to that of `zstd --long`.
    pub fn within_memory(bytes: u64) -> Self {
        Self { window_bytes: 1 << bytes.saturating_sub(64 << 20).clamp(32 << 20, 128 << 20).ilog2(), ..Self::default() }
    }
}

/// How much of one source has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub bytes: u64,
    pub total: Option<u64>,
}

/// One job for [`stage`](crate::stage).
pub struct Request<'a> {
    pub sources: &'a [Source],
    pub shape: Shape,
    /// By a file's path in the tree. Directories and symbolic links are always kept.
    pub choose: &'a (dyn Fn(&Path) -> Choice + Sync),
    /// As Kubernetes names it, such as `amd64`.
    pub arch: &'a str,
    pub limits: Limits,
    pub network: &'a Network,
    pub pulls: &'a dyn Pulls,
    /// A directory for this payload alone, on the same filesystem, which is made and removed as needed. It holds what
    /// a failed try leaves for the next.
    pub downloads: &'a Path,
    /// Opens a `file://` path on the host.
    pub open_file: &'a dyn Fn(&Path) -> io::Result<File>,
    /// Asked between reads, from several threads, so it must be cheap.
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
    /// Told after each read.
    pub progress: &'a dyn Fn(Progress),
}

/// The part of a request that the unpacking thread needs.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub shape: Shape,
    pub choose: &'a (dyn Fn(&Path) -> Choice + Sync),
    pub limits: Limits,
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}
