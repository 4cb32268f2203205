//! Finds what is ours on the host and no longer needed. What has no name of ours is never touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::diff::Background;
use crate::host::{Host, Store};
use crate::install::reboot_request;
use crate::model::layout::{MODULES_FILE, PayloadEntry, STATE_DIR, STATE_FILE};
use crate::model::{Garbage, InstallMethod, Observed, Requester, Resolved, State, resolve};

pub(super) fn find(host: Host, store: &Store, observed: &Observed, background: &Background) -> Garbage {
    let (root, layout, state, good) = (host.root, host.layout, store.state(), &observed.last_good);
    // With the state file lost, a linked version may still be serving pods.
    let is_orphaned = state.last_good.is_none() && !good.is_linked();
    let (mut paths, lingers) =
        if is_orphaned { (Vec::new(), false) } else { unused(host, state, observed, background) };
    if observed.reboot_requested == Some(Requester::Us) && good.os().is_settled() {
        paths.push(reboot_request::FILE.into());
    }

    let own_dirs = [layout.payloads(), layout.versions(), layout.dir.clone(), STATE_DIR.into()];
    // A download is about to fill them.
    let dirs = state.created.iter().rev().cloned().chain(own_dirs).filter(|_| background.staging.is_empty());
    let written = [layout.current(), STATE_FILE.into(), MODULES_FILE.into(), reboot_request::FILE.into()];
    let empty_dirs: Vec<PathBuf> = dirs.filter(|dir| root.is_removable_dir(dir)).collect();
    let is_abandoned = state.last_good.is_none()
        && !is_orphaned
        && empty_dirs.is_empty()
        && background.staging.is_empty()
        && !observed.guard_present;
    let is_os_known = good.os().is_settled() && good.blocker.is_none() && good.unstaged().is_none();
    let is_unwanted = |name: &&String| is_os_known && !good.extensions.iter().any(|it| it.packages.contains(name));
    Garbage {
        paths,
        temporaries: written.into_iter().filter(|path| root.has_temporary(path)).collect(),
        empty_dirs,
        forgotten: state.created.iter().filter(|path| is_abandoned || !root.exists(path)).cloned().collect(),
        forgotten_packages: state.packages.iter().filter(is_unwanted).cloned().collect(),
        state_file: store.has_file() && state.is_spent() && !observed.guard_present,
        lingers,
    }
}

fn entries(host: Host, dir: &Path) -> Vec<PathBuf> {
    host.root.names(dir).unwrap_or_default().into_iter().map(|name| dir.join(name)).collect()
}

/// The versions and payloads that can go now, and whether any must stay for a while.
fn unused(host: Host, state: &State, observed: &Observed, background: &Background) -> (Vec<PathBuf>, bool) {
    let (layout, good) = (host.layout, &observed.last_good);
    let previous = state.previous.as_ref().map(|previous| resolve(previous, host.facts, layout));
    let is_kept =
        |version: &str| version == good.version() || previous.as_ref().is_some_and(|it| it.version() == version);
    let mut versions = entries(host, &layout.versions());
    versions.retain(|dir| layout.version_at(dir).is_some_and(|version| !is_kept(version)));

    let wanted = observed.diffs().map(|diff| &diff.resolved).chain(&previous).flat_map(Resolved::payloads);
    let mut kept: BTreeSet<PathBuf> = wanted.map(|payload| payload.dir.clone()).collect();
    kept.extend(background.staging.iter().flat_map(|payload| [payload.dir.clone(), payload.partial_dir()]));
    // Which payloads the last good state uses is not known after an OS upgrade that no source matches.
    let is_known = good.error.is_none() && good.unstaged().is_none();
    let mut payloads = entries(host, &layout.payloads());
    payloads.retain(|dir| {
        !kept.contains(dir) && layout.payload_entry(dir).is_some_and(|it| is_known || it == PayloadEntry::Partial)
    });
    let unwanted = payloads.len();
    if unwanted > 0 {
        let programs = host.system.running_programs();
        // A program that runs from a merged sysext does not show which payload it came from.
        let sandboxes_run = !observed.sandboxes_on(&good.handler_names()).is_empty();
        payloads.retain(|dir| {
            let is_merged =
                sandboxes_run && layout.payload_entry(dir) == Some(PayloadEntry::Whole(InstallMethod::Sysext));
            !is_merged && !programs.iter().any(|program| program.iter().any(|part| Some(part) == dir.file_name()))
        });
    }
    let lingers = payloads.len() < unwanted;
    ([versions, payloads].concat(), lingers)
}
