//! Kernel modules, loaded now and at each boot. None is ever unloaded, as others may have come to use it.

use std::collections::BTreeSet;
use std::path::Path;

use sandbar_api::Target;
use sandbar_api::reasons::node as reason;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::problem::Result;
use crate::store::Store;

pub const FILE: &str = "/etc/modules-load.d/sandbar.conf";

fn wanted(target: &Target) -> BTreeSet<&str> {
    target.extensions.iter().flat_map(|extension| &extension.requires.kernel_modules).map(String::as_str).collect()
}

fn file_content(target: &Target) -> Option<Vec<u8>> {
    let names = Vec::from_iter(wanted(target));
    (!names.is_empty()).then(|| format!("# Managed by sandbar.\n{}\n", names.join("\n")).into_bytes())
}

/// The file is written after the modules are loaded, so it stands for both.
pub fn are_in_place(host: Host, target: &Target) -> bool {
    host.root.read(Path::new(FILE)).is_ok_and(|content| content == file_content(target))
}

pub fn is_loaded(host: Host, module: &str) -> bool {
    host.root.exists(&Path::new("/sys/module").join(module.replace('-', "_")))
}

pub fn load(host: Host, store: &mut Store, target: &Target) -> Result<()> {
    let path = Path::new(FILE);
    let Some(content) = file_content(target) else { return host.root.remove(path) };
    for module in wanted(target).into_iter().filter(|module| !is_loaded(host, module)) {
        host.run(reason::INSTALL_FAILED, &["modprobe", module], QUERY_TIMEOUT)?;
    }
    store.track_parents(host.root, path)?;
    host.root.write(path, content.as_slice(), 0o644)
}
