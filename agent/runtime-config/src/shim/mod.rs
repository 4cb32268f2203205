//! The files that a handler's shim reads.

mod config;
mod gvisor;
mod kata;

pub use config::{SHIM_CONFIG_FILE, ShimConfig, ShimFile};

use crate::types::{Result, ShimKind};

pub fn render_shim_config(config: &ShimConfig) -> Result<Vec<ShimFile>> {
    match (config.kind, config.base, config.overlay) {
        (ShimKind::Kata, ..) => kata::render(config),
        (ShimKind::GVisor, ..) => gvisor::render(config),
        (ShimKind::Custom, None, None) => Ok(Vec::new()),
        // An unknown shim's own file need not be TOML.
        (ShimKind::Custom, Some(base), None) => Ok(vec![ShimFile::plain(SHIM_CONFIG_FILE, base.into())]),
        (ShimKind::Custom, _, Some(_)) => Ok(vec![ShimFile::toml(SHIM_CONFIG_FILE, &config.merged()?)]),
    }
}
