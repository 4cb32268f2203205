//! The configuration of gVisor's shim.

use super::config::{SHIM_CONFIG_FILE, ShimConfig, ShimFile};
use crate::toml::{Node, Table};
use crate::types::{Error, Result};

/// Each key of this table becomes a flag of runsc.
const FLAGS: &str = "runsc_config";

pub(super) fn render(config: &ShimConfig) -> Result<Vec<ShimFile>> {
    let mut table = Table::default();
    // The shim would look on the runtime's PATH, and might find another version there.
    table.set(&["binary_name"], &*config.shim.with_file_name("runsc"));
    table.set(&[FLAGS, "systemd-cgroup"], config.systemd_cgroup);
    if config.crio {
        // CRI-O could never remove a container otherwise, and its shim would stay. By default runsc keeps a file in the
        // container's root, which is unmounted by then. `grouping` stays off for the same end: a shim that still has
        // other containers answers with nothing, which CRI-O takes for a failure.
        table.set(&[FLAGS, "overlay2"], "none");
    }
    table.merge(config.merged()?);

    let invalid = |cause: &str| Error::InvalidConfig(format!("the handler's config: {cause}"));
    let flags =
        table.table_mut(&[FLAGS]).ok_or_else(|| invalid("runsc_config must be a table; write [runsc_config]"))?;
    for (name, value) in &mut flags.0 {
        match value {
            Node::Text(_) => {}
            Node::Table(_) | Node::Array(_) => {
                return Err(invalid(&format!("runsc_config.{name} is a flag of runsc; give it a single value")));
            }
            // The shim takes only strings, and fails every pod over `debug = true`.
            _ => *value = Node::Text(value.to_string()),
        }
    }
    Ok(vec![ShimFile::toml(SHIM_CONFIG_FILE, &table)])
}
