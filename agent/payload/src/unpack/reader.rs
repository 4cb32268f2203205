//! Reading a tar in bounded memory and time.

use std::cell::Cell;
use std::io::{self, Read};

use sandbar_fetch::{Error, Result, size};

use crate::request::Rules;
use crate::tree::too_many_bytes;

/// The tar crate holds long names, PAX records and sparse maps in memory, whatever their size.
const LARGEST_HEADER: u64 = 1 << 20;
/// What an entry's headers and padding may add to the stream, on average.
const OVERHEAD: u64 = 4096;

pub type Entry<'a, 'b> = tar::Entry<'a, Metered<'b>>;

pub fn for_each(tar: &mut dyn Read, rules: Rules, visit: &mut dyn FnMut(&mut Entry) -> Result<()>) -> Result<()> {
    let header_left = Cell::new(LARGEST_HEADER);
    let limits = rules.limits;
    let left = limits.unpacked_bytes.saturating_add(limits.entries.saturating_mul(OVERHEAD));
    let mut may_skip = limits.unpacked_bytes;
    let mut archive = tar::Archive::new(Metered { inner: tar, rules, left, header_left: &header_left });
    for entry in archive.entries().map_err(Error::unreadable)? {
        let mut entry = entry.map_err(Error::unreadable)?;
        header_left.set(u64::MAX);
        let kind = entry.header().entry_type();
        if !kind.is_pax_global_extensions() && kind.as_byte() != b'V' {
            visit(&mut entry)?;
        }
        // The holes of a sparse file are not in the stream, so what is skipped needs a limit of its own.
        let skipped =
            io::copy(&mut entry.take(may_skip.saturating_add(1)), &mut io::sink()).map_err(Error::unreadable)?;
        may_skip = may_skip.checked_sub(skipped).ok_or_else(|| too_many_bytes(limits.unpacked_bytes))?;
        header_left.set(LARGEST_HEADER);
    }
    // A decoder checks its checksum only at its end. Padding after that end fails as a bad header, and is harmless.
    match io::copy(&mut archive.into_inner().inner.take(LARGEST_HEADER), &mut io::sink()) {
        Err(error) if !error.to_string().contains("header") => Err(Error::unreadable(error)),
        _ => Ok(()),
    }
}

pub struct Metered<'a> {
    inner: &'a mut dyn Read,
    rules: Rules<'a>,
    left: u64,
    header_left: &'a Cell<u64>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Error::unless_cancelled(self.rules.cancelled)?;
        let count = self.inner.read(buffer)?;
        let limit = self.rules.limits.unpacked_bytes;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| too_many_bytes(limit))?;
        self.header_left.set(self.header_left.get().checked_sub(count as u64).ok_or_else(|| {
            Error::too_large(format!(
                "an entry's header is larger than the limit of {}; pack it without extended attributes or sparse files",
                size(LARGEST_HEADER)
            ))
        })?);
        Ok(count)
    }
}
