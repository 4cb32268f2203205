//! Getting a source's bytes and checking their digest.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ring::digest::{Context, SHA256};

use crate::digest::Digest;
use crate::disk::Disk;
use crate::error::{Error, Result, size};
use crate::net::{self, Client, Trust};
use crate::{CHUNK, Limits, Network, Request};

/// Streams `url` and returns its digest as `sha256:…`.
pub fn digest_of(url: &str, network: &Network, limits: Limits) -> Result<String> {
    open_unpinned(url, network, limits)
        .and_then(|stream| stream.sha256(limits.download_bytes))
        .map(|digest| digest.to_string())
        .map_err(|error| error.within(net::redacted(url)))
}

/// Fetches a text of at most 1 MiB.
pub fn fetch_text(url: &str, network: &Network) -> Result<String> {
    open_unpinned(url, network, Limits::default())
        .and_then(|stream| stream.into_bytes(1 << 20))
        .and_then(|bytes| String::from_utf8(bytes).map_err(|_| Error::download("it is not text; check the URL")))
        .map(|text| text.trim_start_matches('\u{feff}').to_owned())
        .map_err(|error| error.within(net::redacted(url)))
}

fn open_unpinned(url: &str, network: &Network, limits: Limits) -> Result<Stream> {
    match net::file_path(url)? {
        Some(path) => Stream::of_file(&regular_file(File::open(path))?),
        None => Client::new(network, limits.stall)?.download(url, Trust::Transport),
    }
}

fn regular_file(opened: io::Result<File>) -> Result<File> {
    let file = opened.map_err(unreadable_file)?;
    if file.metadata().map_err(unreadable_file)?.is_file() {
        Ok(file)
    } else {
        Err(Error::download("it is not a regular file; give the path of the archive itself"))
    }
}

#[expect(clippy::needless_pass_by_value, reason = "an argument of map_err")]
fn unreadable_file(error: io::Error) -> Error {
    Error::download(format!("cannot read the file: {error}; put it at that path, or correct the URL"))
}

/// Bytes that nothing vouches for yet.
pub struct Stream {
    pub reader: Box<dyn Read>,
    pub length: Option<u64>,
    pub explain: fn(io::Error) -> Error,
}

impl Stream {
    pub fn of_file(file: &File) -> Result<Self> {
        let length = Some(file.metadata().map_err(unreadable_file)?.len());
        Ok(Self { reader: Box::new(file.try_clone().map_err(unreadable_file)?), length, explain: unreadable_file })
    }

    pub fn sha256(self, limit: u64) -> Result<Digest> {
        let mut hasher = Context::new(&SHA256);
        self.drain(limit, 0, &mut |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
        Ok(Digest::of(hasher))
    }

    pub fn into_bytes(self, limit: u64) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        self.drain(limit, 0, &mut |bytes| {
            all.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(all)
    }

    /// Hands all bytes to `sink`, and returns their number added to `used`.
    fn drain(mut self, limit: u64, mut used: u64, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        within_limit(used.saturating_add(self.length.unwrap_or(0)), limit)?;
        let mut buffer = vec![0; CHUNK];
        loop {
            match self.reader.read(&mut buffer) {
                Ok(0) => return Ok(used),
                Ok(count) => {
                    used += count as u64;
                    within_limit(used, limit)?;
                    sink(&buffer[..count])?;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err((self.explain)(error)),
            }
        }
    }
}

pub fn within_limit(bytes: u64, limit: u64) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::too_large(format!("the download is larger than the limit of {}; use a smaller source", size(limit))))
}

/// Turns streams into files whose digest is known to be right.
pub struct Verifier<'a> {
    request: &'a Request<'a>,
    disk: &'a Disk,
    dir: &'a Path,
    downloaded: Cell<u64>,
}

impl<'a> Verifier<'a> {
    pub fn new(request: &'a Request<'a>, disk: &'a Disk, dir: &'a Path) -> Self {
        Self { request, disk, dir, downloaded: Cell::new(0) }
    }

    /// Saves the stream in a file without a name, which goes when it is closed.
    pub fn save(&self, stream: Stream, digest: &Digest) -> Result<File> {
        let length = stream.length.unwrap_or(0);
        within_limit(length, self.request.limits.download_bytes)?;
        self.disk.require(length)?;
        let path = self.dir.join("download");
        let file = File::create_new(&path).map_err(Error::host)?;
        fs::remove_file(&path).map_err(Error::host)?;
        let mut writer = self.disk.writer(&file);
        self.verify(stream, digest, &mut |bytes| writer.append(bytes))?;
        writer.finish()?;
        Ok(file)
    }

    /// Checks a file on the host and lends it to `unpack` where it lies, which spares a copy.
    pub fn with_host_file(&self, path: &Path, digest: &Digest, unpack: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let mut file = regular_file((self.request.open_file)(path))?;
        let version = |file: &File| {
            file.metadata().map(|stat| (stat.len(), stat.ctime(), stat.ctime_nsec())).map_err(unreadable_file)
        };
        let before = version(&file)?;
        file.rewind().map_err(unreadable_file)?;
        self.verify(Stream::of_file(&file)?, digest, &mut |_| Ok(()))?;
        let unpacked = unpack(&file);
        if version(&file)? != before {
            return Err(Error::mismatch("the file changed while it was read; leave it alone until the node has it"));
        }
        unpacked
    }

    fn verify(&self, stream: Stream, digest: &Digest, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut hasher = digest.hasher();
        let used = stream.drain(self.request.limits.download_bytes, self.downloaded.get(), &mut |bytes| {
            Error::unless_cancelled(self.request.cancelled)?;
            hasher.update(bytes);
            sink(bytes)
        })?;
        self.downloaded.set(used);
        digest.verify(hasher)
    }
}
