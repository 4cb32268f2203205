//! bzip2 on several cores. Its blocks are independent, but only a 48-bit mark, at any bit, shows where one starts.
//! So the input is cut at each mark, and each piece is decoded on a thread of its own.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::num::NonZero;
use std::thread;

use sandbar_bzip2::Block;

use crate::pipe;

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: usize = 48;
/// A mark is followed by a CRC.
const HEAD_BITS: usize = MARK_BITS + 32;
/// `BZh` and a digit.
const STREAM_HEADER_BITS: usize = 32;
/// A block holds 900,000 symbols of at most 20 bits.
const LARGEST_PIECE: usize = 2_400_000;
/// Each takes up to 7 MiB.
const MOST_THREADS: usize = 5;
const MOST_FALSE_MARKS: usize = 8;

/// The values that the third byte from the end of a window can have when a mark ends in its last byte.
const MAY_BE_IN_MARK: [bool; 256] = {
    let (mut table, mut shift) = ([false; 256], 0);
    while shift < 8 {
        table[(BLOCK_MARK << shift).to_le_bytes()[2] as usize] = true;
        table[(END_MARK << shift).to_le_bytes()[2] as usize] = true;
        shift += 1;
    }
    table
};

/// The input from one mark to the next.
struct Piece {
    bytes: Vec<u8>,
    /// In bits, within `bytes`.
    start: usize,
    end: usize,
}

impl Piece {
    fn bits(&self, from: usize, count: usize) -> u64 {
        let bit = |at: usize| self.bytes.get(at / 8).map_or(0, |byte| u64::from(byte >> (7 - at % 8) & 1));
        (self.start + from..).take(count).fold(0, |value, at| value << 1 | bit(at))
    }

    fn is_block(&self) -> bool {
        self.bits(0, MARK_BITS) == BLOCK_MARK
    }

    fn crc(&self) -> u64 {
        self.bits(MARK_BITS, 32)
    }

    fn append(&mut self, next: Self) {
        self.bytes.truncate(self.end / 8);
        self.end = self.bytes.len() * 8 + next.end;
        self.bytes.extend(next.bytes);
    }
}

struct Splitter<R> {
    input: R,
    /// What has been read of the next piece.
    open: Piece,
    window: u64,
}

impl<R: BufRead> Splitter<R> {
    fn next(&mut self) -> io::Result<Option<Piece>> {
        while self.open.bytes.len() <= LARGEST_PIECE {
            let available = self.input.fill_buf()?;
            let mut window = self.window;
            let mark = available.iter().enumerate().find_map(|(index, byte)| {
                window = window << 8 | u64::from(*byte);
                let is_mark = |shift: &usize| matches!(window >> shift & ((1 << MARK_BITS) - 1), BLOCK_MARK | END_MARK);
                MAY_BE_IN_MARK[usize::from(window.to_le_bytes()[2])].then(|| (0..8).find(is_mark))?.zip(Some(index))
            });
            let taken = mark.map_or(available.len(), |(_, index)| index + 1);
            self.open.bytes.extend_from_slice(&available[..taken]);
            self.input.consume(taken);
            self.window = window;
            let read = self.open.bytes.len() * 8;
            match mark {
                Some((shift, _)) => return Ok(Some(self.cut(read.saturating_sub(shift + MARK_BITS)))),
                None if taken == 0 => return Ok((read > 0).then(|| self.cut(read))),
                None => {}
            }
        }
        Err(damaged())
    }

    fn cut(&mut self, end: usize) -> Piece {
        let rest = Piece { bytes: self.open.bytes[end / 8..].to_vec(), start: end % 8, end: 0 };
        Piece { end, ..std::mem::replace(&mut self.open, rest) }
    }
}

struct Job {
    piece: Piece,
    /// `None` for the end of a stream.
    output: Option<pipe::Reader>,
    has_output: bool,
    false_marks: usize,
}

impl Job {
    fn start(piece: Piece, false_marks: usize) -> io::Result<Self> {
        let mut output = None;
        if piece.is_block() {
            let (bytes, bits, (sender, reader)) =
                (piece.bytes.clone(), piece.start + MARK_BITS..piece.end, pipe::new());
            let decode = move || match Block::decode(&bytes, bits) {
                Some(block) => pipe::fill(block, &sender),
                None => _ = sender.send(Err(damaged())),
            };
            thread::Builder::new().name("bzip2".into()).spawn(decode).map_err(sandbar_fetch::Error::no_thread)?;
            output = Some(reader);
        }
        Ok(Self { piece, output, has_output: false, false_marks })
    }
}

pub struct Decoder<R> {
    splitter: Splitter<R>,
    jobs: VecDeque<Job>,
    threads: usize,
    /// Of the blocks since the last end of a stream, if there are any.
    crc: Option<u32>,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(input: R) -> io::Result<Self> {
        let mut splitter = Splitter { input, open: Piece { bytes: Vec::new(), start: 0, end: 0 }, window: 0 };
        splitter.next()?.filter(|header| header.end == STREAM_HEADER_BITS).ok_or_else(damaged)?;
        // One more than there are cores, since a finished block waits for those before it.
        let threads = (thread::available_parallelism().map_or(1, NonZero::get) + 1).min(MOST_THREADS);
        Ok(Self { splitter, jobs: VecDeque::new(), threads, crc: Some(0) })
    }

    fn start_jobs(&mut self) -> io::Result<()> {
        while self.jobs.len() < self.threads {
            let Some(piece) = self.splitter.next()? else { break };
            self.jobs.push_back(Job::start(piece, 0)?);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            self.start_jobs()?;
            let Some(mut job) = self.jobs.pop_front() else { return self.crc.map_or(Ok(0), |_| Err(damaged())) };
            let stated = u32::try_from(job.piece.crc()).unwrap_or_default();
            match job.output.as_mut().map(|output| output.read(buffer)) {
                Some(Ok(0)) => self.crc = Some(self.crc.unwrap_or(0).rotate_left(1) ^ stated),
                Some(Ok(count)) => {
                    self.jobs.push_front(Job { has_output: true, ..job });
                    return Ok(count);
                }
                // A block may hold a mark's bits by chance. Cut there, it fails before it gives a byte.
                Some(Err(_)) if !job.has_output && job.false_marks < MOST_FALSE_MARKS => {
                    job.piece.append(self.jobs.pop_front().ok_or_else(damaged)?.piece);
                    self.jobs.push_front(Job::start(job.piece, job.false_marks + 1)?);
                }
                Some(Err(error)) => return Err(error),
                None if job.piece.end - job.piece.start >= HEAD_BITS && self.crc.take().unwrap_or(0) == stated => {}
                None => return Err(damaged()),
            }
        }
        Ok(0)
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "bzip2: a block is missing or not whole")
}
