//! From sources to a finished directory.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use sandbar_fetch::{Digest, Download, Error, ErrorKind, Result, quoted};

use crate::blob::Blobs;
use crate::disk::{Disk, Space};
use crate::request::{Request, Rules, Shape};
use crate::tree::{self, Tree};
use crate::{manifest, paths, sources};

/// Among the downloads: the bytes and inodes that the last try found no room for.
const NEEDS: &str = "needs";

/// Fills the empty directory `dir` with `files/` and `manifest`, both synced to disk. Gives the bytes skipped.
///
/// After an error `dir` is empty again, and `downloads` holds only what saves the next try some work.
pub fn stage(request: &Request, dir: &Path) -> Result<u64> {
    if request.sources.is_empty() {
        return Err(Error::invalid("there is no source for this node; add one for its architecture and OS version"));
    }
    let mut outcome = attempt(request, dir);
    // A power cut may have spoilt what was kept.
    if let Err(Failure { resumed: true, error }) = &outcome
        && error.kind == ErrorKind::DigestMismatch
    {
        outcome = attempt(request, dir);
    }
    outcome.map_err(|failure| failure.error)
}

struct Failure {
    error: Error,
    resumed: bool,
}

fn attempt(request: &Request, dir: &Path) -> std::result::Result<u64, Failure> {
    let fail = |error| Failure { error: of_all(request, error), resumed: false };
    let disk = Disk::open(dir, request.limits.reserve).map_err(fail)?;
    let needs = request.downloads.join(NEEDS);
    if let Some((bytes, inodes)) = fs::read(&needs).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
        disk.require(Space { bytes, inodes }).map_err(fail)?;
        let _ = fs::remove_file(&needs);
    }
    let blobs = Blobs::new(request, &disk);
    let outcome = fill(request, &disk, &blobs, dir);
    let kind = outcome.as_ref().err().map(|error| error.kind);
    if disk.is_full() || !matches!(kind, Some(ErrorKind::Download | ErrorKind::Cancelled)) {
        let _ = fs::remove_dir_all(request.downloads);
    }
    let mut error = match outcome {
        Ok(skipped) => return Ok(skipped),
        Err(error) => error,
    };
    // What cannot be removed here is the caller's to remove, with `dir` itself.
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
    }
    if disk.is_full()
        && !matches!(error.kind, ErrorKind::Cancelled | ErrorKind::DigestMismatch | ErrorKind::ArchiveTooLarge)
    {
        let needed = disk.needed();
        let note = format!("[{}, {}]", needed.bytes, needed.inodes);
        let _ = fs::create_dir_all(request.downloads).and_then(|()| fs::write(needs, note));
        error = of_all(request, disk.require(needed).err().unwrap_or_else(Error::disk_full));
    }
    Err(Failure { error, resumed: blobs.resumed.get() })
}

fn of_all(request: &Request, error: Error) -> Error {
    error.within(request.sources.iter().map(sources::name).collect::<Vec<_>>().join(", "))
}

fn fill(request: &Request, disk: &Disk, blobs: &Blobs, dir: &Path) -> Result<u64> {
    let of_all = |error| of_all(request, error);
    let files = dir.join(manifest::FILES);
    // Packages keep their directories until the last layer, because whiteouts name them by path.
    let root = if request.shape == Shape::Rpms { dir.join("layers") } else { files.clone() };
    let rules =
        Rules { shape: request.shape, choose: request.choose, limits: request.limits, cancelled: request.cancelled };
    let mut tree = set_mode(dir, 0o700).and_then(|()| Tree::create(root.clone(), rules, disk)).map_err(of_all)?;
    for source in request.sources {
        sources::add(&mut tree, request, blobs, source)
            .and_then(|()| tree.refuse_escaping_links(request.shape == Shape::Sysext))
            .map_err(|error| error.within(sources::name(source)))?;
    }
    if disk.is_full() {
        return Err(Error::disk_full());
    } else if request.shape == Shape::Rpms {
        gather_rpms(&root, &files).map_err(of_all)?;
    }
    finish(request, disk, dir).map(|()| tree.skipped_bytes).map_err(of_all)
}

fn finish(request: &Request, disk: &Disk, dir: &Path) -> Result<()> {
    if manifest::write(dir)? == 0 {
        let wanted = if request.shape == Shape::Rpms { "*.rpm files" } else { "files" };
        return Err(Error::invalid(format!("it holds no {wanted}; check that it is the right source")));
    }
    set_mode(dir, 0o755)?;
    // Before the sync, which would otherwise write them out for nothing.
    let _ = fs::remove_dir_all(request.downloads);
    disk.sync()
}

fn set_mode(dir: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(dir, Permissions::from_mode(mode)).map_err(Error::host)
}

fn gather_rpms(layers: &Path, files: &Path) -> Result<()> {
    tree::create_dir(files)?;
    paths::walk(layers, &mut |_, entry| {
        let stat = entry.metadata().map_err(Error::host)?;
        if !stat.is_file() {
            return Ok(());
        }
        let name = PathBuf::from(entry.file_name());
        match paths::lookup(&files.join(&name))? {
            None => fs::hard_link(entry.path(), files.join(name)).map_err(Error::host),
            Some(_) if digest_of_file(&entry.path())? == digest_of_file(&files.join(&name))? => Ok(()),
            Some(_) => Err(Error::invalid(format!("two different packages are named {}; keep one", quoted(&name)))),
        }
    })?;
    fs::remove_dir_all(layers).map_err(Error::host)
}

fn digest_of_file(path: &Path) -> Result<Digest> {
    let (mut file, mut hasher) = (Download::of_file(File::open(path))?, Context::new(&SHA256));
    while let Some(chunk) = file.chunk()? {
        hasher.update(&chunk);
    }
    Ok(Digest::of(hasher))
}
