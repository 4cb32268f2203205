//! Passing a source's bytes to their unpacking as they arrive, and checking their digest on the way.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;

use ring::digest::{Context, SHA256};
use sandbar_fetch::{Digest, Download, Error, Result, content, within_limit};

use crate::disk::Disk;
use crate::request::{Progress, Request};
use crate::{paths, pipe};

/// Unpacks bytes that nothing vouches for yet. What it made is void unless their digest then proves right.
pub trait Unpack<T>: FnOnce(pipe::Reader) -> Result<T> + Send {}
impl<T, F: FnOnce(pipe::Reader) -> Result<T> + Send> Unpack<T> for F {}

/// Something that was made from bytes with the right digest.
pub struct Verified<T> {
    pub made: T,
    /// Of the same bytes. Only for a [`Pin`] that asks.
    pub sha256: Option<Digest>,
}

pub struct Pin<'a> {
    pub digest: &'a Digest,
    /// A signature is over the SHA-256, whatever the source is pinned by.
    pub wants_sha256: bool,
    /// The bytes of the source's earlier layers, and of all its layers.
    pub progress: Progress,
}

pub struct Blobs<'a> {
    request: &'a Request<'a>,
    disk: &'a Disk,
    downloaded: Cell<u64>,
    /// Whether the last blob began with bytes from an earlier try.
    pub resumed: Cell<bool>,
}

impl<'a> Blobs<'a> {
    pub fn new(request: &'a Request<'a>, disk: &'a Disk) -> Self {
        Self { request, disk, downloaded: Cell::new(0), resumed: Cell::new(false) }
    }

    pub fn read_host_file<T: Send>(&self, path: &Path, pin: &Pin, unpack: impl Unpack<T>) -> Result<Verified<T>> {
        let mut file = Download::of_file((self.request.open_file)(path))?;
        self.resumed.set(false);
        self.pass(pin, file.total(), &mut || file.chunk(), unpack)
    }

    /// `open` asks for the bytes from an offset on. They are also kept on disk, so that the next try goes on from there.
    pub fn download<'d, T: Send>(
        &self,
        open: impl FnOnce(u64) -> Result<Download<'d>>,
        pin: &Pin,
        unpack: impl Unpack<T>,
    ) -> Result<Verified<T>> {
        let whole = self.kept(pin.digest);
        if let Some(stat) = paths::lookup(&whole)? {
            self.resumed.set(true);
            self.disk.count(stat.len());
            let mut file = Download::of_file(File::open(whole))?;
            return self.pass(pin, file.total(), &mut || file.chunk(), unpack);
        }
        let part = whole.with_extension("part");
        let offset = paths::lookup(&part)?.map_or(0, |stat| stat.len());
        self.resumed.set(offset > 0);
        self.disk.count(offset);
        // First, so that nothing is unpacked again while the server is still down.
        let mut rest = open(offset)?;
        fs::create_dir_all(self.request.downloads).map_err(Error::host)?;
        let file = File::options().write(true).create(true).truncate(false).open(&part).map_err(Error::host)?;
        let mut start = Some(Download::of_file(File::open(&part))?);
        let mut writer = self.disk.writer(&file, offset);
        let total = rest.total();
        let mut next = || {
            if let Some(chunk) = start.as_mut().map(Download::chunk).transpose()?.flatten() {
                return Ok(Some(chunk));
            }
            start = None;
            let chunk = rest.chunk()?;
            chunk.as_deref().map(|bytes| writer.append(bytes)).transpose()?;
            Ok(chunk)
        };
        let verified = self.pass(pin, total, &mut next, unpack);
        let finished = writer.finish();
        let verified = verified?;
        finished?;
        if !self.disk.is_full() {
            fs::rename(part, whole).map_err(Error::host)?;
        }
        Ok(verified)
    }

    /// Reads what [`Self::download`] has verified once more.
    pub fn read_again<T: Send>(&self, digest: &Digest, unpack: impl Unpack<T>) -> Result<T> {
        let file = File::open(self.kept(digest)).map_err(Error::host)?;
        let feed = |sender: &pipe::Sender| {
            pipe::fill(file, sender);
            Ok(())
        };
        beside(feed, unpack).map(|((), made)| made)
    }

    fn kept(&self, digest: &Digest) -> PathBuf {
        self.request.downloads.join(digest.hex())
    }

    fn pass<T: Send>(
        &self,
        pin: &Pin,
        total: Option<u64>,
        next: &mut dyn FnMut() -> Result<Option<Vec<u8>>>,
        unpack: impl Unpack<T>,
    ) -> Result<Verified<T>> {
        let limit = self.request.limits.download_bytes;
        within_limit(self.downloaded.get().saturating_add(total.unwrap_or(0)), limit)?;
        let feed = |sender: &pipe::Sender| {
            let mut progress = Progress { total: pin.progress.total.or(total), ..pin.progress };
            let (mut hasher, mut head) = (pin.digest.hasher(), Vec::new());
            let mut sha256 = pin.wants_sha256.then(|| Context::new(&SHA256));
            while let Some(chunk) = next()? {
                Error::unless_cancelled(self.request.cancelled)?;
                self.downloaded.update(|bytes| bytes + chunk.len() as u64);
                within_limit(self.downloaded.get(), limit)?;
                content::extend_head(&mut head, &chunk);
                sha256.iter_mut().chain([&mut hasher]).for_each(|hasher| hasher.update(&chunk));
                progress.bytes += chunk.len() as u64;
                (self.request.progress)(progress);
                // If the unpacking has failed, the digest must still say whether the source or the transfer is at fault.
                sender.send(Ok(chunk));
            }
            pin.digest.verify(hasher, &head).map(|()| sha256.map(Digest::of))
        };
        beside(feed, unpack).map(|(sha256, made)| Verified { made, sha256 })
    }
}

/// Runs `unpack` on a thread of its own while `feed` runs here. The error of `feed` comes first.
fn beside<F, T: Send>(feed: impl FnOnce(&pipe::Sender) -> Result<F>, unpack: impl Unpack<T>) -> Result<(F, T)> {
    thread::scope(|scope| {
        let (sender, reader) = pipe::new();
        let work = || {
            // Linux takes this for the one thread and those that it starts, and derives their I/O priority from it.
            let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
            unpack(reader)
        };
        let unpacking =
            thread::Builder::new().name("unpack".into()).spawn_scoped(scope, work).map_err(Error::no_thread)?;
        let outcome = feed(&sender);
        drop(sender);
        let made = unpacking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((outcome?, made?))
    })
}
