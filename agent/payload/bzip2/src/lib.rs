//! Decodes one block of bzip2, from any bit of a buffer.
//!
//! libbzip2 spends half its time waiting for memory, one byte after another, and a new node waits with it. [`unsort`]
//! does that part on many bytes at once. This is a crate of its own so that every profile can optimise it.

mod bits;
mod crc;
mod symbols;
mod unsort;

use std::io::{self, Read};
use std::ops::Range;

use bits::Bits;

/// The most bytes that a block holds, while its runs are still packed.
const LARGEST: usize = 900_000;

/// Gives a block's content, and fails at the end if its CRC is wrong.
pub struct Block {
    /// Four equal bytes are followed by the number of further ones.
    packed: Vec<u8>,
    position: usize,
    last: u8,
    /// How many of `last` came in a row, and how many more are still to be given.
    equal: u8,
    owed: u8,
    crc: u32,
    stated_crc: u32,
}

impl Block {
    /// `bits` are those after the block's mark. `None` unless they are exactly one block.
    pub fn decode(bytes: &[u8], bits: Range<usize>) -> Option<Self> {
        let mut input = Bits { bytes, position: bits.start };
        let stated_crc = u32::try_from(input.take(32)).ok()?;
        // No bzip2 since 0.9.5 has set it.
        let is_randomised = input.take(1) == 1;
        let origin = input.take(24);
        let sorted = symbols::read(&mut input).filter(|_| !is_randomised && input.position == bits.end)?;
        let packed = unsort::unsort(sorted, origin)?;
        Some(Self { packed, position: 0, last: 0, equal: 0, owed: 0, crc: !0, stated_crc })
    }
}

impl Read for Block {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { mut position, mut last, mut equal, mut owed, .. } = *self;
        let mut count = 0;
        while let Some(slot) = buffer.get_mut(count) {
            if owed > 0 {
                owed -= 1;
            } else {
                let Some(&byte) = self.packed.get(position) else { break };
                position += 1;
                if equal == 4 {
                    (equal, owed) = (0, byte);
                    continue;
                }
                (equal, last) = (if byte == last { equal + 1 } else { 1 }, byte);
            }
            *slot = last;
            count += 1;
        }
        (self.position, self.last, self.equal, self.owed) = (position, last, equal, owed);
        self.crc = crc::update(self.crc, &buffer[..count]);
        if count == 0 && !buffer.is_empty() && !self.crc != self.stated_crc {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "bzip2: a block has the wrong CRC"));
        }
        Ok(count)
    }
}
