//! The record of a staged tree, for finding drift with `stat` alone. Later releases must go on reading version 1:
//!
//! ```text
//! sandbar-manifest 1
//! PATH directory MODE
//! PATH file MODE SIZE SECONDS.NANOSECONDS
//! PATH link TARGET
//! end sha256:DIGEST-OF-ALL-LINES-ABOVE
//! ```
//!
//! Paths start with `.`, and a directory comes before its content. In paths and targets, `%` and every byte that is
//! not a visible ASCII character are percent-encoded. Modes are octal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, open, readlinkat};
use nix::sys::stat::{Mode, SFlag, fstatat};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ring::digest::{Context, SHA256};
use sandbar_fetch::{Digest, Error, Result, quoted};

use crate::paths::{self, lstat};

pub const FILES: &str = "files";
const MANIFEST: &str = "manifest";
const HEADER: &str = "sandbar-manifest 1\n";
const LONGEST_LINE: u64 = 32 << 10;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// How a staged tree compares with its manifest. Extra files are no difference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Integrity {
    Intact,
    /// The entries that were looked at are intact, and there are more.
    IntactSoFar,
    /// The first difference, in words.
    Damaged(String),
}

/// Gives the number of entries.
pub fn write(dir: &Path) -> Result<u64> {
    let files = dir.join(FILES);
    let mut out = BufWriter::new(File::create_new(dir.join(MANIFEST)).map_err(Error::host)?);
    let mut hasher = Context::new(&SHA256);
    let mut emit = |line: &str| {
        hasher.update(line.as_bytes());
        out.write_all(line.as_bytes()).map_err(Error::host)
    };
    emit(&format!("{HEADER}. {}\n", describe(AT_FDCWD, &files).map_err(Error::host)?))?;
    let mut entries = 0;
    paths::walk(&files, &mut |path, entry| {
        entries += 1;
        emit(&format!("./{} {}\n", encode(path), describe(AT_FDCWD, &entry.path()).map_err(Error::host)?))
    })?;
    writeln!(out, "end {}", Digest::of(hasher)).and_then(|()| out.flush()).map_err(Error::host)?;
    Ok(entries)
}

/// Compares `dir/files` with the first `most_entries` entries of `dir/manifest`, and reads no further.
pub fn check(dir: &Path, most_entries: usize) -> io::Result<Integrity> {
    let manifest = dir.join(MANIFEST);
    let damaged = || Ok(Integrity::Damaged("the manifest is damaged".to_owned()));
    match lstat(&manifest)? {
        None => return Ok(Integrity::Damaged("the manifest is missing".to_owned())),
        Some(stat) if !stat.is_file() => return damaged(),
        Some(_) => {}
    }
    let mut reader = BufReader::new(File::open(manifest)?);
    if read_line(&mut reader)?.as_deref() != Some(HEADER) {
        return damaged();
    }
    let mut hasher = Context::new(&SHA256);
    hasher.update(HEADER.as_bytes());
    let (mut difference, mut parent, mut left) = (None, None, most_entries);
    // Reading goes on after a difference, since the last line may show that the manifest itself is at fault.
    while let Some(line) = read_line(&mut reader)? {
        let Some((path, recorded)) = line.trim_end().split_once(' ') else { break };
        if path == "end" {
            let is_whole = recorded == Digest::of(hasher).to_string();
            return if is_whole { Ok(difference.map_or(Integrity::Intact, Integrity::Damaged)) } else { damaged() };
        } else if left == 0 {
            return Ok(difference.map_or(Integrity::IntactSoFar, Integrity::Damaged));
        }
        left -= 1;
        hasher.update(line.as_bytes());
        if difference.is_none() {
            difference = compare(dir, path, recorded, &mut parent)?;
        }
    }
    damaged()
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::with_capacity(256);
    reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8(line).ok().filter(|line| line.ends_with('\n')))
}

/// `kept` is the last entry's directory, open, so that the kernel looks up one name for each entry, not a whole path.
fn compare(dir: &Path, path: &str, recorded: &str, kept: &mut Option<(String, OwnedFd)>) -> io::Result<Option<String>> {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("..", FILES));
    let mut look = || {
        if let Some((_, directory)) = kept.as_ref().filter(|(kept, _)| kept == parent) {
            return describe(directory, &paths::decode(name));
        }
        let full = if path == "." { dir.to_owned() } else { dir.join(FILES).join(paths::decode(parent)) };
        let directory = open(&full, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        describe(&kept.insert((parent.to_owned(), directory)).1, &paths::decode(name))
    };
    let shown = || path.strip_prefix("./").map_or("the directory of files".to_owned(), |it| quoted(&paths::decode(it)));
    let actual = match look() {
        Ok(actual) if actual == recorded => return Ok(None),
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EINVAL) => return Ok(Some(format!("{} is missing", shown()))),
        other => other?,
    };
    let fields: &[_] =
        if actual.starts_with("link") { &["type", "target"] } else { &["type", "mode", "size", "modification time"] };
    let changed = actual.split(' ').zip(recorded.split(' ')).zip(fields).find(|((now, then), _)| now != then);
    Ok(changed.map(|(_, field)| format!("the {field} of {} has changed", shown())))
}

fn describe(directory: impl AsFd, name: &Path) -> nix::Result<String> {
    let stat = fstatat(&directory, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
    let mode = stat.st_mode & 0o7777;
    Ok(match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
        SFlag::S_IFDIR => format!("directory {mode:o}"),
        SFlag::S_IFREG => format!("file {mode:o} {} {}.{:09}", stat.st_size, stat.st_mtime, stat.st_mtime_nsec),
        SFlag::S_IFLNK => format!("link {}", encode(readlinkat(&directory, name)?.as_ref())),
        _ => "special".to_owned(),
    })
}

fn encode(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()
}
