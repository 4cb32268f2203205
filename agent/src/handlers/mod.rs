//! A version's directory: for each handler, a link to its shim and its config.
//!
//! The container runtime knows these only through the `current` link, so a new version needs no restart.

mod annotations;
mod find;
mod kata;
mod tree;

use std::path::{Path, PathBuf};

use sandbar_api::{Handler, Runtime};
use sandbar_runtime_config::{self as runtime_config, SHIM_CONFIG_FILE, ShimConfig, ShimKind};
pub use tree::{Entry, Tree};

use crate::host::Host;
use crate::install::Part;
use crate::problem::{Problem, Result};

/// What the shims' configs must match on this node.
#[derive(Clone, Copy)]
pub struct NodeTraits {
    pub systemd_cgroup: bool,
    pub crio: bool,
}

/// What the container runtime is told.
pub fn registrations(host: Host, parts: &[Part]) -> Vec<runtime_config::Handler> {
    let handlers = parts.iter().flat_map(|part| part.extension.handlers.iter().map(move |handler| (part, handler)));
    let register = |(part, handler): (&Part, &Handler)| {
        let (runtime, dir) = (part.extension.runtime, host.layout.current().join(&handler.name));
        let base = || {
            let found = find::files(host.root, &part.method.files_root(part), runtime, handler).ok()?;
            host.root.read_text(&found.base_config?).ok()?
        };
        runtime_config::Handler {
            name: handler.name.clone(),
            kind: kind(runtime),
            runtime_type: handler.type_.clone().unwrap_or_default(),
            shim: dir.join(handler.shim_name()),
            config: handler.has_config(runtime).then(|| dir.join(SHIM_CONFIG_FILE)),
            pod_annotations: annotations::allowed(handler, base),
            snapshotter: handler.snapshotter.clone(),
        }
    };
    handlers.map(register).collect()
}

/// What `dir` should hold. The extensions' files must be on the host.
pub fn render(host: Host, dir: &Path, parts: &[Part], node: NodeTraits) -> Result<Tree> {
    let mut tree = Tree::new(dir);
    for part in parts {
        for handler in &part.extension.handlers {
            add_handler(host, &mut tree, part, handler, node).map_err(|problem| {
                let message =
                    format!("extension {}, handler {}: {}", part.extension.name, handler.name, problem.message);
                Problem { message, ..problem }
            })?;
        }
    }
    Ok(tree)
}

fn add_handler(host: Host, tree: &mut Tree, part: &Part, handler: &Handler, node: NodeTraits) -> Result<()> {
    let found = find::files(host.root, &part.method.files_root(part), part.extension.runtime, handler)?;
    let dir: PathBuf = tree.dir.join(&handler.name);
    let base = found.base_config.as_deref().map(|path| host.root.read_text(path)).transpose()?.flatten();
    let files = runtime_config::render_shim_config(&ShimConfig {
        kind: kind(part.extension.runtime),
        base: base.as_deref(),
        overlay: handler.config.as_deref(),
        dir: &dir,
        shim: &found.shim,
        kata_prefix: found.kata_prefix.as_deref(),
        systemd_cgroup: node.systemd_cgroup,
        crio: node.crio,
    })?;
    for file in files {
        let mode = if file.executable { 0o755 } else { 0o644 };
        tree.entries.insert(dir.join(file.path), Entry::File { content: file.content, mode });
    }
    tree.entries.insert(dir.join(handler.shim_name()), Entry::Link(found.shim));
    Ok(())
}

fn kind(runtime: Runtime) -> ShimKind {
    match runtime {
        Runtime::Kata => ShimKind::Kata,
        Runtime::GVisor => ShimKind::GVisor,
        Runtime::Custom => ShimKind::Custom,
    }
}
