//! The files and directories whose change calls for another look.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::host::Host;
use crate::install::snapshotters;
use crate::model::Observed;
use crate::model::layout::{MODULES_FILE, STATE_FILE};

/// inotify watches are a shared resource, and a pass must not grow with a payload. The rest is left to its audit.
const MOST_DIRS: usize = 256;
const MOST_ENTRIES: usize = 2048;

pub fn watched(host: Host, observed: &Observed) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::from([PathBuf::from(STATE_FILE)]);
    paths.extend(observed.runtime.runtime.iter().flat_map(|runtime| [runtime.socket.clone(), runtime.config.clone()]));
    paths.extend(observed.diffs().flat_map(|diff| diff.config_files.clone()));
    if observed.last_good.is_enabled() {
        paths.extend([host.layout.current(), host.layout.active(), MODULES_FILE.into()]);
        paths.extend(observed.last_good.snapshotters().flat_map(|(_, it, _)| snapshotters::watched(host.layout, it)));
        let payloads = observed.last_good.payloads().map(|payload| payload.dir.clone());
        add_trees(
            host,
            [host.layout.launch(), host.layout.version(observed.last_good.version())]
                .into_iter()
                .chain(payloads)
                .collect(),
            &mut paths,
        );
    }
    paths
}

/// Adds each directory of these trees, and what a version's links point to.
fn add_trees(host: Host, mut dirs: Vec<PathBuf>, paths: &mut BTreeSet<PathBuf>) {
    let (mut index, mut seen) = (0, 0);
    while let Some(dir) = dirs.get(index).filter(|_| index < MOST_DIRS).cloned() {
        for entry in
            host.root.locate(&dir).and_then(fs::read_dir).into_iter().flatten().flatten().take(MOST_ENTRIES - seen)
        {
            seen += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                dirs.push(dir.join(entry.file_name()));
            } else if dir.starts_with(host.layout.versions()) {
                paths.extend(fs::read_link(entry.path()));
            }
        }
        paths.insert(dir);
        index += 1;
    }
}
