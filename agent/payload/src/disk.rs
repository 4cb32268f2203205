//! Writing without filling the node's disk or the pod's memory.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::statvfs::fstatvfs;
use nix::unistd::syncfs;

use crate::CHUNK;
use crate::error::{Error, Result};

/// Free space is looked at again, and write-back started, after this many bytes.
const STRIDE: u64 = 4 << 20;
/// Files below this size are written back together, since one request each would be slow.
const SMALL_FILE: u64 = 64 << 10;
const MOST_DIRTY: u64 = 16 << 20;
const BLOCK: u64 = 4096;
static ZEROS: [u8; CHUNK] = [0; CHUNK];

pub struct Disk {
    directory: File,
    reserve: Option<u64>,
    /// What may still be written before free space is looked at again.
    allowance: Cell<u64>,
    /// Bytes of small files that wait in the page cache.
    dirty: Cell<u64>,
}

impl Disk {
    pub fn open(directory: &Path, reserve: Option<u64>) -> Result<Self> {
        let directory = File::open(directory).map_err(Error::host)?;
        Ok(Self { directory, reserve, allowance: Cell::new(0), dirty: Cell::new(0) })
    }

    /// Fails unless `bytes` fit above the reserve, and returns how many do.
    pub fn require(&self, bytes: u64) -> Result<u64> {
        let stat = fstatvfs(&self.directory).map_err(Error::host)?;
        if stat.blocks() == 0 {
            // Some filesystems report no size at all.
            return Ok(u64::MAX);
        }
        let total = stat.blocks().saturating_mul(stat.fragment_size());
        let reserve = self.reserve.unwrap_or((total / 10).min(2 << 30));
        let room = stat.blocks_available().saturating_mul(stat.fragment_size()).saturating_sub(reserve);
        if room < bytes { Err(Error::disk_full()) } else { Ok(room) }
    }

    /// Accounts for a new file, directory or link.
    pub fn claim_entry(&self) -> Result<()> {
        self.claim(BLOCK)
    }

    fn claim(&self, bytes: u64) -> Result<()> {
        if self.allowance.get() < bytes {
            self.allowance.set(self.require(bytes)?.min(STRIDE));
        }
        self.allowance.set(self.allowance.get().saturating_sub(bytes));
        Ok(())
    }

    pub fn writer<'a>(&'a self, file: &'a File) -> Writer<'a> {
        Writer { disk: self, file, length: 0, dirty: 0, ends_in_hole: false }
    }

    pub fn sync(&self) -> Result<()> {
        self.dirty.set(0);
        syncfs(&self.directory).map_err(Error::host)
    }
}

/// Appends to a new file. Runs of zeros become holes.
pub struct Writer<'a> {
    disk: &'a Disk,
    file: &'a File,
    length: u64,
    dirty: u64,
    ends_in_hole: bool,
}

impl Writer<'_> {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let count = bytes.len() as u64;
        self.ends_in_hole = count >= BLOCK && ZEROS.get(..bytes.len()) == Some(bytes);
        if !self.ends_in_hole {
            self.disk.claim(count)?;
            self.file.write_all_at(bytes, self.length).map_err(Error::host)?;
            self.dirty += count;
        }
        self.length += count;
        if self.dirty >= STRIDE {
            self.write_back();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.ends_in_hole {
            self.file.set_len(self.length).map_err(Error::host)?;
        }
        if self.dirty >= SMALL_FILE {
            self.write_back();
        }
        self.disk.dirty.set(self.disk.dirty.get() + self.dirty.next_multiple_of(BLOCK));
        if self.disk.dirty.get() >= MOST_DIRTY { self.disk.sync() } else { Ok(()) }
    }

    /// Dirty pages count against the pod's memory and cannot be reclaimed. This advice starts writing them without
    /// waiting, and drops those already written. If it is refused, the final sync still writes everything.
    fn write_back(&mut self) {
        let _ = posix_fadvise(self.file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        self.dirty = 0;
    }
}
