//! What is ours on the host and no longer needed.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Seen;
use crate::host::Host;
use crate::install::{Part, modules};
use crate::layout::{STATE_DIR, STATE_FILE};
use crate::problem::Result;
use crate::record::Record;
use crate::sentinel;
use crate::store::Store;

/// Clearing it may show more, such as a directory that is then empty.
#[derive(Debug, Default, PartialEq)]
pub struct Litter {
    paths: Vec<PathBuf>,
    /// Paths beside which a write was cut short.
    temporaries: Vec<PathBuf>,
    empty_dirs: Vec<PathBuf>,
    /// Entries of [`Record::created`] that are gone, or that others have come to use.
    forgotten: Vec<PathBuf>,
    forgotten_packages: Vec<String>,
    state_file: bool,
    /// A payload is no longer wanted, but a program still runs from it.
    pub lingers: bool,
}

impl fmt::Display for Litter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.paths.iter().chain(&self.temporaries).chain(&self.empty_dirs).next() {
            Some(path) => write!(formatter, "{} is no longer used", path.display()),
            None => formatter.write_str("the state file is out of date"),
        }
    }
}

impl Litter {
    pub(super) fn find(host: Host, store: &Store, seen: &Seen) -> Self {
        let (root, layout, record) = (host.root, host.layout, store.record());
        let (mut paths, lingers) = unused_payloads(host, record, seen);
        let kept = [record.current.as_ref().map(|it| &it.target), record.previous.as_ref()];
        let kept: Vec<PathBuf> = kept.into_iter().flatten().map(|it| layout.version(&it.config_version)).collect();
        // With the state file lost, a linked version may still be serving pods.
        let orphaned = record.current.is_none() && !seen.good.linked;
        if orphaned {
            paths.clear();
        } else {
            paths.extend(entries(host, &layout.versions()).filter(|version| !kept.contains(version)));
        }
        if seen.reboot_requested == Some(sentinel::Requester::Us) && seen.good.os.is_settled() {
            paths.push(sentinel::FILE.into());
        }

        let own_dirs = [layout.payloads(), layout.versions(), layout.dir.clone(), STATE_DIR.into()];
        let dirs = record.created.iter().rev().cloned().chain(own_dirs);
        let written = [layout.current(), STATE_FILE.into(), modules::FILE.into(), sentinel::FILE.into()];
        let empty_dirs: Vec<PathBuf> = dirs.filter(|dir| root.is_removable_dir(dir)).collect();
        let abandoned = record.current.is_none() && !orphaned && empty_dirs.is_empty() && !seen.guard_present;
        let wanted_package = |name: &String| {
            let mut methods = seen.good.parts.iter().filter_map(|part| part.extension.install.rpm_ostree.as_ref());
            methods.any(|method| method.packages.contains(name))
        };
        let os_known = seen.good.os.is_settled() && seen.good.blocker.is_none() && seen.good.unstaged.is_none();
        Self {
            paths,
            temporaries: written.into_iter().filter(|path| root.has_temporary(path)).collect(),
            empty_dirs,
            forgotten: record.created.iter().filter(|path| abandoned || !root.exists(path)).cloned().collect(),
            forgotten_packages: record.packages.iter().filter(|it| os_known && !wanted_package(it)).cloned().collect(),
            state_file: store.has_file() && record.is_spent() && !seen.guard_present,
            lingers,
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { lingers: self.lingers, ..Self::default() }
    }

    pub fn clear(&self, host: Host, store: &mut Store) -> Result<()> {
        self.temporaries.iter().try_for_each(|path| host.root.discard_temporary(path))?;
        self.paths.iter().try_for_each(|path| host.root.remove(path))?;
        self.empty_dirs.iter().try_for_each(|dir| host.root.remove_if_empty(dir))?;
        store.update(host.root, |record| {
            record.created.retain(|path| !self.forgotten.contains(path) && !self.empty_dirs.contains(path));
            record.packages.retain(|name| !self.forgotten_packages.contains(name));
        })?;
        if self.state_file { store.remove_file(host.root) } else { Ok(()) }
    }
}

fn entries<'a>(host: Host, dir: &'a Path) -> impl Iterator<Item = PathBuf> + use<'a> {
    host.root.names(dir).unwrap_or_default().into_iter().map(|name| dir.join(name))
}

/// Those that can go now, and whether any must stay for a while.
fn unused_payloads(host: Host, record: &Record, seen: &Seen) -> (Vec<PathBuf>, bool) {
    let previous = record.previous.as_ref().and_then(|previous| Part::all(host, previous).ok()).unwrap_or_default();
    let parts = seen.surveys().flat_map(|survey| &survey.parts).chain(&previous);
    let kept: BTreeSet<&PathBuf> = parts.filter_map(|part| Some(&part.payload.as_ref()?.dir)).collect();
    let mut unused: Vec<PathBuf> = entries(host, &host.layout.payloads()).filter(|it| !kept.contains(it)).collect();
    // Which payloads the last good state uses is not known, as after an OS upgrade that no source matches.
    if seen.good.parts.len() != seen.good.target.extensions.len() || seen.good.unstaged.is_some() {
        unused.retain(|payload| payload.ends_with(".partial"));
    }
    let unwanted = unused.len();
    if unwanted > 0 {
        let programs = host.system.running_programs();
        // A program that runs from a merged sysext does not show which payload it came from.
        let sandboxes_run = !seen.pods_on(&seen.good.target.handler_names()).is_empty();
        unused.retain(|payload| {
            let name = payload.file_name().unwrap_or_default();
            let merged = sandboxes_run && name.to_string_lossy().starts_with("sysext-");
            !merged && !programs.iter().any(|program| program.iter().any(|part| part == name))
        });
    }
    let lingers = unused.len() < unwanted;
    (unused, lingers)
}
