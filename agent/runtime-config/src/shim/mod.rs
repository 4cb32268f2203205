//! The files that a handler's shim reads.

mod gvisor;
mod kata;

use std::path::{Path, PathBuf};

use crate::refusal::Refusal;
use crate::toml::{self, Table};

/// The file that the container runtime names to the shim.
pub const SHIM_CONFIG_FILE: &str = "config.toml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShimKind {
    Kata,
    GVisor,
    Custom,
}

#[derive(Clone, Copy, Debug)]
pub struct ShimConfig<'a> {
    pub kind: ShimKind,
    /// The shipped configuration.
    pub base: Option<&'a str>,
    /// The user's TOML.
    pub overlay: Option<&'a str>,
    /// The handler's directory, by its absolute, versioned path.
    pub dir: &'a Path,
    /// The shim's real path.
    pub shim: &'a Path,
    /// Where the payload has what Kata's releases put in `/opt/kata`.
    pub kata_prefix: Option<&'a Path>,
    pub systemd_cgroup: bool,
    pub crio: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShimFile {
    /// Relative to the handler's directory. It can have a directory of its own.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub executable: bool,
}

pub fn render_shim_config(config: &ShimConfig) -> Result<Vec<ShimFile>, Refusal> {
    match (config.kind, config.base, config.overlay) {
        (ShimKind::Kata, ..) => kata::render(config),
        (ShimKind::GVisor, ..) => gvisor::render(config),
        (ShimKind::Custom, None, None) => Ok(Vec::new()),
        // An unknown shim's own file need not be TOML.
        (ShimKind::Custom, Some(base), None) => Ok(vec![ShimFile::plain(SHIM_CONFIG_FILE, base.into())]),
        (ShimKind::Custom, _, Some(_)) => Ok(vec![ShimFile::toml(SHIM_CONFIG_FILE, &config.merged()?)]),
    }
}

impl ShimConfig<'_> {
    fn base_table(&self) -> Result<Option<Table>, Refusal> {
        self.base.map(|text| parse(text, "baseConfig", "name another file")).transpose()
    }

    fn overlay_table(&self) -> Result<Option<Table>, Refusal> {
        self.overlay.map(|text| parse(text, "config", "correct it in the extension")).transpose()
    }

    fn merged(&self) -> Result<Table, Refusal> {
        let mut merged = self.base_table()?.unwrap_or_default();
        merged.merge(self.overlay_table()?.unwrap_or_default());
        Ok(merged)
    }
}

impl ShimFile {
    fn plain(path: &str, text: String) -> Self {
        Self { path: path.into(), content: text.into(), executable: false }
    }

    fn toml(path: &str, table: &Table) -> Self {
        let notice = "# Written by sandbar. To change it, edit the handler in its SandboxExtension.";
        Self::plain(path, format!("{notice}\n{}", table.sections(&[])))
    }
}

fn parse(text: &str, field: &str, remedy: &str) -> Result<Table, Refusal> {
    toml::parse(&text.replace("\r\n", "\n")).map_err(|error| {
        let line = error.line.map(|line| format!(", line {line}")).unwrap_or_default();
        Refusal::invalid(format_args!("the handler's {field}{line}: {}; {remedy}", error.cause))
    })
}
