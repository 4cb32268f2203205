//! Whether this host can run a target, from the host itself. Nothing here changes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::FsFlags;
use sandbar_api::Reason;
use sandbar_runtime_config::Runtime;

use crate::host::Host;
use crate::install::{launcher, method};
use crate::model::layout::STATE_DIR;
use crate::model::{Error, Resolved, Result, State};

const LEAST_FREE_MIB: u64 = 64;

/// `unmet` is what handlers lack. One handler that lacks nothing is enough.
pub fn check(host: Host, state: &State, resolved: &Resolved, unmet: &BTreeMap<String, Error>) -> Result<()> {
    let lacks: Option<Vec<_>> =
        resolved.handlers().map(|(it, handler)| Some((it, unmet.get(&handler.name)?))).collect();
    // A node that only waits is not ineligible.
    if let Some((extension, lack)) = lacks.into_iter().flatten().min_by_key(|(_, lack)| !lack.is_transient()) {
        return Err(lack.clone().within(format_args!("extension {}", extension.name)));
    }
    for extension in &resolved.extensions {
        method(extension.method)
            .check_host(host)
            .map_err(|error| error.within(format_args!("extension {}", extension.name)))?;
    }
    let dir = &host.layout.dir;
    if resolved.is_enabled() && host.root.file_system(dir).is_some_and(|it| it.flags().contains(FsFlags::ST_NOEXEC)) {
        let message = format!(
            "{} is on a noexec mount; set agent.installDir to another place, such as /var/lib/toolbox/sandbar on \
             Container-Optimized OS",
            dir.display()
        );
        return Err(Error::new(Reason::InstallDirNotExecutable, message));
    }
    let is_new = state.last_good.is_none() && state.change.is_none() && !launcher::is_installed(host);
    match (is_new && resolved.is_enabled() && dir != Path::new(STATE_DIR)).then(|| others_file(host)).flatten() {
        Some(path) => {
            let message =
                format!("{} is not sandbar's; set agent.installDir to a directory of its own", path.display());
            Err(Error::new(Reason::InstallDirInUse, message))
        }
        None => Ok(()),
    }
}

fn others_file(host: Host) -> Option<PathBuf> {
    let layout = host.layout;
    let entries = |dir: PathBuf| host.root.names(&dir).unwrap_or_default().into_iter().map(move |name| dir.join(name));
    let expected = [
        layout.payloads(),
        layout.versions(),
        layout.launch(),
        layout.snapshotters(),
        layout.guard_program(),
        layout.dir.join("lost+found"),
    ];
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    (entries(layout.dir.clone()).filter(|path| !expected.contains(path)))
        .chain(entries(layout.payloads()).filter(|path| layout.payload_entry(path).is_none()))
        .chain(entries(layout.versions()).filter(|path| layout.version_at(&path.with_extension("")).is_none()))
        .find(|path| !is_hidden(path))
}

pub fn check_space(host: Host) -> Result<()> {
    let dir = &host.layout.dir;
    let free = host.root.file_system(dir).map(|it| it.blocks_available().saturating_mul(it.fragment_size()) >> 20);
    if free.is_some_and(|free| free < LEAST_FREE_MIB) {
        let message = format!("the disk of {} has less than {LEAST_FREE_MIB} MiB free; free some", dir.display());
        return Err(Error::new(Reason::InsufficientSpace, message));
    }
    Ok(())
}

/// Of those that handlers expect the node to have of its own.
pub fn check_snapshotters(host: Host, runtime: &Runtime, resolved: &Resolved) -> Result<()> {
    for (extension, handler) in resolved.handlers().filter(|_| !runtime.is_crio()) {
        let (Some(wanted), None) = (&handler.snapshotter, extension.snapshotter_of(handler)) else { continue };
        let working = host.system.snapshotters(&runtime.socket).map_err(|error| {
            Error::new(Reason::RuntimeUnavailable, format!("containerd does not list its snapshotters: {error}"))
        })?;
        if !working.contains(wanted) {
            let message = format!(
                "handler {} needs the snapshotter {wanted}; set it up on the node, or in spec.snapshotters",
                handler.name
            );
            return Err(Error::new(Reason::RuntimeUnsupported, message));
        }
    }
    Ok(())
}
