//! Naming what came in place of an archive or a program, from its first bytes.

/// How many bytes [`describe`] wants.
pub const HEAD: usize = 512;

const MAGIC_NUMBERS: [(&[u8], &str); 14] = [
    (b"PK\x03\x04", "a zip archive"),
    (b"PK\x05\x06", "a zip archive"),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"!<arch>\ndebian", "a Debian package"),
    (b"\xed\xab\xee\xdb", "an RPM package"),
    (b"\x04\x22\x4d\x18", "compressed with lz4"),
    (b"LZIP\x01", "compressed with lzip"),
    (b"\x1f\x9d\x90", "compressed with compress"),
    (b"07070", "a cpio archive"),
    (b"MZ\x90\x00", "a Windows program"),
    (b"\xcf\xfa\xed\xfe", "a macOS program"),
    (b"\xca\xfe\xba\xbe", "a macOS program"),
    (b"QFI\xfb", "a qcow2 disk image"),
];

pub fn extend_head(head: &mut Vec<u8>, more: &[u8]) {
    head.extend(more.iter().take(HEAD.saturating_sub(head.len())));
}

/// Completes "it is …", for formats that sandbar does not unpack.
pub fn describe(head: &[u8]) -> Option<&'static str> {
    let by_magic = MAGIC_NUMBERS.iter().find(|(magic, _)| head.starts_with(magic));
    by_magic.map(|(_, name)| *name).or_else(|| stand_in(head))
}

/// Fails, with the cause and the remedy, for what servers send with the status 200 when they withhold a file.
pub fn refuse_stand_in(head: &[u8]) -> Result<(), String> {
    stand_in(head).map_or(Ok(()), |name| {
        Err(format!("it is {name}, not the file; use the file's direct address, and check for a sign-in or a proxy"))
    })
}

fn stand_in(head: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let has_tag = |tags: &[&str]| text.starts_with('<') && tags.iter().any(|tag| text.contains(tag));
    match text {
        // A tar starts with a name, which may be anything, and pads it with zeros.
        _ if head.contains(&0) => None,
        _ if has_tag(&["<!doctype html", "<html", "<head", "<body", "<script", "<meta", "<title", "<!--"]) => {
            Some("an HTML page")
        }
        _ if has_tag(&["<?xml", "<error"]) => Some("an XML document"),
        _ if text.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) => Some("a JSON document"),
        _ if text.starts_with("version https://git-lfs") => Some("a Git LFS pointer"),
        _ => None,
    }
}
