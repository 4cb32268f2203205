//! Telling a file's compression and kind by its content.

mod bzip2;

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::thread;

use sandbar_fetch::{Error, Result, size};

use crate::pipe;

const TAR_BLOCK: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tar,
    /// Nothing or zeros: an empty tar, or the start of a disk image.
    Blank,
    Executable,
    Rpm,
    Other,
}

/// A file's content after decompression.
pub struct Content {
    pub kind: Kind,
    pub compressed: bool,
    /// Its first bytes, which `reader` gives too.
    pub head: Vec<u8>,
    pub reader: io::Chain<Cursor<Vec<u8>>, pipe::Reader>,
}

impl Content {
    fn new(mut input: pipe::Reader, compressed: bool) -> Result<Self> {
        let head = first_block(&mut input)?;
        Ok(Self { kind: kind(&head), compressed, reader: Cursor::new(head.clone()).chain(input), head })
    }
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// Lends the content to `consume`. A decoder gets a thread of its own.
pub fn with_content<T>(input: pipe::Reader, window: u64, consume: impl FnOnce(&mut Content) -> Result<T>) -> Result<T> {
    let mut stored = Content::new(input, false)?;
    let compression = match stored.head.as_slice() {
        // A plain tar starts with a file's name, which may look like any magic number.
        _ if stored.kind == Kind::Tar => return consume(&mut stored),
        [0x1f, 0x8b, ..] => Compression::Gzip,
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Compression::Bzip2,
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Compression::Xz,
        // The second form is a skippable frame, which pzstd puts first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
        _ => return consume(&mut stored),
    };
    thread::scope(|scope| {
        let (sender, output) = pipe::new();
        let decode = move || match decoder(compression, stored.reader, window) {
            Ok(decoder) => pipe::fill(Windowed { decoder, window }, &sender),
            Err(error) => _ = sender.send(Err(error)),
        };
        thread::Builder::new().name("decode".into()).spawn_scoped(scope, decode).map_err(Error::no_thread)?;
        consume(&mut Content::new(output, true)?)
    })
}

/// For a file inside an archive, whose reader cannot go to another thread.
pub fn zstd(input: impl Read, window: u64) -> Result<impl Read> {
    Ok(Windowed { decoder: zstd_decoder(BufReader::new(input), window).map_err(Error::unreadable)?, window })
}

fn zstd_decoder(input: impl BufRead, window: u64) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    decoder.window_log_max(window.max(1).ilog2().clamp(10, 31))?;
    Ok(decoder)
}

fn decoder(compression: Compression, input: impl BufRead + 'static, window: u64) -> io::Result<Box<dyn Read>> {
    Ok(match compression {
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Compression::Bzip2 => Box::new(bzip2::Decoder::new(input)?),
        Compression::Xz => {
            // The decoder needs a little memory besides its dictionary.
            let memory = window.saturating_add(1 << 20);
            let stream = liblzma::stream::Stream::new_stream_decoder(memory, liblzma::stream::CONCATENATED)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
        }
        Compression::Zstd => Box::new(zstd_decoder(input, window)?),
    })
}

fn first_block(reader: &mut impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::with_capacity(TAR_BLOCK);
    reader.take(TAR_BLOCK as u64).read_to_end(&mut head).map_err(Error::unreadable)?;
    Ok(head)
}

fn kind(head: &[u8]) -> Kind {
    match head {
        _ if is_tar(head) => Kind::Tar,
        [0x7f, b'E', b'L', b'F', ..] | [b'#', b'!', ..] => Kind::Executable,
        [0xed, 0xab, 0xee, 0xdb, ..] => Kind::Rpm,
        _ if head.iter().all(|byte| *byte == 0) => Kind::Blank,
        _ => Kind::Other,
    }
}

/// The oldest tar format has no magic number, only a checksum.
fn is_tar(head: &[u8]) -> bool {
    if head.len() != TAR_BLOCK {
        return false;
    }
    let header = tar::Header::from_byte_slice(head);
    let mut summed = header.clone();
    summed.set_cksum();
    head[257..].starts_with(b"ustar") || header.cksum().is_ok_and(|stated| summed.cksum().ok() == Some(stated))
}

/// Tells a window that is too large from damage.
struct Windowed<R> {
    decoder: R,
    window: u64,
}

impl<R: Read> Read for Windowed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            // The zstd crate gives its errors as text only.
            let text = error.to_string();
            if !text.contains("too much memory") && !text.contains("memory limit") {
                return error;
            }
            let message = format!(
                "it was compressed with a window above the limit of {}; raise the agent's memory limit to 192Mi, or \
                 compress it again with xz -6, or zstd -19 without --long",
                size(self.window)
            );
            Error::too_large(message).into()
        })
    }
}
