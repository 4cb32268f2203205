//! A file's bytes in order, over as many connections as that takes. Nothing vouches for them yet.

use std::fs::File;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use super::answer::Answer;
use super::explain;
use crate::CHUNK;
use crate::error::{Error, ErrorKind, Result, size};

/// When a server is given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    /// How long it may stay silent, or take over its headers.
    pub stall: Duration,
    /// In bytes a second. A server may fall behind by `stall`, and by three times that once it has been ahead.
    pub least_rate: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self { stall: Duration::from_secs(30), least_rate: 16 << 10 }
    }
}

/// Asks for the file from an offset on.
type Open<'a> = Box<dyn FnMut(u64) -> Result<Answer> + 'a>;

pub struct Download<'a> {
    origin: Origin<'a>,
    offset: u64,
    total: Option<u64>,
}

enum Origin<'a> {
    File(File),
    Server(Box<Connection<'a>>),
}

struct Connection<'a> {
    open: Open<'a>,
    cancelled: &'a dyn Fn() -> bool,
    pace: Pace,
    answer: Answer,
    /// The offset that this answer was asked for.
    asked: u64,
    /// The offset of its next byte, which is lower if the server knows no ranges.
    position: u64,
    /// How long the server may still keep us waiting. Bytes add to it, and the caller's own work takes nothing.
    credit: Duration,
}

impl<'a> Download<'a> {
    pub fn of_file(opened: io::Result<File>) -> Result<Self> {
        let file = regular_file(opened)?;
        let total = Some(file.metadata().map_err(unreadable_file)?.len());
        Ok(Self { origin: Origin::File(file), offset: 0, total })
    }

    pub(super) fn start(mut open: Open<'a>, offset: u64, pace: Pace, cancelled: &'a dyn Fn() -> bool) -> Result<Self> {
        let answer = open(offset)?;
        let (position, total) = answer.extent(offset)?;
        let connection = Connection { open, cancelled, pace, answer, asked: offset, position, credit: pace.stall };
        Ok(Self { origin: Origin::Server(Box::new(connection)), offset, total })
    }

    /// How far into the file it has come.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn total(&self) -> Option<u64> {
        self.total
    }

    /// The next bytes, or `None` at the end.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let chunk = match &mut self.origin {
            Origin::Server(connection) => connection.chunk(self.offset, &mut self.total)?,
            Origin::File(file) => {
                let mut bytes = Vec::with_capacity(CHUNK);
                file.take(CHUNK as u64).read_to_end(&mut bytes).map_err(unreadable_file)?;
                Some(bytes).filter(|bytes| !bytes.is_empty())
            }
        };
        self.offset += chunk.as_ref().map_or(0, |bytes| bytes.len() as u64);
        Ok(chunk)
    }

    pub fn into_bytes(mut self, limit: u64) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        within_limit(self.total.unwrap_or(0), limit)?;
        while let Some(chunk) = self.chunk()? {
            within_limit(self.offset, limit)?;
            all.extend(chunk);
        }
        Ok(all)
    }
}

impl Connection<'_> {
    fn chunk(&mut self, offset: u64, total: &mut Option<u64>) -> Result<Option<Vec<u8>>> {
        while total.is_none_or(|total| offset < total) {
            let began = Instant::now();
            let failure = match self.answer.chunk(self.cancelled) {
                Ok(Some(mut bytes)) => {
                    let earned = Duration::from_secs(bytes.len() as u64) / self.pace.least_rate.max(1);
                    self.settle(earned, began.elapsed())?;
                    let known = usize::try_from(offset - self.position).unwrap_or(usize::MAX).min(bytes.len());
                    self.position += bytes.len() as u64;
                    bytes.drain(..known);
                    if bytes.is_empty() {
                        continue;
                    }
                    return Ok(Some(bytes));
                }
                Ok(None) if total.is_none() => break,
                Ok(None) => self.answer.blame(Error::download(explain::CUT_OFF)),
                Err(error) => error,
            };
            // A connection that brought nothing new is not made again: the caller's backoff is the place for that.
            let is_hopeless = failure.kind != ErrorKind::Download || offset == self.asked;
            if is_hopeless || self.settle(Duration::ZERO, began.elapsed()).is_err() {
                return Err(failure);
            }
            let began = Instant::now();
            self.answer = (self.open)(offset)?;
            (self.position, *total) = self.answer.extent(offset)?;
            self.asked = offset;
            // The least charge ends a server that hangs up at once after every few bytes.
            self.settle(Duration::ZERO, began.elapsed().max(self.pace.stall / 30))?;
        }
        Ok(None)
    }

    fn settle(&mut self, earned: Duration, waited: Duration) -> Result<()> {
        let left = (self.credit + earned).checked_sub(waited).ok_or_else(|| {
            let rate = size(self.pace.least_rate.into());
            let message = format!("the server sends less than {rate} a second; check the network, or use a mirror");
            self.answer.blame(Error::download(message))
        })?;
        self.credit = left.min(3 * self.pace.stall);
        Ok(())
    }
}

pub fn within_limit(bytes: u64, limit: u64) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::too_large(format!("the download is larger than the limit of {}; use a smaller source", size(limit))))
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
    let message = format!("cannot read the file: {error}; put it at that path, or correct the URL");
    Error { not_found: error.kind() == io::ErrorKind::NotFound, ..Error::download(message) }
}
