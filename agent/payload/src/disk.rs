//! Writing without filling the node's disk or the pod's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::statvfs::fstatvfs;
use nix::unistd::syncfs;
use sandbar_fetch::{Error, ErrorKind, Result};

use crate::reserve::Reserve;

/// Free space is looked at again, and write-back started, after this many bytes.
const STRIDE: u64 = 4 << 20;
/// Files below this size are written back together, since one request each would be slow.
const SMALL_FILE: u64 = 64 << 10;
const MOST_DIRTY: u64 = 16 << 20;
const BLOCK: u64 = 4096;
static ZEROS: [u8; 4096] = [0; _];

/// An amount of disk.
#[derive(Clone, Copy, Default)]
pub struct Space {
    pub bytes: u64,
    pub inodes: u64,
}

/// Once the reserve is reached it only counts, so that the error can say how much is missing.
pub struct Disk {
    directory: File,
    reserve: Reserve,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// All that was claimed, written or not.
    needed: Space,
    /// What may still be written before free space is looked at again.
    allowance: Space,
    is_full: bool,
    /// Bytes of small files that wait in the page cache.
    dirty: u64,
}

impl Disk {
    pub fn open(directory: &Path, reserve: Reserve) -> Result<Self> {
        Ok(Self { directory: File::open(directory).map_err(Error::host)?, reserve, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_full(&self) -> bool {
        self.state().is_full
    }

    pub fn needed(&self) -> Space {
        self.state().needed
    }

    /// What is free, and what must stay so. Some filesystems count no inodes, or nothing at all.
    fn look(&self) -> Result<(Space, Space)> {
        let stat = fstatvfs(&self.directory).map_err(Error::host)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stat.fragment_size());
        let free = Space {
            bytes: if stat.blocks() == 0 { u64::MAX } else { bytes(stat.blocks_available()) },
            inodes: if stat.files() == 0 { u64::MAX } else { stat.files_free() },
        };
        let kept =
            Space { bytes: self.reserve.bytes_of(bytes(stat.blocks())), inodes: self.reserve.inodes_of(stat.files()) };
        Ok((free, kept))
    }

    /// Fails unless `needed` fits above the reserve.
    pub fn require(&self, needed: Space) -> Result<()> {
        let (free, kept) = self.look()?;
        let missing = |needed: u64, kept: u64, free: u64| needed.saturating_add(kept).saturating_sub(free);
        let mebibytes = |bytes: u64| format!("{} MiB", bytes.div_ceil(1 << 20));
        let inodes = |count: u64| format!("{count} inodes");
        let [needed, kept, missing] =
            match (missing(needed.bytes, kept.bytes, free.bytes), missing(needed.inodes, kept.inodes, free.inodes)) {
                (0, 0) => return Ok(()),
                (0, count) => [needed.inodes, kept.inodes, count].map(inodes),
                (bytes, _) => [needed.bytes, kept.bytes, bytes].map(mebibytes),
            };
        let message = format!(
            "the node's disk lacks {missing}: staging takes at least {needed}, and {kept} must stay free so that the \
             kubelet evicts no pod; free that much, or set the chart's agent.installDir to another disk"
        );
        Err(Error::new(ErrorKind::DiskFull, message))
    }

    /// Accounts for bytes that are on the disk already.
    pub fn count(&self, bytes: u64) {
        self.state().needed.bytes += bytes;
    }

    /// Accounts for a new file, directory or link, and says whether it may be made.
    pub fn claim_entry(&self) -> Result<bool> {
        self.claim(Space { bytes: BLOCK, inodes: 1 })
    }

    fn claim(&self, space: Space) -> Result<bool> {
        let mut state = self.state();
        state.needed = Space { bytes: state.needed.bytes + space.bytes, inodes: state.needed.inodes + space.inodes };
        let less = |from: Space, part: Space| {
            Some(Space { bytes: from.bytes.checked_sub(part.bytes)?, inodes: from.inodes.checked_sub(part.inodes)? })
        };
        if !state.is_full && less(state.allowance, space).is_none() {
            let (free, kept) = self.look()?;
            let room = less(free, kept).unwrap_or_default();
            state.allowance = Space { bytes: room.bytes.min(STRIDE), ..room };
        }
        match less(state.allowance, space) {
            Some(rest) => state.allowance = rest,
            None => state.is_full = true,
        }
        Ok(!state.is_full)
    }

    /// Appends to a file that has `length` bytes.
    pub fn writer<'a>(&'a self, file: &'a File, length: u64) -> Writer<'a> {
        Writer { file: Some(file), length, ..self.counter() }
    }

    /// For a file that there is no room to make.
    pub fn counter(&self) -> Writer<'_> {
        Writer { disk: self, file: None, length: 0, dirty: 0, ends_in_hole: false }
    }

    pub fn sync(&self) -> Result<()> {
        self.state().dirty = 0;
        syncfs(&self.directory).map_err(Error::host)
    }
}

/// Appends to a file. Runs of zeros become holes.
pub struct Writer<'a> {
    disk: &'a Disk,
    file: Option<&'a File>,
    length: u64,
    dirty: u64,
    ends_in_hole: bool,
}

impl Writer<'_> {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let count = bytes.len() as u64;
        self.ends_in_hole = count >= BLOCK && bytes.chunks(ZEROS.len()).all(|block| ZEROS.starts_with(block));
        if !self.ends_in_hole && !self.disk.claim(Space { bytes: count, inodes: 0 })? {
            self.file = None;
        }
        if let Some(file) = self.file.filter(|_| !self.ends_in_hole) {
            file.write_all_at(bytes, self.length).map_err(Error::host)?;
            self.dirty += count;
        }
        self.length += count;
        if self.dirty >= STRIDE {
            self.write_back();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(file) = self.file.filter(|_| self.ends_in_hole) {
            file.set_len(self.length).map_err(Error::host)?;
        }
        if self.dirty >= SMALL_FILE {
            self.write_back();
        }
        let dirty = {
            let mut state = self.disk.state();
            state.dirty += self.dirty.next_multiple_of(BLOCK);
            state.dirty
        };
        if dirty >= MOST_DIRTY { self.disk.sync() } else { Ok(()) }
    }

    /// Dirty pages count against the pod's memory and cannot be reclaimed. This advice starts writing them without
    /// waiting, and drops those already written. If it is refused, the final sync still writes everything.
    fn write_back(&mut self) {
        let _ = self.file.map(|file| posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED));
        self.dirty = 0;
    }
}
