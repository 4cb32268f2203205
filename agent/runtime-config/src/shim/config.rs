//! What a shim's files are made from, and into.

use std::path::{Path, PathBuf};

use crate::toml::{self, Table};
use crate::types::{Error, Result, ShimKind};

/// The file that the container runtime names to the shim.
pub const SHIM_CONFIG_FILE: &str = "config.toml";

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
    pub guest_pull: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShimFile {
    /// Relative to the handler's directory. It can have a directory of its own.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub executable: bool,
}

impl ShimConfig<'_> {
    pub(super) fn base_table(&self) -> Result<Option<Table>> {
        self.base.map(|text| parse(text, "baseConfig", "name another file")).transpose()
    }

    pub(super) fn overlay_table(&self) -> Result<Option<Table>> {
        self.overlay.map(|text| parse(text, "config", "correct it in the extension")).transpose()
    }

    pub(super) fn merged(&self) -> Result<Table> {
        let mut merged = self.base_table()?.unwrap_or_default();
        merged.merge(self.overlay_table()?.unwrap_or_default());
        Ok(merged)
    }
}

impl ShimFile {
    pub(super) fn plain(path: &str, text: String) -> Self {
        Self { path: path.into(), content: text.into(), executable: false }
    }

    pub(super) fn toml(path: &str, table: &Table) -> Self {
        let notice = "# Written by sandbar. To change it, edit the handler in its SandboxExtension.";
        Self::plain(path, format!("{notice}\n{}", table.sections(&[])))
    }
}

pub(super) fn parse(text: &str, field: &str, remedy: &str) -> Result<Table> {
    toml::parse(&text.replace("\r\n", "\n")).map_err(|error| {
        let line = error.line.map(|line| format!(", line {line}")).unwrap_or_default();
        Error::InvalidConfig(format!("the handler's {field}{line}: {}; {remedy}", error.cause))
    })
}
