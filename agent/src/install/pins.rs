//! Which version each sandbox has, as links under `/run`. The launcher makes one for each sandbox that it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbar_api::{PodName, short_hash};

use super::tree;
use crate::host::{Host, Root};
use crate::model::layout::{CONTAINERS_DIR, PINS_DIR, PROBES_DIR};
use crate::model::{Entry, Result, Sandbox, Tree};

/// The names come from a container's annotations, so each is checked before it becomes a path.
fn entry(dir: impl AsRef<Path>, name: &str) -> Option<PathBuf> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/') && name.len() <= 255;
    is_plain.then(|| dir.as_ref().join(name))
}

pub fn of_sandbox(id: &str) -> Option<PathBuf> {
    entry(PINS_DIR, id)
}

pub fn of_container(id: &str) -> Option<PathBuf> {
    entry(CONTAINERS_DIR, id)
}

/// The launcher leaves it when it starts the probe's pod, which shows that no other runtime did.
pub fn mark_of_probe(pod: &PodName) -> Option<PathBuf> {
    Some(of_probe(pod)?.with_added_extension("started"))
}

pub fn of_probe(pod: &PodName) -> Option<PathBuf> {
    entry(PROBES_DIR, &format!("{}_{}", pod.namespace, pod.name))
}

/// Gives each sandbox's version. A node has hundreds, so the way to their links is looked up once.
pub fn versions(host: Host) -> impl Fn(&Sandbox) -> Option<String> {
    let dir = host.root.locate(Path::new(PINS_DIR)).ok();
    move |sandbox| {
        let target = entry(dir.as_ref()?, &sandbox.id)?.read_link().ok()?;
        host.layout.version_at(&target).map(str::to_owned)
    }
}

/// Lets this one pod run on a version that is not active. Nobody else can guess its name.
pub fn admit_probe(host: Host, pod: &PodName, version: &str) -> Result<()> {
    host.root.remove(Path::new(PROBES_DIR))?;
    of_probe(pod).map_or(Ok(()), |link| host.root.link(&link, &host.layout.version(version)))
}

/// Pins the sandboxes that began without the launcher, by the program that their shims run.
pub fn pin_all(host: Host, active: Option<String>, sandboxes: &[Sandbox]) -> Result<()> {
    let Some(active) = active.map(|version| host.layout.version(&version)) else { return Ok(()) };
    let is_ours = |sandbox: &&Sandbox| !sandbox.handler.is_empty() && host.root.is_dir(&active.join(&sandbox.handler));
    let unpinned = sandboxes.iter().filter(is_ours).filter_map(|it| Some((it, of_sandbox(&it.id)?)));
    let unpinned = unpinned.filter(|(_, pin)| !host.root.exists(pin)).collect::<Vec<_>>();
    let shims = if unpinned.is_empty() { BTreeMap::new() } else { host.system.shims() };
    unpinned.into_iter().try_for_each(|(sandbox, pin)| {
        let version = match shims.get(&sandbox.id).and_then(|shim| payload_of(host, shim)) {
            Some(payload) => version_with(host, &active, &sandbox.handler, &payload)?,
            None => active.clone(),
        };
        host.root.link(&pin, &version)
    })
}

/// The link in a handler's directory. Its name is the shim's in that version.
pub fn shim_in(root: &Root, handler_dir: &Path) -> Option<PathBuf> {
    root.names(handler_dir)
        .ok()?
        .into_iter()
        .map(|name| handler_dir.join(name))
        .find(|it| root.link_target(it).is_some())
}

fn payload_of(host: Host, program: &Path) -> Option<PathBuf> {
    let mut dirs = program.iter().map(|name| host.layout.payloads().join(name));
    dirs.find(|dir| host.layout.payload_entry(dir).is_some())
}

/// A version whose handler runs from `payload`. If that is gone, the active one's files are written anew for it.
fn version_with(host: Host, active: &Path, handler: &str, payload: &Path) -> Result<PathBuf> {
    let (root, versions) = (host.root, host.layout.versions());
    let payload_in = |version: &Path| payload_of(host, &root.link_target(&shim_in(root, &version.join(handler))?)?);
    let mut known =
        [active.to_owned()].into_iter().chain(root.names(&versions)?.into_iter().map(|it| versions.join(it)));
    let found = known.find(|version| payload_in(version).as_deref() == Some(payload));
    let (None, Some(newer)) = (&found, payload_in(active)) else { return Ok(found.unwrap_or(active.to_owned())) };

    let version = host.layout.version(&short_hash(&payload.to_string_lossy(), 10));
    let moved = |text: &str| {
        let text = text.replace(&*newer.to_string_lossy(), &payload.to_string_lossy());
        text.replace(&*active.to_string_lossy(), &version.to_string_lossy())
    };
    let entries = tree::read(root, &active.join(handler))?.into_iter().map(|(path, entry)| {
        let entry = match entry {
            Entry::Link(to) => Entry::Link(moved(&to.to_string_lossy()).into()),
            Entry::File { content, mode } => {
                Entry::File { content: moved(&String::from_utf8_lossy(&content)).into(), mode }
            }
        };
        (moved(&path.to_string_lossy()).into(), entry)
    });
    tree::add(root, &Tree { dir: version.clone(), entries: entries.collect() }).map(|()| version)
}
