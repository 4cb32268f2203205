//! What the caller and this crate tell each other.

mod error;
mod files;
mod plan;
mod process;
mod release;
mod runtime;
mod snapshotter;
mod wanted;

pub(crate) use error::Result;
pub use error::{Error, Place};
pub use files::{DirEntry, Files};
pub(crate) use files::{clean, file_name, parent, socket_path};
pub use plan::{Edit, OthersConfig, Plan};
pub(crate) use process::flag;
pub use process::{Process, is_relevant};
pub(crate) use release::Release;
pub use runtime::{Flavor, Runtime};
pub use snapshotter::{SNAPSHOTTER_PREFIX, Snapshotter, SnapshotterKind, snapshotter_socket};
pub use wanted::{Handler, ShimKind, Wanted};
