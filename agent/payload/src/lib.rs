//! Downloads, checks and unpacks a runtime's files.
//!
//! No byte reaches a decoder or the tar parser before its digest has been checked, and nothing is written outside the
//! directory that [`stage`] is given.

mod blob;
mod decode;
mod digest;
mod disk;
mod error;
mod manifest;
mod net;
mod oci;
mod paths;
mod stage;
mod tree;
mod unpack;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use blob::{digest_of, fetch_text};
pub use error::{Error, ErrorKind};
pub use manifest::{Integrity, check};
pub use net::Proxy;
pub use stage::{is_named_for, stage};

/// Where files come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// An `https`, `http` or `file` URL. With `file`, the content is one executable, stored under that path.
    Url { url: String, digest: String, file: Option<String> },
    /// `repository@sha256:…`, perhaps with a tag, which is ignored.
    Image { reference: String },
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

/// What one call may use, over all its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub download_bytes: u64,
    pub unpacked_bytes: u64,
    pub entries: u64,
    /// The largest zstd window or xz dictionary. It is held in memory, so it sets the peak.
    pub window_bytes: u64,
    /// Disk space to leave free. `None` is a tenth of the filesystem, and at most 2 GiB.
    pub reserve_bytes: Option<u64>,
    /// How long a server may stay silent. A slow but steady download has no limit.
    pub stall: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            download_bytes: 4 << 30,
            unpacked_bytes: 16 << 30,
            entries: 500_000,
            window_bytes: 32 << 20,
            reserve_bytes: None,
            stall: Duration::from_secs(30),
        }
    }
}

/// How to reach servers. The files are read at each use, so a rotated Secret needs no restart.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// PEM files, added to the built-in roots. Missing ones are skipped.
    pub ca_bundles: Vec<PathBuf>,
    /// `.dockerconfigjson` files, or directories that are searched for them.
    pub pull_secrets: Vec<PathBuf>,
    pub proxy: Proxy,
}

/// One job for [`stage`].
pub struct Request<'a> {
    pub sources: &'a [Source],
    pub shape: Shape,
    /// As Kubernetes names it, such as `amd64`.
    pub arch: &'a str,
    pub limits: Limits,
    pub network: &'a Network,
    /// Opens a `file://` path on the host.
    pub open_file: &'a dyn Fn(&Path) -> io::Result<File>,
    /// Asked between reads, so it must be cheap.
    pub cancelled: &'a dyn Fn() -> bool,
}

/// The size of each read and write.
const CHUNK: usize = 128 << 10;
