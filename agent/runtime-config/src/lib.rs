//! Works out edits to the configuration of container runtimes and shims.
//!
//! Nothing here writes, and nothing reads but through [`Files`]: [`detect`] finds the kubelet's runtime, [`plan`]
//! says what to change in its files, and [`render_shim_config`] makes the files that a shim reads.

mod detect;
mod diff;
mod draft;
mod edit;
mod files;
mod glob;
mod kubelet;
mod plan;
mod process;
mod refusal;
mod release;
mod runtime;
mod runtimes;
mod shim;
mod toml;

pub use detect::{Overrides, detect};
pub use diff::masked_diff;
pub use files::{DirEntry, Files};
pub use plan::{Edit, Handler, Plan, Wanted, plan};
pub use process::{Process, is_relevant};
pub use refusal::Refusal;
pub use runtime::{Flavor, Runtime};
pub use shim::{SHIM_CONFIG_FILE, ShimConfig, ShimFile, ShimKind, render_shim_config};
