//! The files that a handler's shim and its snapshotter read.

mod config;
mod gvisor;
mod kata;
mod nydus;

pub use config::{SHIM_CONFIG_FILE, ShimConfig, ShimFile};
pub use nydus::render_nydus_config;

use crate::types::{Result, ShimKind};

pub fn render_shim_config(config: &ShimConfig) -> Result<Vec<ShimFile>> {
    match (config.kind, config.base, config.overlay) {
        (ShimKind::Kata, ..) => kata::render(config),
        (ShimKind::GVisor, ..) => gvisor::render(config),
        (ShimKind::Custom, None, None) | (ShimKind::Oci, ..) => Ok(Vec::new()),
        // An unknown shim's own file need not be TOML.
        (ShimKind::Custom, Some(base), None) => Ok(vec![ShimFile::plain(SHIM_CONFIG_FILE, base.into())]),
        (ShimKind::Custom, _, Some(_)) => Ok(vec![ShimFile::toml(SHIM_CONFIG_FILE, &config.merged()?)]),
    }
}
