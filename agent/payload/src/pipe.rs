//! Bytes on their way from one thread of the staging to the next.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use sandbar_fetch::CHUNK;

/// Enough for a whole block of bzip2, so that its thread seldom waits.
const CHUNKS: usize = 8;

pub type Sender = SyncSender<io::Result<Vec<u8>>>;

/// Ends when its sender is dropped.
pub struct Reader {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

pub fn new() -> (Sender, Reader) {
    let (sender, chunks) = sync_channel(CHUNKS);
    (sender, Reader { chunks, current: Cursor::default() })
}

/// Sends all of `source` and then its error, if any, or stops when nobody reads.
pub fn fill(mut source: impl Read, sender: &Sender) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK);
        let outcome = source.by_ref().take(CHUNK as u64).read_to_end(&mut chunk);
        if !chunk.is_empty() && sender.send(Ok(chunk)).is_err() {
            return;
        }
        match outcome {
            Ok(CHUNK) => {}
            Ok(_) => return,
            Err(error) => return drop(sender.send(Err(error))),
        }
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty()
            && let Ok(chunk) = self.chunks.recv()
        {
            self.current = Cursor::new(chunk?);
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.current.consume(amount);
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}
