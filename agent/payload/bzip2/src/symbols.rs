//! From a block's bits to its sorted bytes: Huffman codes, runs of the front byte, and moves to the front.

use crate::LARGEST;
use crate::bits::Bits;

const LONGEST_CODE: usize = 20;
/// Codes up to this length take one look-up.
const SHORT_CODE: usize = 10;
/// So many symbols in a row have the same code.
const GROUP: usize = 50;

struct Code {
    /// By the next bits: a symbol and its length, which is 0 if it is longer.
    short: [(u16, u8); 1 << SHORT_CODE],
    /// For each length, where its codes end when all are filled up to the longest, and how many symbols that covers.
    ends: [(usize, usize); LONGEST_CODE + 1],
    /// In the order of their codes.
    symbols: Vec<u16>,
}

impl Code {
    fn read(input: &mut Bits, alphabet: usize) -> Option<Self> {
        let (mut length, mut lengths) = (input.take(5), Vec::new());
        while lengths.len() < alphabet {
            if !(1..=LONGEST_CODE).contains(&length) {
                return None;
            } else if input.take(1) == 0 {
                lengths.push(length);
            } else {
                length = length + 1 - 2 * input.take(1);
            }
        }
        let mut code = Self { short: [(0, 0); _], ends: [(0, 0); _], symbols: Vec::new() };
        let (mut next, unit) = (0, LONGEST_CODE - SHORT_CODE);
        for length in 1..=LONGEST_CODE {
            for (symbol, _) in (0..).zip(&lengths).filter(|(_, own)| **own == length) {
                let start = next;
                next += 1 << (LONGEST_CODE - length);
                if length <= SHORT_CODE {
                    code.short.get_mut(start >> unit..next >> unit)?.fill((symbol, u8::try_from(length).ok()?));
                }
                code.symbols.push(symbol);
            }
            code.ends[length] = (next, code.symbols.len());
        }
        Some(code)
    }

    fn symbol(&self, input: &mut Bits) -> Option<usize> {
        let bits = input.peek(LONGEST_CODE);
        let (symbol, length) = match self.short[bits >> (LONGEST_CODE - SHORT_CODE)] {
            (_, 0) => {
                let length = (SHORT_CODE + 1..=LONGEST_CODE).find(|length| bits < self.ends[*length].0)?;
                let (start, before) = self.ends[length - 1];
                (*self.symbols.get(before + (bits.checked_sub(start)? >> (LONGEST_CODE - length)))?, length)
            }
            (symbol, length) => (symbol, length.into()),
        };
        input.position += length;
        Some(symbol.into())
    }
}

pub fn read(input: &mut Bits) -> Option<Vec<u8>> {
    let used = used_bytes(input);
    let (codes, groups) = (input.take(3), input.take(15));
    if used.is_empty() || !(2..=6).contains(&codes) {
        return None;
    }
    let selectors = selectors(input, codes, groups)?;
    let codes = (0..codes).map(|_| Code::read(input, used.len() + 2)).collect::<Option<Vec<_>>>()?;

    let mut recent = [0; 256];
    recent[..used.len()].copy_from_slice(&used);
    let (mut sorted, mut run, mut weight) = (Vec::with_capacity(LARGEST), 0, 1);
    for code in selectors.into_iter().map(|selector| &codes[usize::from(selector)]) {
        for _ in 0..GROUP {
            let symbol = code.symbol(input)?;
            // The first two symbols are the digits of a run's length.
            if symbol < 2 {
                (run, weight) = (run + (weight << symbol), weight * 2);
            }
            if sorted.len() + run > LARGEST {
                return None;
            } else if symbol < 2 {
                continue;
            } else if run > 0 {
                sorted.resize(sorted.len() + run, recent[0]);
                (run, weight) = (0, 1);
            }
            if symbol > used.len() {
                return Some(sorted);
            }
            sorted.push(to_front(&mut recent, symbol - 1));
        }
    }
    None
}

fn used_bytes(input: &mut Bits) -> Vec<u8> {
    let rows = input.take(16);
    (0..=u8::MAX).filter(|byte| rows & (0x8000 >> (byte / 16)) != 0 && input.take(1) == 1).collect()
}

/// Which code each group has.
fn selectors(input: &mut Bits, codes: usize, groups: usize) -> Option<Vec<u8>> {
    let mut recent = [0; 256];
    recent[..6].copy_from_slice(&[0, 1, 2, 3, 4, 5]);
    (0..groups).map(|_| Some(to_front(&mut recent, (0..codes).find(|_| input.take(1) == 0)?))).collect()
}

fn to_front(recent: &mut [u8; 256], index: usize) -> u8 {
    let byte = recent[index];
    match recent.first_chunk_mut::<16>() {
        // Most are near the front, and a shift is quicker than a call.
        Some(front) if index < 16 => {
            let (old, moved) = (u128::from_le_bytes(*front), u128::MAX >> (120 - 8 * index));
            *front = (old & !moved | old << 8 & moved | u128::from(byte)).to_le_bytes();
        }
        _ => {
            recent.copy_within(..index, 1);
            recent[0] = byte;
        }
    }
    byte
}
