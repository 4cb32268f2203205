//! bzip2's CRC-32, whose bits run the other way than gzip's.

const POLYNOMIAL: u32 = 0x04c1_1db7;

/// Table `n` has the CRC of each byte that `n` zeros follow.
static TABLES: [[u32; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256_u32 {
        let (mut crc, mut bit) = (byte << 24, 0);
        while bit < 64 {
            crc = (crc << 1) ^ ((crc >> 31) * POLYNOMIAL);
            tables[bit / 8][byte as usize] = crc;
            bit += 1;
        }
        byte += 1;
    }
    tables
};

pub fn update(crc: u32, bytes: &[u8]) -> u32 {
    let (words, rest) = bytes.as_chunks::<8>();
    let crc = words.iter().fold(crc, |crc, word| {
        let mixed = (u64::from_be_bytes(*word) ^ u64::from(crc) << 32).to_le_bytes();
        TABLES.iter().zip(mixed).fold(0, |sum, (table, byte)| sum ^ table[usize::from(byte)])
    });
    rest.iter().fold(crc, |crc, byte| crc << 8 ^ TABLES[0][usize::from(crc.to_be_bytes()[0] ^ byte)])
}
