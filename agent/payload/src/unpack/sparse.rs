//! Sparse files in the PAX 1.0 form, which bsdtar writes unasked. The tar crate knows only GNU's older form, and
//! would store these under a wrong name with their map for content.

use std::io::{self, Read};

use sandbar_fetch::{Error, Result};

use super::reader::Entry;

const MOST_REGIONS: u64 = 100_000;
const TAR_BLOCK: u64 = 512;

pub struct Sparse {
    pub name: Vec<u8>,
    pub size: u64,
}

pub fn describe(entry: &mut Entry) -> Result<Option<Sparse>> {
    // For such a header, asking for the records would read the entry's whole content.
    if entry.header().entry_type().is_pax_local_extensions() {
        return Ok(None);
    }
    let Some(records) = entry.pax_extensions().map_err(Error::unreadable)? else { return Ok(None) };
    let (mut is_sparse, mut supported, mut name, mut size) = (false, false, None, None);
    for record in records.flatten() {
        let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
        is_sparse = true;
        match key {
            b"major" => supported = record.value_bytes() == b"1",
            b"name" => name = Some(record.value_bytes().to_vec()),
            b"realsize" => size = record.value().ok().and_then(|size| size.parse().ok()),
            _ => {}
        }
    }
    match (name, size) {
        (Some(name), Some(size)) if supported => Ok(Some(Sparse { name, size })),
        _ if is_sparse => Err(unusable()),
        _ => Ok(None),
    }
}

fn unusable() -> Error {
    Error::invalid("a sparse file is damaged or in an obsolete form; pack the archive without --sparse")
}

/// Reads the map at the start of `stored`, and gives the file's whole content.
pub fn expand(mut stored: impl Read, size: u64) -> Result<impl Read> {
    let mut consumed: u64 = 0;
    let mut number = || {
        let mut line = String::new();
        while line.len() <= 20 {
            let mut byte = [0];
            stored.read_exact(&mut byte).map_err(Error::unreadable)?;
            consumed += 1;
            if byte == *b"\n" {
                return line.parse::<u64>().map_err(|_| unusable());
            }
            line.push(char::from(byte[0]));
        }
        Err(unusable())
    };
    let count = Some(number()?).filter(|count| *count <= MOST_REGIONS).ok_or_else(unusable)?;
    let mut regions = Vec::new();
    let mut end = 0;
    for _ in 0..count {
        let (offset, data) = (number()?, number()?);
        regions.push(Region { hole: offset.checked_sub(end).ok_or_else(unusable)?, data });
        end = offset.checked_add(data).ok_or_else(unusable)?;
    }
    regions.push(Region { hole: size.checked_sub(end).ok_or_else(unusable)?, data: 0 });
    regions.reverse();
    let padding = consumed.next_multiple_of(TAR_BLOCK) - consumed;
    io::copy(&mut stored.by_ref().take(padding), &mut io::sink()).map_err(Error::unreadable)?;
    Ok(Expanded { stored, regions })
}

struct Region {
    hole: u64,
    data: u64,
}

struct Expanded<R> {
    stored: R,
    /// The next one is last.
    regions: Vec<Region>,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(region) = self.regions.last_mut() {
            let (source, left): (&mut dyn Read, _) = match region {
                Region { hole: 0, data: 0 } => {
                    self.regions.pop();
                    continue;
                }
                Region { hole: 0, data } => (&mut self.stored, data),
                Region { hole, .. } => (&mut io::repeat(0), hole),
            };
            let count = source.take(*left).read(buffer)?;
            *left -= count as u64;
            return Ok(count);
        }
        Ok(0)
    }
}
