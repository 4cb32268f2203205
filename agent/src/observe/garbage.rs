//! Finds what is ours on the host and no longer needed. What has no name of ours is never touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::diff::Background;
use crate::host::{Host, Store};
use crate::install::{reboot_request, snapshotters};
use crate::model::layout::{
    MODULES_FILE, PINS_DIR, PROBES_DIR, PayloadEntry, RESERVE_FILE, RUN_DIR, STATE_DIR, STATE_FILE,
};
use crate::model::{Difference, Garbage, InstallMethod, Layout, Observed, Requester, Resolved, State, later, resolve};

pub(super) fn find(host: Host, store: &Store, observed: &Observed, background: &Background) -> Garbage {
    let (root, layout, state, good) = (host.root, host.layout, store.state(), &observed.last_good);
    // With the state file lost, a linked version may still be serving pods.
    let is_orphaned = state.last_good.is_none() && !good.is_linked();
    let (mut paths, lingers) =
        if is_orphaned { (Vec::new(), false) } else { unused(host, state, observed, background) };
    if !is_orphaned {
        let is_in_use = |path: &PathBuf| background.is_probing && path == Path::new(PROBES_DIR);
        paths.extend(of_launcher(host, observed).into_iter().filter(|path| root.exists(path) && !is_in_use(path)));
    }
    if observed.reboot_requested == Some(Requester::Us) && good.os().is_settled() {
        paths.push(reboot_request::FILE.into());
    }

    let own_dirs = [layout.payloads(), layout.versions(), layout.snapshotters(), layout.dir.clone(), STATE_DIR.into()];
    // A download is about to fill them.
    let dirs = state.created.iter().rev().cloned().chain(own_dirs).filter(|_| background.staging.is_empty());
    let written = [
        layout.current(),
        Layout::record(&layout.version(good.version())),
        STATE_FILE.into(),
        RESERVE_FILE.into(),
        MODULES_FILE.into(),
        reboot_request::FILE.into(),
    ];
    let empty_dirs: Vec<PathBuf> = dirs.filter(|dir| root.is_removable_dir(dir)).collect();
    let mut snapshotters =
        if is_orphaned || good.needs_restart() { Vec::new() } else { entries(host, &layout.snapshotters()) };
    snapshotters.retain(|dir| good.snapshotters().all(|(_, it, _)| snapshotters::dir(layout, it) != *dir));
    let is_abandoned = state.last_good.is_none()
        && !is_orphaned
        && empty_dirs.is_empty()
        && snapshotters.is_empty()
        && background.staging.is_empty()
        && !observed.guard_present;
    let is_os_known = good.os().is_settled() && good.blocker.is_none() && good.unstaged().is_none();
    let is_unwanted = |name: &&String| is_os_known && !good.extensions.iter().any(|it| it.packages.contains(name));
    Garbage {
        snapshotters,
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

fn of_launcher(host: Host, observed: &Observed) -> Vec<PathBuf> {
    /// Until then they do no harm, and an idle agent has nothing to say.
    const MOST_ENDED: usize = 100;
    /// The container runtime does not list a sandbox that is still starting.
    const SLOWEST_START: Duration = Duration::from_hours(1);
    let (layout, good) = (host.layout, &observed.last_good);
    if !good.is_enabled() {
        // Someone else's directory of that name would hold more than the launcher's own files.
        let is_ours = |it: &PathBuf| it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_launch =
            host.root.exists(&layout.launcher_program()) || entries(host, &layout.launch()).iter().all(is_ours);
        return is_launch.then(|| layout.launch()).into_iter().chain([RUN_DIR.into(), RESERVE_FILE.into()]).collect();
    }
    let handlers = good.handler_names().iter().map(|name| layout.launch().join(name)).collect::<Vec<_>>();
    let dropped =
        entries(host, &layout.launch()).into_iter().filter(|it| host.root.is_dir(it) && !handlers.contains(it));
    let pins = host.root.names(Path::new(PINS_DIR)).unwrap_or_default();
    let ended = pins.iter().filter(|id| observed.cri().is_some() && !observed.origins.contains_key(*id));
    let mut ended = ended.map(|id| Path::new(PINS_DIR).join(id)).collect::<Vec<_>>();
    let are_many = ended.len() >= MOST_ENDED;
    let is_old = |pin: &PathBuf| {
        let made = host.root.linked_at(pin);
        made.and_then(|it| Timestamp::try_from(it).ok()).is_some_and(|it| later(it, SLOWEST_START) < host.system.now())
    };
    ended.retain(|pin| are_many && is_old(pin));
    dropped
        .chain([PROBES_DIR.into()])
        .chain(Some(ended).filter(|it| it.len() >= MOST_ENDED).into_iter().flatten())
        .collect()
}

/// The versions and payloads that can go now, and whether any must stay for a while.
fn unused(host: Host, state: &State, observed: &Observed, background: &Background) -> (Vec<PathBuf>, bool) {
    let (layout, good) = (host.layout, &observed.last_good);
    // Which versions sandboxes use is not known.
    if observed.cri().is_none() && good.is_enabled() {
        return (Vec::new(), false);
    }
    let previous = state.previous.as_ref().map(|previous| resolve(previous, host.facts, layout));
    let pinned = observed.origins.values().map(|origin| origin.version.as_str()).collect::<BTreeSet<_>>();
    let is_kept = |it: &str| {
        it == good.version() || pinned.contains(it) || previous.as_ref().is_some_and(|old| old.version() == it)
    };
    let mut versions = entries(host, &layout.versions());
    versions.retain(|path| layout.version_at(&path.with_extension("")).is_some_and(|version| !is_kept(version)));

    // An OCI runtime does not go on running, and is called again to end a container.
    let in_use = observed.origins.values().filter_map(|origin| origin.resolved.as_deref());
    let called_again = in_use.clone().filter(|it| it.handlers().any(|(_, handler)| handler.oci_runtime.is_some()));
    let wanted =
        observed.diffs().map(|diff| &diff.resolved).chain(&previous).chain(called_again).flat_map(Resolved::payloads);
    let mut kept: BTreeSet<PathBuf> = wanted.map(|payload| payload.dir.clone()).collect();
    kept.extend(background.staging.iter().flat_map(|it| [it.dir.clone(), it.partial_dir(), it.downloads_dir()]));
    kept.extend(observed.diffs().filter_map(|diff| match diff.unstaged()? {
        Difference::Payload(payload, _) => Some(payload.downloads_dir()),
        _ => None,
    }));
    // Which payloads the last good state uses is not known after an OS upgrade that no source matches.
    let is_known = good.error.is_none() && good.unstaged().is_none();
    let mut payloads = entries(host, &layout.payloads());
    payloads.retain(|dir| {
        !kept.contains(dir) && layout.payload_entry(dir).is_some_and(|it| is_known || it == PayloadEntry::Partial)
    });
    let unwanted = payloads.len();
    if unwanted > 0 {
        let programs = host.system.running_programs();
        // A program that runs from a merged sysext does not show which payload it came from. A sandbox may use the
        // one that it began with, and any that was merged since.
        let staged_at = |dir: &Path| host.root.metadata(dir)?.modified().ok();
        let oldest = in_use.flat_map(Resolved::payloads).filter_map(|payload| staged_at(&payload.dir)).min();
        payloads.retain(|dir| {
            let is_sysext = layout.payload_entry(dir) == Some(PayloadEntry::Whole(InstallMethod::Sysext));
            let may_be_merged = is_sysext && oldest.is_some() && staged_at(dir) >= oldest;
            !may_be_merged && !programs.iter().any(|program| program.iter().any(|part| Some(part) == dir.file_name()))
        });
    }
    let lingers = payloads.len() < unwanted;
    ([versions, payloads].concat(), lingers)
}
