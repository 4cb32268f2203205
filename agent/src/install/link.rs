//! The link `current`, through which the container runtime knows all our paths.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::model::{Difference, Resolved, Result};

/// It is relative, so that it also resolves from inside the agent's pod.
fn wanted(host: Host, resolved: &Resolved) -> Option<PathBuf> {
    let version = host.layout.version(resolved.version());
    version.strip_prefix(&host.layout.dir).ok().filter(|_| resolved.is_enabled()).map(Path::to_owned)
}

/// Whether `current` is a link that we made.
pub fn is_ours(host: Host) -> bool {
    host.root.link_target(&host.layout.current()).is_some_and(|target| host.layout.version_at(&target).is_some())
}

pub fn difference(host: Host, resolved: &Resolved) -> Option<Difference> {
    let link = host.layout.current();
    let differs = wanted(host, resolved).map_or_else(|| is_ours(host), |to| host.root.link_target(&link) != Some(to));
    differs.then_some(Difference::Link(link))
}

pub fn write(host: Host, resolved: &Resolved) -> Result<()> {
    let (root, link) = (host.root, host.layout.current());
    if root.is_dir(&link) {
        root.remove(&link)?;
    }
    wanted(host, resolved).map_or_else(|| root.remove(&link), |to| root.link(&link, &to))
}
