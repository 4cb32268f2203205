//! The host's side of the snapshotters that we set up: their files and their units. containerd's side is its config.
//!
//! What a snapshotter has stored is never removed, since containerd's database refers to it.

mod blockfile;
mod nydus;
mod thin_pool;
mod unit;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbar_api::{Need, Reason, Snapshotter, SnapshotterType, short_hash};
use sandbar_runtime_config::{self as runtime_config, Runtime, SnapshotterKind};
use unit::Unit;

use super::tree;
use crate::host::{Host, Store};
use crate::model::{Difference, Entry, Error, Layout, Resolved, ResolvedExtension, Result, Tree};

/// Names its directory and its unit. Two with the same id can replace each other in place.
fn id(snapshotter: &Snapshotter) -> String {
    match (snapshotter.type_, &snapshotter.device) {
        (SnapshotterType::Blockfile, _) => format!("blockfile-{}", snapshotter.size_mib()),
        (_, Some(device)) => format!("devmapper-{}", short_hash(device, 8)),
        _ => snapshotter.plugin().to_owned(),
    }
}

pub fn dir(layout: &Layout, snapshotter: &Snapshotter) -> PathBuf {
    layout.snapshotters().join(id(snapshotter))
}

fn pool_name(snapshotter: &Snapshotter) -> String {
    format!("sandbar-{}", id(snapshotter))
}

pub fn registration(layout: &Layout, snapshotter: &Snapshotter) -> runtime_config::Snapshotter {
    let kind = match snapshotter.type_ {
        SnapshotterType::Nydus => SnapshotterKind::Nydus { root: nydus::data_dir(snapshotter) },
        SnapshotterType::Erofs => SnapshotterKind::Erofs,
        SnapshotterType::Blockfile => {
            SnapshotterKind::Blockfile { scratch_file: blockfile::scratch(layout, snapshotter) }
        }
        SnapshotterType::Devmapper => {
            SnapshotterKind::Devmapper { pool: pool_name(snapshotter), size_mib: snapshotter.size_mib() }
        }
    };
    runtime_config::Snapshotter { kind, config: snapshotter.config.clone() }
}

/// What it needs of the kernel.
pub fn needs(snapshotter: &Snapshotter) -> Vec<Need> {
    let of_type = match snapshotter.type_ {
        SnapshotterType::Nydus => None,
        SnapshotterType::Erofs => Some(Need::Module("erofs".to_owned())),
        SnapshotterType::Blockfile => Some(Need::Device("/dev/loop-control".to_owned())),
        SnapshotterType::Devmapper => Some(Need::Module("dm_thin_pool".to_owned())),
    };
    of_type.into_iter().chain(snapshotter.device.clone().map(Need::Device)).collect()
}

/// The host's programs that it runs, each with the package that has it.
pub fn programs(snapshotter: &Snapshotter) -> &'static [(&'static str, &'static str)] {
    match snapshotter.type_ {
        SnapshotterType::Nydus => &[],
        SnapshotterType::Erofs => &[("mkfs.erofs", "erofs-utils")],
        SnapshotterType::Blockfile => &[("mkfs.ext4", "e2fsprogs")],
        SnapshotterType::Devmapper => &[("mkfs.ext4", "e2fsprogs"), ("dmsetup", "dmsetup or device-mapper")],
    }
}

/// Fails if the place where it would store holds what is someone else's.
pub fn check_storage(host: Host, snapshotter: &Snapshotter) -> Result<()> {
    match &snapshotter.device {
        Some(device) => thin_pool::check(host.root, Path::new(device)),
        None if snapshotter.type_ == SnapshotterType::Nydus => nydus::check_data_dir(host.root, snapshotter),
        None => Ok(()),
    }
}

/// The files that show whether it runs.
pub fn watched(layout: &Layout, snapshotter: &Snapshotter) -> [PathBuf; 3] {
    let id = id(snapshotter);
    [dir(layout, snapshotter), unit::file(&id), runtime_config::snapshotter_socket(&id)]
}

/// One snapshotter as it should be.
struct Setup<'a> {
    host: Host<'a>,
    snapshotter: &'a Snapshotter,
    files: Tree,
    unit: Option<Unit>,
}

impl<'a> Setup<'a> {
    fn of(
        host: Host<'a>,
        runtime: &Runtime,
        extension: &ResolvedExtension,
        snapshotter: &'a Snapshotter,
    ) -> Result<Self> {
        let dir = dir(host.layout, snapshotter);
        let service = match snapshotter.type_ {
            SnapshotterType::Nydus => Some(nydus::service(host, &dir, extension, snapshotter)?),
            SnapshotterType::Devmapper => Some(thin_pool::service(&dir, &pool_name(snapshotter), snapshotter)),
            SnapshotterType::Erofs | SnapshotterType::Blockfile => None,
        };
        let mut files = Tree { dir, entries: BTreeMap::new() };
        let unit = service.map(|unit::Service { settings, file, content }| {
            files.entries.insert(file, Entry::File { content, mode: 0o600 });
            Unit::new(&id(snapshotter), &runtime.unit, &files.dir, &settings)
        });
        files.entries.extend(unit.iter().flat_map(Unit::entries));
        Ok(Self { host, snapshotter, files, unit })
    }

    /// Written last, since files that are in place may not be those that it started with.
    fn stamp(&self) -> PathBuf {
        self.files.dir.join("started")
    }

    fn is_up(&self) -> bool {
        let Self { host, snapshotter, .. } = self;
        match snapshotter.type_ {
            SnapshotterType::Nydus => host.system.is_listening(&runtime_config::snapshotter_socket(&snapshotter.name)),
            SnapshotterType::Erofs => true,
            SnapshotterType::Blockfile => host.root.is_file(&blockfile::scratch(host.layout, snapshotter)),
            SnapshotterType::Devmapper => host.root.exists(&Path::new("/dev/mapper").join(pool_name(snapshotter))),
        }
    }

    fn fault(&self) -> Option<String> {
        let is_started = self.unit.is_none() || self.host.root.exists(&self.stamp());
        match tree::first_missing(self.host.root, &self.files) {
            Some(path) => Some(format!("{} differs", path.display())),
            None => {
                (!is_started || !self.is_up()).then(|| format!("the snapshotter {} is down", self.snapshotter.name))
            }
        }
    }

    fn apply(&self, store: &mut Store) -> Result<()> {
        let Self { host, snapshotter, files, .. } = self;
        // The directory comes first and goes last, so it stands for any trace.
        host.root.make_dirs(&files.dir)?;
        let Some(unit) = &self.unit else { return blockfile::make_scratch(*host, snapshotter) };
        host.root.remove(&self.stamp())?;
        match &snapshotter.device {
            Some(device) => thin_pool::claim(host.root, Path::new(device))?,
            None => nydus::claim_data_dir(host.root, snapshotter)?,
        }
        store.track_parents(&unit.wanted_by())?;
        tree::add(host.root, files)?;
        unit.start(*host, &|| self.is_up())?;
        host.root.write(&self.stamp(), [].as_slice(), 0o644)
    }
}

/// Those that are not as they should be. CRI-O has none.
fn faulty<'a>(
    host: Host<'a>,
    runtime: &'a Runtime,
    resolved: &'a Resolved,
) -> impl Iterator<Item = Result<(Setup<'a>, Difference)>> {
    resolved.snapshotters().filter(|_| !runtime.is_crio()).filter_map(move |(extension, snapshotter, users)| {
        let setup = Setup::of(host, runtime, extension, snapshotter).map_err(|it| within(it, snapshotter));
        setup.map(|setup| setup.fault().map(|fault| (setup, Difference::Snapshotter(fault, users)))).transpose()
    })
}

fn within(error: Error, snapshotter: &Snapshotter) -> Error {
    error.within(format_args!("snapshotter {}", snapshotter.name))
}

/// The extensions' files must be on the host.
pub fn differences(host: Host, runtime: &Runtime, resolved: &Resolved) -> Result<Vec<Difference>> {
    faulty(host, runtime, resolved).map(|it| Ok(it?.1)).collect()
}

pub fn set_up(host: Host, store: &mut Store, runtime: &Runtime, resolved: &Resolved) -> Result<()> {
    faulty(host, runtime, resolved).try_for_each(|it| {
        let (setup, _) = it?;
        setup.apply(store).map_err(|error| within(error, setup.snapshotter))
    })
}

pub fn remove(host: Host, dir: &Path) -> Result<()> {
    thin_pool::unmap(host, dir);
    unit::remove(host, &dir.file_name().unwrap_or_default().to_string_lossy())?;
    host.root.remove(dir)
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(Reason::SnapshotterFailed, message)
}
