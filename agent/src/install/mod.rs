//! What sandbar puts on a host. Each part can be compared with a target, and made to match it.

pub mod debug;
pub mod guard;
pub mod handlers;
mod kata_release;
pub mod labels;
pub mod launch;
pub mod launcher;
mod method;
pub mod modules;
mod node_settings;
pub mod osbuilder;
pub mod payload;
pub mod pins;
mod program;
pub mod reboot_request;
pub mod rpm_ostree;
pub mod snapshotters;
mod sysext;
pub mod tree;

pub use method::Method;
pub use node_settings::NodeSettings;

use crate::host::{Host, Store};
use crate::model::{InstallMethod, OsState, Resolved, ResolvedExtension, Result, State};

/// For files that stay in sandbar's own directory, or that the node's image has already.
struct OsUntouched;

impl Method for OsUntouched {}

pub fn method(method: InstallMethod) -> &'static dyn Method {
    match method {
        InstallMethod::Archive | InstallMethod::Preinstalled => &OsUntouched,
        InstallMethod::Sysext => &sysext::Sysext,
        InstallMethod::RpmOstree => &rpm_ostree::RpmOstree,
    }
}

fn by_method(resolved: &Resolved) -> impl Iterator<Item = (&'static dyn Method, Vec<&ResolvedExtension>)> {
    let extensions = |method| resolved.extensions.iter().filter(|extension| extension.method == method).collect();
    InstallMethod::ALL.map(|it| (method(it), extensions(it))).into_iter()
}

pub fn os_state(host: Host, state: &State, resolved: &Resolved) -> Result<OsState> {
    by_method(resolved).try_fold(OsState::SETTLED, |all, (method, extensions)| {
        let one = method.os_state(host, state, &extensions)?;
        Ok(OsState {
            usable: all.usable && one.usable,
            live: all.live && one.live,
            arranged: all.arranged && one.arranged,
            cost: all.cost.max(one.cost),
            busy: all.busy.or(one.busy),
            deployment: all.deployment.or(one.deployment),
        })
    })
}

pub fn change_os(host: Host, store: &mut Store, resolved: &Resolved) -> Result<()> {
    for (method, extensions) in by_method(resolved) {
        if !method.os_state(host, store.state(), &extensions)?.arranged {
            method.change_os(host, store, &extensions)?;
        }
    }
    Ok(())
}
