//! Works out edits to the configuration of container runtimes and shims.
//!
//! Nothing here writes, and nothing reads but through [`Files`]: [`detect`] finds the kubelet's runtime, [`plan`]
//! says what to change in its files, and [`render_shim_config`] makes the files that a shim reads. Errors and diffs
//! can hold the host's file names, so make them printable before they are shown.
//!
//! Imports go one way: `types`, `toml`, `edit`, then `runtimes` and `shim`, then `detect`, `plan` and `planner`.

mod detect;
mod edit;
mod plan;
mod planner;
mod runtimes;
mod shim;
mod toml;
mod types;

pub use detect::{Kubelet, Overrides, detect, kubelet_settings, registry_settings};
pub use edit::glob::matches as glob_matches;
pub use edit::masked_diff;
pub use plan::plan;
pub use planner::{Planner, Planning};
pub use runtimes::unit_drop_in;
pub use shim::{SHIM_CONFIG_FILE, ShimConfig, ShimFile, render_nydus_config, render_shim_config};
pub use types::{
    DirEntry, Edit, Error, Files, Flavor, Handler, OthersConfig, Place, Plan, Process, Runtime, SNAPSHOTTER_PREFIX,
    ShimKind, Snapshotter, SnapshotterKind, Wanted, is_relevant, snapshotter_socket,
};
