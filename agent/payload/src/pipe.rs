//! Bytes on their way from one thread of the staging to the next.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use sandbar_fetch::CHUNK;

/// Enough for a whole block of bzip2, so that its thread seldom waits.
const CHUNKS: usize = 8;

pub struct Sender {
    chunks: SyncSender<io::Result<Vec<u8>>>,
    /// Buffers that were read. A new one would cost a page fault for every 4 KiB.
    spare: Receiver<Vec<u8>>,
}

/// Ends when its sender is dropped.
pub struct Reader {
    chunks: Receiver<io::Result<Vec<u8>>>,
    spare: SyncSender<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

pub fn new() -> (Sender, Reader) {
    let ((sender, chunks), (spare, returned)) = (sync_channel(CHUNKS), sync_channel(CHUNKS));
    (Sender { chunks: sender, spare: returned }, Reader { chunks, spare, current: Cursor::default() })
}

impl Sender {
    /// False if nobody reads.
    pub fn send(&self, chunk: io::Result<Vec<u8>>) -> bool {
        self.chunks.send(chunk).is_ok()
    }
}

/// Sends all of `source` and then its error, if any, or stops when nobody reads.
pub fn fill(mut source: impl Read, sender: &Sender) {
    loop {
        let mut chunk = sender.spare.try_recv().unwrap_or_default();
        chunk.clear();
        chunk.reserve_exact(CHUNK);
        let outcome = source.by_ref().take(CHUNK as u64).read_to_end(&mut chunk);
        if !chunk.is_empty() && !sender.send(Ok(chunk)) {
            return;
        }
        match outcome {
            Ok(CHUNK) => continue,
            Ok(_) => {}
            Err(error) => _ = sender.send(Err(error)),
        }
        return;
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty()
            && let Ok(chunk) = self.chunks.recv()
        {
            let _ = self.spare.try_send(std::mem::replace(&mut self.current, Cursor::new(chunk?)).into_inner());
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
