//! A version's directory: for each handler, a link to its shim and its config.
//!
//! The container runtime knows these only through the launcher, so a new version needs no restart.

pub(super) mod annotations;
pub(super) mod find;
pub(super) mod kata;
mod near_miss;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbar_api::{Handler, Reason, Runtime};
use sandbar_runtime_config::{
    self as runtime_config, Plan, Planner, Planning, SHIM_CONFIG_FILE, ShimConfig, ShimKind, Wanted,
};

use super::{method, snapshotters};
use crate::host::Host;
use crate::model::{Entry, Error, Resolved, ResolvedExtension, Result, Tree};

/// What the shims' configs must match on this node.
#[derive(Clone, Copy)]
pub struct NodeTraits {
    pub systemd_cgroup: bool,
    pub crio: bool,
}

/// The edits that make the container runtime's config register these extensions' handlers.
pub fn plan(
    host: Host,
    runtime: &runtime_config::Runtime,
    version: &str,
    extensions: &[ResolvedExtension],
) -> Result<Plan> {
    plan_in(host, &mut Planner::default().over(host.root), runtime, version, extensions)
}

pub fn plan_in(
    host: Host,
    planning: &mut Planning,
    runtime: &runtime_config::Runtime,
    version: &str,
    extensions: &[ResolvedExtension],
) -> Result<Plan> {
    let handlers =
        extensions.iter().flat_map(|it| it.handlers.iter().map(move |handler| registration(host, it, handler)));
    let (handlers, own_dir) = (handlers.collect::<Vec<_>>(), host.layout.current());
    let mut plan = |shipped_files: &[PathBuf]| {
        let wanted = Wanted { handlers: &handlers, own_dir: &own_dir, shipped_files, version };
        planning.plan(runtime, &wanted).map_err(Error::from)
    };
    match plan(&[]) {
        // Listing a package's files is slow, and only a conflict needs them.
        Err(error) if error.reason == Reason::HandlerConflict => {
            plan(&extensions.iter().flat_map(|it| method(it.method).shipped_files(host, it)).collect::<Vec<_>>())
        }
        result => result,
    }
}

fn registration(host: Host, extension: &ResolvedExtension, handler: &Handler) -> runtime_config::Handler {
    let dir = host.layout.current().join(&handler.name);
    let base = || {
        let found = find::files(host.root, &extension.files_root(), extension.runtime, handler).ok()?;
        host.root.read_text(&found.base_config?).ok()?
    };
    let own = extension.snapshotter_of(handler);
    let inline_config = handler.is_runwasi().then(|| [base(), handler.config.clone()]);
    runtime_config::Handler {
        name: handler.name.clone(),
        kind: kind(extension.runtime, handler),
        runtime_type: handler.type_.clone().unwrap_or_default(),
        shim: dir.join(handler.shim_name()),
        config: handler.has_config(extension.runtime).then(|| dir.join(SHIM_CONFIG_FILE)),
        pod_annotations: annotations::allowed(handler, base),
        inline_config: inline_config.into_iter().flatten().flatten().collect(),
        options: handler.options.clone(),
        snapshotter: own.map(|it| it.plugin().to_owned()).or_else(|| handler.snapshotter.clone()),
        own_snapshotter: own.map(|it| snapshotters::registration(host.layout, it)),
        guest_pull: handler.guest_pull,
    }
}

/// The `runsc` beside a gVisor handler's shim, if its files are on the host.
pub fn runsc(host: Host, extension: &ResolvedExtension, handler: &Handler) -> Option<PathBuf> {
    let found = find::files(host.root, &extension.files_root(), extension.runtime, handler).ok()?;
    Some(found.shim.with_file_name("runsc"))
}

pub fn missing_shim(host: Host, resolved: &Resolved) -> Option<PathBuf> {
    let dir = host.layout.version(resolved.version());
    resolved.handlers().map(|(_, it)| dir.join(&it.name).join(it.shim_name())).find(|shim| !host.root.is_file(shim))
}

/// What the version's directory should hold. The extensions' files must be on the host.
pub fn render(host: Host, resolved: &Resolved, node: NodeTraits) -> Result<Tree> {
    let mut tree = Tree { dir: host.layout.version(resolved.version()), entries: BTreeMap::new() };
    for (extension, handler) in resolved.handlers() {
        let entries = entries(host, &tree.dir.join(&handler.name), extension, handler, node);
        tree.entries.extend(
            entries.map_err(|it| it.within(format_args!("extension {}, handler {}", extension.name, handler.name)))?,
        );
    }
    Ok(tree)
}

fn entries(
    host: Host,
    dir: &Path,
    extension: &ResolvedExtension,
    handler: &Handler,
    node: NodeTraits,
) -> Result<Vec<(PathBuf, Entry)>> {
    let found = find::files(host.root, &extension.files_root(), extension.runtime, handler)?;
    find::check_programs(host.root, &found, extension.runtime, &host.facts.architecture)?;
    let base = found.base_config.as_deref().map(|path| host.root.read_text(path)).transpose()?.flatten();
    let files = runtime_config::render_shim_config(&ShimConfig {
        kind: kind(extension.runtime, handler),
        base: base.as_deref(),
        overlay: handler.config.as_deref(),
        dir,
        shim: &found.shim,
        kata_prefix: found.kata_prefix.as_deref(),
        systemd_cgroup: node.systemd_cgroup,
        crio: node.crio,
        guest_pull: handler.guest_pull,
    })?;
    let files = files.into_iter().map(|file| {
        (dir.join(file.path), Entry::File { content: file.content, mode: if file.executable { 0o755 } else { 0o644 } })
    });
    Ok(files.chain([(dir.join(handler.shim_name()), Entry::Link(found.shim))]).collect())
}

fn kind(runtime: Runtime, handler: &Handler) -> ShimKind {
    match runtime {
        _ if handler.oci_runtime.is_some() => ShimKind::Oci,
        Runtime::Kata => ShimKind::Kata,
        Runtime::GVisor => ShimKind::GVisor,
        Runtime::Custom => ShimKind::Custom,
    }
}
