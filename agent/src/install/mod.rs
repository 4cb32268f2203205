//! How a runtime's files get to the host. A new install method is one file and one entry in [`METHODS`].

mod archive;
pub mod modules;
mod payload;
mod preinstalled;
pub mod rpm_ostree;
mod sysext;

use std::path::{Path, PathBuf};

pub use payload::Payload;
use sandbar_api::reasons::node as reason;
use sandbar_api::{Disruption, FrozenExtension, Install, Target};
use sandbar_payload::Shape;

use crate::host::Host;
use crate::problem::{Problem, Result};
use crate::record::Record;
use crate::store::Store;

const METHODS: [&dyn Method; 4] =
    [&archive::Archive, &sysext::Sysext, &rpm_ostree::RpmOstree, &preinstalled::Preinstalled];

pub trait Method: Sync {
    fn is_for(&self, install: &Install) -> bool;

    /// What its sources are made into.
    fn shape(&self) -> Shape {
        Shape::Tree
    }

    /// Fails if the host lacks what the method needs.
    fn check_host(&self, _host: Host) -> Result<()> {
        Ok(())
    }

    /// Looks into a download before it counts as staged.
    fn check_staged(&self, _host: Host, _dir: &Path) -> Result<()> {
        Ok(())
    }

    /// The directory below which the extension's files are found once it is installed.
    fn files_root(&self, _part: &Part) -> PathBuf {
        PathBuf::from("/")
    }

    /// Compares the OS with `parts`. It is asked with no parts too, so that it can find what must go.
    fn os_state(&self, _host: Host, _record: &Record, _parts: &[&Part]) -> Result<OsState> {
        Ok(OsState::default())
    }

    /// Makes the OS hold `parts` and nothing else of ours, now or from the next boot.
    fn change_os(&self, _host: Host, _store: &mut Store, _parts: &[&Part]) -> Result<()> {
        Ok(())
    }

    /// Files outside our directory that came with the extension.
    fn shipped_files(&self, _host: Host, _part: &Part) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// One extension on this node.
pub struct Part {
    pub extension: FrozenExtension,
    pub method: &'static dyn Method,
    pub payload: Option<Payload>,
}

impl Part {
    pub fn new(host: Host, extension: &FrozenExtension) -> Result<Self> {
        let method = METHODS.into_iter().find(|method| method.is_for(&extension.install)).ok_or_else(|| {
            Problem::new(reason::AGENT_TOO_OLD, format!("extension {} has no known install method", extension.name))
        })?;
        Ok(Self { extension: extension.clone(), method, payload: Payload::of(host, extension, method)? })
    }

    pub fn all(host: Host, target: &Target) -> Result<Vec<Self>> {
        target.extensions.iter().map(|extension| Self::new(host, extension)).collect()
    }
}

/// How the OS stands to a target.
#[derive(Clone, Debug)]
pub struct OsState {
    /// The running system has all that is wanted.
    pub usable: bool,
    /// It also has nothing else of ours.
    pub live: bool,
    /// No more is to be done, but perhaps to reboot.
    pub arranged: bool,
    pub cost: Disruption,
    /// Why the OS must be left alone for now.
    pub busy: Option<Problem>,
}

impl Default for OsState {
    fn default() -> Self {
        Self { usable: true, live: true, arranged: true, cost: Disruption::None, busy: None }
    }
}

impl OsState {
    pub fn is_settled(&self) -> bool {
        self.live && self.arranged
    }

    pub fn awaits_reboot(&self) -> bool {
        self.arranged && !self.live
    }
}

fn parts_of<'a>(method: &dyn Method, parts: &'a [Part]) -> Vec<&'a Part> {
    parts.iter().filter(|part| method.is_for(&part.extension.install)).collect()
}

pub fn os_state(host: Host, record: &Record, parts: &[Part]) -> Result<OsState> {
    METHODS.into_iter().try_fold(OsState::default(), |all, method| {
        let one = method.os_state(host, record, &parts_of(method, parts))?;
        Ok(OsState {
            usable: all.usable && one.usable,
            live: all.live && one.live,
            arranged: all.arranged && one.arranged,
            cost: all.cost.max(one.cost),
            busy: all.busy.or(one.busy),
        })
    })
}

pub fn change_os(host: Host, store: &mut Store, parts: &[Part]) -> Result<()> {
    for method in METHODS {
        let parts = parts_of(method, parts);
        if !method.os_state(host, store.record(), &parts)?.arranged {
            method.change_os(host, store, &parts)?;
        }
    }
    Ok(())
}
