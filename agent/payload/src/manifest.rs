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

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ring::digest::{Context, SHA256};

use crate::digest::Digest;
use crate::error::{Error, Result, quoted};
use crate::net::{percent_decode, percent_encode};
use crate::paths::{self, lstat};

pub const FILES: &str = "files";
const MANIFEST: &str = "manifest";
const HEADER: &str = "sandbar-manifest 1\n";
const LONGEST_LINE: u64 = 32 << 10;

/// Gives the number of entries.
pub fn write(dir: &Path) -> Result<u64> {
    let files = dir.join(FILES);
    let mut out = BufWriter::new(File::create_new(dir.join(MANIFEST)).map_err(Error::host)?);
    let mut hasher = Context::new(&SHA256);
    let mut emit = |line: &str| {
        hasher.update(line.as_bytes());
        out.write_all(line.as_bytes()).map_err(Error::host)
    };
    emit(HEADER)?;
    let top = fs::symlink_metadata(&files).and_then(|stat| describe(&files, &stat)).map_err(Error::host)?;
    emit(&format!(". {top}\n"))?;
    let mut entries = 0;
    paths::walk(&files, &mut |path, entry| {
        let stat = entry.metadata().map_err(Error::host)?;
        entries += 1;
        emit(&format!("./{} {}\n", encode(path), describe(&entry.path(), &stat).map_err(Error::host)?))
    })?;
    writeln!(out, "end {}", Digest::of(hasher)).and_then(|()| out.flush()).map_err(Error::host)?;
    Ok(entries)
}

/// Compares `dir/files` with `dir/manifest`, and describes the first difference. Extra files are none.
pub fn check(dir: &Path) -> io::Result<Option<String>> {
    let manifest = dir.join(MANIFEST);
    let damaged = || Ok(Some("the manifest is damaged".to_owned()));
    match lstat(&manifest)? {
        None => return Ok(Some("the manifest is missing".to_owned())),
        Some(stat) if !stat.is_file() => return damaged(),
        Some(_) => {}
    }
    let files = dir.join(FILES);
    let mut reader = BufReader::new(File::open(manifest)?);
    let mut hasher = Context::new(&SHA256);
    if read_line(&mut reader)?.as_deref() != Some(HEADER) {
        return damaged();
    }
    hasher.update(HEADER.as_bytes());
    // A difference counts only once the last line shows that the manifest itself is whole.
    let mut difference = None;
    while let Some(line) = read_line(&mut reader)? {
        let Some((path, recorded)) = line.trim_end().split_once(' ') else { break };
        if path == "end" {
            return if recorded == Digest::of(hasher).to_string() { Ok(difference) } else { damaged() };
        }
        hasher.update(line.as_bytes());
        let Ok(path) = paths::clean(paths::from_bytes(&percent_decode(path))) else { break };
        if difference.is_none() {
            difference = compare(&files, &path, recorded)?;
        }
    }
    damaged()
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8(line).ok().filter(|line| line.ends_with('\n')))
}

fn compare(files: &Path, path: &Path, recorded: &str) -> io::Result<Option<String>> {
    let is_top = path.as_os_str().is_empty();
    let full = if is_top { files.to_owned() } else { files.join(path) };
    let name = || if is_top { "the directory of files".to_owned() } else { quoted(path) };
    let Some(stat) = lstat(&full)? else { return Ok(Some(format!("{} is missing", name()))) };
    let fields: &[_] =
        if stat.is_symlink() { &["type", "target"] } else { &["type", "mode", "size", "modification time"] };
    let actual = describe(&full, &stat)?;
    let changed = actual.split(' ').zip(recorded.split(' ')).zip(fields).find(|((now, then), _)| now != then);
    Ok(changed.map(|(_, field)| format!("the {field} of {} has changed", name())))
}

fn describe(full: &Path, stat: &Metadata) -> io::Result<String> {
    let mode = stat.mode() & 0o7777;
    Ok(if stat.is_dir() {
        format!("directory {mode:o}")
    } else if stat.is_file() {
        format!("file {mode:o} {} {}.{:09}", stat.len(), stat.mtime(), stat.mtime_nsec())
    } else if stat.is_symlink() {
        format!("link {}", encode(&fs::read_link(full)?))
    } else {
        "special".to_owned()
    })
}

fn encode(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), |byte| byte.is_ascii_graphic() && byte != b'%')
}
