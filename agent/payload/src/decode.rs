//! Telling a file's compression and kind by its content.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};

use crate::CHUNK;
use crate::error::{Error, Result, size};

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
pub struct Content<'a> {
    pub kind: Kind,
    pub compressed: bool,
    pub reader: Box<dyn Read + 'a>,
}

pub fn open(mut file: &File, window: u64) -> Result<Content<'_>> {
    file.rewind().map_err(Error::host)?;
    let head = first_block(&mut file)?;
    file.rewind().map_err(Error::host)?;
    let input = BufReader::with_capacity(CHUNK, file);
    let decoder: Box<dyn Read> = match head.as_slice() {
        // A plain tar starts with a file's name, which may look like any magic number.
        _ if is_tar(&head) => return Ok(Content { kind: Kind::Tar, compressed: false, reader: Box::new(input) }),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            // The decoder needs a little memory besides its dictionary.
            let memory = window.saturating_add(1 << 20);
            let stream = liblzma::stream::Stream::new_stream_decoder(memory, liblzma::stream::CONCATENATED)
                .map_err(|error| Error::unreadable(error.into()))?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
        }
        // The second form is a skippable frame, which pzstd puts first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(input).map_err(Error::unreadable)?;
            decoder.window_log_max(window.max(1).ilog2().clamp(10, 31)).map_err(Error::unreadable)?;
            Box::new(decoder)
        }
        _ => return Ok(Content { kind: kind(&head), compressed: false, reader: Box::new(input) }),
    };
    let mut reader = BufReader::with_capacity(CHUNK, Windowed { decoder, window });
    let head = first_block(&mut reader)?;
    Ok(Content { kind: kind(&head), compressed: true, reader: Box::new(Cursor::new(head).chain(reader)) })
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
struct Windowed<'a> {
    decoder: Box<dyn Read + 'a>,
    window: u64,
}

impl Read for Windowed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            // The zstd crate gives its errors as text only.
            let text = error.to_string();
            if !text.contains("too much memory") && !text.contains("memory limit") {
                return error;
            }
            let message = format!(
                "it was compressed with a window above the limit of {}; compress it again at a lower level, such as \
                 xz -6, or zstd -19 without --long",
                size(self.window)
            );
            Error::too_large(message).into()
        })
    }
}
