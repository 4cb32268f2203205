//! Which version each running sandbox began on.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::host::Host;
use crate::install::{launcher, pins};
use crate::model::{InstallMethod, Origin, Resolved, Sandbox, State, resolve};

/// By the sandbox's id, for those on a handler of ours.
pub(super) fn find(host: Host, state: &State, good: &Resolved, sandboxes: &[Sandbox]) -> BTreeMap<String, Origin> {
    let mut known = BTreeMap::from([(good.version().to_owned(), Some(Arc::new(good.clone())))]);
    let read = |version: &String| {
        let previous = state.previous.clone().filter(|it| it.config_version == *version);
        let target = previous.or_else(|| launcher::target_of(host.root, &host.layout.version(version)));
        target.map(|target| Arc::new(resolve(&target, host.facts, host.layout)))
    };
    let (handlers, pinned) = (good.handler_names(), pins::versions(host));
    let origin = |sandbox: &Sandbox| {
        let pin = pinned(sandbox);
        let version = pin.clone().or_else(|| handlers.contains(&sandbox.handler).then(|| good.version().to_owned()))?;
        let resolved = known.entry(version.clone()).or_insert_with_key(read).clone();
        let method_in = |it: &Arc<Resolved>| Some(it.handlers().find(|(_, it)| it.name == sandbox.handler)?.0.method);
        let method = resolved.as_ref().and_then(method_in);
        let hiding = method.filter(|method| pin.is_none() || *method != InstallMethod::Archive);
        let since = hiding.and_then(|method| installed_at(host, &version, &sandbox.handler, method));
        let is_older = since.is_some_and(|since| sandbox.created < since);
        Some((sandbox.id.clone(), Origin { version, resolved, is_older }))
    };
    sandboxes.iter().filter(|sandbox| !sandbox.handler.is_empty()).filter_map(origin).collect()
}

/// When the version's link to the shim was made, or someone else last replaced the shim itself.
fn installed_at(host: Host, version: &str, handler: &str, method: InstallMethod) -> Option<Timestamp> {
    let link = pins::shim_in(host.root, &host.layout.version(version).join(handler))?;
    let shim = host.root.metadata(&link).filter(|_| method == InstallMethod::Preinstalled);
    host.root.linked_at(&link).max(shim.and_then(|shim| shim.created().ok()))?.try_into().ok()
}
