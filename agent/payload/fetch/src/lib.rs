//! Fetches files and images. The kubectl plugin uses this crate too, so it must build on every operating system.

pub mod content;
mod digest;
mod error;
mod net;
pub mod oci;
mod signature;
mod unpinned;

pub use digest::Digest;
pub use error::{Error, ErrorKind, Result, quoted, size};
pub use net::{
    Client, Download, EnterNetwork, Network, Pace, Proxy, Tls, file_path, is_loopback, last_segment, redacted,
    within_limit,
};
pub use signature::PublicKey;
pub use unpinned::{digest_of, fetch_text};

/// The size of each read and write.
pub const CHUNK: usize = 128 << 10;
/// The most that one extension may download.
pub const LARGEST_DOWNLOAD: u64 = 4 << 30;
