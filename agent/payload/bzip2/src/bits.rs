//! Reading bits, the highest first.

/// Past its end it gives zeros.
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl Bits<'_> {
    /// From 1 to 32 bits.
    #[expect(clippy::cast_possible_truncation, reason = "at most 32 bits are left")]
    pub fn peek(&self, count: usize) -> usize {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        (u64::from_be_bytes(word) << (self.position % 8) >> (64 - count)) as usize
    }

    pub fn take(&mut self, count: usize) -> usize {
        let value = self.peek(count);
        self.position += count;
        value
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}
