//! Kernel modules, loaded now and at each boot. None is ever unloaded, as others may have come to use it.

use std::collections::BTreeSet;
use std::path::Path;

use sandbar_api::Reason;

use crate::host::{Host, QUERY_TIMEOUT, Store};
use crate::model::layout::MODULES_FILE;
use crate::model::{Resolved, Result};

fn wanted(resolved: &Resolved) -> BTreeSet<&str> {
    resolved.extensions.iter().flat_map(|extension| &extension.requires.kernel_modules).map(String::as_str).collect()
}

fn file_content(resolved: &Resolved) -> Option<Vec<u8>> {
    let names = Vec::from_iter(wanted(resolved));
    (!names.is_empty()).then(|| format!("# Managed by sandbar.\n{}\n", names.join("\n")).into_bytes())
}

/// The file is written after the modules are loaded, so it stands for both.
pub fn are_in_place(host: Host, resolved: &Resolved) -> bool {
    host.root.read(Path::new(MODULES_FILE)).is_ok_and(|content| content == file_content(resolved))
}

pub fn is_loaded(host: Host, module: &str) -> bool {
    host.root.exists(&Path::new("/sys/module").join(module.replace('-', "_")))
}

pub fn load(host: Host, store: &mut Store, resolved: &Resolved) -> Result<()> {
    let path = Path::new(MODULES_FILE);
    let Some(content) = file_content(resolved) else { return host.root.remove(path) };
    for module in wanted(resolved).into_iter().filter(|module| !is_loaded(host, module)) {
        host.run(Reason::InstallFailed, &["modprobe", module], QUERY_TIMEOUT)?;
    }
    store.track_parents(path)?;
    host.root.write(path, content.as_slice(), 0o644)
}
