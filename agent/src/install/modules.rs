//! Kernel modules, loaded now and at each boot. None is ever unloaded, as others may have come to use it.

use std::collections::BTreeSet;
use std::path::Path;

use sandbar_api::{Need, Reason};

use super::snapshotters;
use crate::host::{Host, QUERY_TIMEOUT, Store};
use crate::model::layout::MODULES_FILE;
use crate::model::{Resolved, Result};

const HEADER: &str = "# Managed by sandbar.\n";

fn wanted(resolved: &Resolved) -> BTreeSet<String> {
    let needs =
        resolved.target.extensions.iter().flat_map(|it| it.handlers.iter().flat_map(|handler| it.needs_of(handler)));
    let needs = needs.chain(resolved.snapshotters().flat_map(|(_, snapshotter, _)| snapshotters::needs(snapshotter)));
    needs.filter_map(|need| if let Need::Module(name) = need { Some(name) } else { None }).collect()
}

/// The file is written after the modules are loaded, so it stands for both. `None` if it is not as we write it.
fn listed(host: Host) -> Option<BTreeSet<String>> {
    let Some(text) = host.root.read_text(Path::new(MODULES_FILE)).ok()? else { return Some([].into()) };
    Some(text.strip_prefix(HEADER)?.lines().map(str::to_owned).collect::<BTreeSet<_>>()).filter(|it| !it.is_empty())
}

/// An older agent listed all that any handler of the runtime could need.
pub fn are_in_place(host: Host, resolved: &Resolved) -> bool {
    let is_usual = |name| resolved.target.extensions.iter().any(|it| it.requires.kernel_modules.contains(name));
    let (wanted, Some(listed)) = (wanted(resolved), listed(host)) else { return false };
    wanted.is_subset(&listed) && listed.difference(&wanted).all(is_usual)
}

pub fn is_listed(host: Host, module: &str) -> bool {
    listed(host).is_some_and(|listed| listed.contains(module))
}

pub fn is_loaded(host: Host, module: &str) -> bool {
    // A file system that is built in has no directory there.
    host.root.exists(&Path::new("/sys/module").join(module.replace('-', "_")))
        || (module == "erofs" && host.root.exists(Path::new("/sys/fs/erofs")))
}

pub fn load(host: Host, store: &mut Store, resolved: &Resolved) -> Result<()> {
    let (path, wanted) = (Path::new(MODULES_FILE), Vec::from_iter(wanted(resolved)));
    if wanted.is_empty() {
        return host.root.remove(path);
    }
    for module in wanted.iter().filter(|module| !is_loaded(host, module)) {
        host.run(Reason::InstallFailed, &["modprobe", module], QUERY_TIMEOUT)?;
    }
    store.track_parents(path)?;
    host.root.write(path, format!("{HEADER}{}\n", wanted.join("\n")).as_bytes(), 0o644)
}
