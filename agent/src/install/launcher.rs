//! What stands between the container runtime and the shims: the launcher, and the link to the version that it serves.
//!
//! Every registered path leads to the launcher, or through the shim's working directory to the version that the
//! launcher has linked there. So the registration is the same for every version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbar_api::Target;
use sandbar_runtime_config::SHIM_CONFIG_FILE;

use super::{pins, program, tree};
use crate::host::{Host, Root};
use crate::model::layout::RESERVE_FILE;
use crate::model::{Difference, Entry, Error, Layout, Resolved, Result, Sandbox, Tree};

/// The version that new sandboxes get.
pub fn active_version(host: Host) -> Option<String> {
    direct_version(host).or_else(|| linked_version(host, &host.layout.active()))
}

/// Before there was a launcher, `current` led straight to a version.
fn direct_version(host: Host) -> Option<String> {
    linked_version(host, &host.layout.current())
}

fn linked_version(host: Host, link: &Path) -> Option<String> {
    host.layout.version_at(&host.root.link_target(link)?).map(str::to_owned)
}

fn is_launching(host: Host) -> bool {
    host.root.link_target(&host.layout.current()) == Some(relative(host, &host.layout.launch()))
}

/// Whether anything here is a link that we made.
pub fn is_installed(host: Host) -> bool {
    is_launching(host) || active_version(host).is_some()
}

/// What a version was made from. It outlives the state file, and the state's memory of the version.
pub fn target_of(root: &Root, version_dir: &Path) -> Option<Target> {
    serde_json::from_slice(&root.read(&Layout::record(version_dir)).ok()??).ok()
}

/// `successor` is a version that may be active in its place, having been proven.
pub fn differences(host: Host, resolved: &Resolved, successor: Option<&str>) -> Vec<Difference> {
    let (root, layout, active) = (host.root, host.layout, active_version(host));
    if !resolved.is_enabled() {
        return Vec::from_iter(is_installed(host).then(|| Difference::Link(layout.current())));
    }
    let is_active = active.as_deref() == Some(resolved.version());
    let launcher = match direct_version(host) {
        Some(_) if is_active => Some(Difference::OutdatedLauncher),
        _ if !is_launching(host) => Some(Difference::Link(layout.current())),
        _ => match (program::launcher_state(host), tree::first_missing(root, &entries(host, resolved))) {
            (program::Copy::Damaged, _) => Some(Difference::Link(layout.launcher_program())),
            (_, Some(path)) => Some(Difference::Link(path)),
            (copy, None) => (copy == program::Copy::Outdated).then_some(Difference::OutdatedLauncher),
        },
    };
    let is_served = is_active || (successor.is_some() && active.as_deref() == successor && is_launching(host));
    launcher.into_iter().chain((!is_served).then(|| Difference::Inactive(layout.active()))).collect()
}

/// Puts the launcher in front of the subject's handlers, or takes it away. No sandbox's version changes.
pub fn link(host: Host, subject: &Resolved, last_good: &Resolved, sandboxes: &[Sandbox]) -> Result<()> {
    let (root, layout) = (host.root, host.layout);
    if !subject.is_enabled() {
        return [layout.current(), layout.active()].iter().try_for_each(|link| root.remove(link));
    }
    program::install_launcher(host)?;
    if direct_version(host).is_some() && last_good.is_enabled() {
        activate(host, last_good, sandboxes)?;
    } else if direct_version(host).is_some() {
        pins::pin_all(host, active_version(host), sandboxes)?;
    }
    [last_good, subject].into_iter().try_for_each(|resolved| tree::add(root, &entries(host, resolved)))?;
    if is_launching(host) { Ok(()) } else { replace_link(host, &layout.current(), &layout.launch()) }
}

/// Gives the version to new sandboxes.
pub fn activate(host: Host, resolved: &Resolved, sandboxes: &[Sandbox]) -> Result<()> {
    let (root, dir) = (host.root, host.layout.version(resolved.version()));
    let record = Layout::record(&dir);
    let target = serde_json::to_vec(&resolved.target).map_err(|error| Error::io("encode", &record, &error.into()))?;
    // Private, since an address may hold a password.
    root.write(&record, target.as_slice(), 0o600)?;
    pins::pin_all(host, active_version(host), sandboxes)?;
    replace_link(host, &host.layout.active(), &dir)?;
    tree::add(root, &entries(host, resolved))
}

/// Sets disk space aside for a disable or a rollback.
pub fn reserve_space(root: &Root, bytes: u64) -> Result<()> {
    if root.exists(Path::new(RESERVE_FILE)) { Ok(()) } else { root.allocate(Path::new(RESERVE_FILE), bytes) }
}

fn entries(host: Host, resolved: &Resolved) -> Tree {
    let (layout, mut entries) = (host.layout, BTreeMap::new());
    let mut link =
        |path: PathBuf, to: &Path| entries.insert(path, Entry::Link(Path::new("../..").join(relative(host, to))));
    for (_, handler) in resolved.handlers() {
        link(layout.launch().join(&handler.name).join(handler.shim_name()), &layout.launcher_program());
        // For a caller outside any bundle, such as CRI-O when it checks that the config exists.
        let dirs = [layout.active(), layout.version(resolved.version())].map(|dir| dir.join(&handler.name));
        link(layout.pinned(&handler.name), &dirs[usize::from(!host.root.exists(&dirs[0]))]);
    }
    for (_, handler) in resolved.handlers().filter(|(extension, handler)| handler.has_config(extension.runtime)) {
        let pinned = layout.pinned_in(Path::new("/proc/self/cwd"), &handler.name).join(SHIM_CONFIG_FILE);
        entries.insert(layout.launch().join(&handler.name).join(SHIM_CONFIG_FILE), Entry::Link(pinned));
    }
    Tree { dir: layout.launch(), entries }
}

/// So that a link also resolves from inside the agent's pod.
fn relative(host: Host, path: &Path) -> PathBuf {
    path.strip_prefix(&host.layout.dir).unwrap_or(path).to_owned()
}

fn replace_link(host: Host, link: &Path, to: &Path) -> Result<()> {
    if host.root.is_dir(link) {
        host.root.remove(link)?;
    }
    host.root.link(link, &relative(host, to))
}
