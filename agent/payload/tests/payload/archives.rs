//! What archives become, and which are refused.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::process::Command;

use sandbar_payload::ErrorKind::{ArchiveInvalid, ArchiveTooLarge, Cancelled, DigestMismatch, Download};
use sandbar_payload::{Shape, Source};
use tar::EntryType;

use crate::fixtures::{
    COMPRESSORS, Host, assert_fails, dir, file, gzip, hard_link, link, sha256, sha512, tar, url_source, zstd,
};

#[test]
fn every_compression_is_told_by_content_in_one_frame_or_many() {
    let host = Host::new(Shape::Tree);
    let archive = tar(&[file("BZh9", "one"), dir("./"), file("./bin/b", "two")]);
    assert_eq!(host.unpack(&archive), Ok(()));
    let mut packed = vec![
        [b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec(), zstd(&archive)].concat(),
        [gzip(&archive), vec![0; 4096]].concat(),
    ];
    for compress in COMPRESSORS {
        packed.extend([compress(&archive), archive.chunks(300).flat_map(compress).collect()]);
    }
    for bytes in packed {
        host.unpack(&bytes).unwrap();
        assert_eq!(host.listing(), ["BZh9=one", "bin/b=two"]);
    }
}

#[test]
fn files_are_ours_readable_by_all_and_never_setuid() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[dir("bin"), file("bin/shim", "#!/bin/sh"), file("data", "x")])).unwrap();
    let owner = fs::metadata(host.dir()).unwrap().uid();
    for (name, mode) in [("", 0o755), ("bin", 0o755), ("bin/shim", 0o755), ("data", 0o644)] {
        let stat = fs::metadata(host.path(name)).unwrap();
        assert_eq!((stat.mode() & 0o7777, stat.uid()), (mode, owner), "{name}");
    }
}

#[test]
fn later_sources_replace_earlier_ones_without_writing_through_links() {
    let host = Host::new(Shape::Tree);
    let lower = tar(&[file("a", "old"), hard_link("b", "a"), link("c", "a"), file("d/e", "x"), link("lib", "usr/lib")]);
    let upper = tar(&[file("b", "new"), file("c", "new"), file("d", "new"), file("lib/f", "new")]);
    host.stage(&[host.put("lower", &lower), host.put("upper", &upper)]).unwrap();
    assert_eq!(host.listing(), ["a=old", "b=new", "c=new", "d=new", "lib->usr/lib", "usr/lib/f=new"]);
}

#[test]
fn loose_files_become_executables() {
    let host = Host::new(Shape::Tree);
    host.put("blob", b"anything");
    let named = |file: &str| Source::Url {
        url: "file:///blob".into(),
        digest: sha512(b"anything").to_uppercase(),
        file: Some(file.into()),
        signature: None,
    };
    host.stage(&[host.put("runsc", b"\x7fELF"), host.put("shim.gz", &gzip(b"#!/bin/sh")), named("bin/tool")]).unwrap();
    assert_eq!(host.listing(), ["bin/tool=anything", "runsc=\x7fELF", "shim=#!/bin/sh"]);
    assert_eq!(fs::metadata(host.path("bin/tool")).unwrap().mode() & 0o7777, 0o755);
    assert_fails(host.stage(&[named("../tool")]), ArchiveInvalid, "\"../tool\"");
}

#[test]
fn links_into_opt_kata_are_made_relative() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[
        file("./opt/kata/share/img", "x"),
        link("./opt/kata/bin/img", "/opt/kata/share/img"),
        link("./usr/bin/img", "/opt/kata/bin/img"),
    ]))
    .unwrap();
    assert_eq!(fs::read_link(host.path("opt/kata/bin/img")).unwrap().to_str(), Some("../share/img"));
    assert_eq!(fs::read(host.path("usr/bin/img")).unwrap(), b"x");
}

#[test]
fn entries_that_escape_or_are_special_are_refused_by_name() {
    let host = Host::new(Shape::Tree);
    for (items, named) in [
        (vec![file("../x", "")], "../x"),
        (vec![file("a/../../x", "")], "a/../../x"),
        (vec![file("/x", "")], "/x"),
        (vec![link("a", "/etc")], "a"),
        (vec![link("a", "/opt/katana")], "a"),
        (vec![link("a", "/opt/kata/../../..")], "a"),
        (vec![link("a", "../x")], "a"),
        (vec![link("a", ".."), file("a/x", "")], "a/x"),
        (vec![link("a", "b/.."), link("b", ".")], "a"),
        (vec![link("d/up", ".."), link("d/up/a", "..")], "a"),
        (vec![link("d/up", ".."), hard_link("a", "d/up")], "a"),
        (vec![hard_link("a", "../../payload")], "../../payload"),
        (vec![link("up", "../.."), hard_link("a", "up/payload")], "a"),
        (vec![link("a", "a"), file("a/x", "")], "a/x"),
        (vec![file("a", ""), file("a/x", "")], "a/x"),
        (vec![(EntryType::Char, "null", "")], "null"),
        (vec![(EntryType::Fifo, "pipe\x1b\n", "")], "pipe\\u{1b}\\n"),
    ] {
        let message = assert_fails(host.unpack(&tar(&items)), ArchiveInvalid, &format!("\"{named}\""));
        assert!(message.starts_with("file:///payload: "), "{message}");
    }
}

#[test]
fn a_later_source_cannot_turn_an_earlier_link_outwards() {
    let host = Host::new(Shape::Tree);
    let sources = [host.put("one", &tar(&[dir("b"), link("a", "b/..")])), host.put("two", &tar(&[link("b", ".")]))];
    assert_fails(host.stage(&sources), ArchiveInvalid, "file:///two: the link \"a\"");
}

#[test]
fn a_wrong_digest_wins_over_whatever_the_unpacking_met() {
    let host = Host::new(Shape::Tree);
    for content in [tar(&[file("a", "x")]), tar(&[file("../a", &"x".repeat(4 << 20))])] {
        host.put("payload", &content);
        assert_fails(host.stage(&[url_source("file:///payload", b"other")]), DigestMismatch, &sha256(&content));
    }
}

#[test]
fn nobody_else_can_reach_files_until_they_are_verified() {
    let mut host = Host::new(Shape::Tree);
    let (dir, first) = (host.dir(), host.path("a"));
    host.cancelled = Box::new(move || first.exists() && fs::metadata(&dir).unwrap().mode() & 0o077 != 0);
    host.unpack(&tar(&[file("a", "#!"), file("b", "x")])).unwrap();
    assert_eq!(fs::metadata(host.dir()).unwrap().mode() & 0o777, 0o755);
}

#[test]
fn what_came_instead_is_named_whether_or_not_the_digest_matches() {
    for (content, name) in [
        (&b"PK\x03\x04\x14\0"[..], "a zip archive"),
        (b"7z\xbc\xaf\x27\x1c\0", "a 7z archive"),
        (b"!<arch>\ndebian-binary", "a Debian package"),
        (b"\xcf\xfa\xed\xfe\x0c\0", "a macOS program"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "an HTML page"),
        (b"\xef\xbb\xbf\r\n\r\n  <HTML lang=en>", "an HTML page"),
        (b"<?xml version=\"1.0\"?><!DOCTYPE html PUBLIC>", "an HTML page"),
        (b"<?xml version=\"1.0\"?><Error><Code>AccessDenied", "an XML document"),
        (b"{\n  \"message\": \"Not Found\"}", "a JSON document"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
    ] {
        for shape in [Shape::Tree, Shape::Sysext, Shape::Rpms] {
            let host = Host::new(shape);
            assert_fails(host.unpack(&gzip(content)), ArchiveInvalid, name);
            assert_fails(host.stage(&[host.put("a.rpm", content)]), ArchiveInvalid, name);
            let message = assert_fails(host.stage(&[url_source("file:///a.rpm", b"other")]), DigestMismatch, name);
            // Nobody should be led to pin a page.
            assert!(!(name.contains("HTML") && message.contains(&sha256(content))), "{message}");
        }
    }
}

#[test]
fn damaged_and_missing_archives_are_refused() {
    let host = Host::new(Shape::Tree);
    let archive = tar(&[file("a", &"x".repeat(2000))]);
    assert_fails(host.unpack(&archive[..1000]), ArchiveInvalid, "middle of \"a\"");
    for compress in COMPRESSORS {
        let packed = compress(&archive);
        assert_fails(host.unpack(&packed[..packed.len() - 3]), ArchiveInvalid, "damaged or cut short");
    }
    for content in [b"text".to_vec(), Vec::new(), tar(&[])] {
        assert_fails(host.unpack(&content), ArchiveInvalid, "neither an executable nor a tar");
    }
    assert_fails(host.stage(&[url_source("file:///absent", b"")]), Download, "No such file");
    assert_fails(host.stage(&[url_source("file:///staging", b"")]), Download, "not a regular file");
    assert_fails(host.stage(&[url_source("file://relative", b"")]), Download, "three slashes");
    assert_fails(host.stage(&[]), ArchiveInvalid, "no source");
}

#[test]
fn limits_hold_over_all_sources() {
    let mut host = Host::new(Shape::Tree);
    let usual = host.limits;
    let source = host.put("payload", &tar(&[file("a/b", &"x".repeat(1024))]));
    let twice = [source.clone(), source];
    host.limits.unpacked_bytes = 2048;
    host.stage(&twice).unwrap();
    host.limits.unpacked_bytes = 2047;
    assert_fails(host.stage(&twice), ArchiveTooLarge, "limit of 2047 bytes");
    assert_fails(host.unpack(&zstd(&b"#!".repeat(1 << 20))), ArchiveTooLarge, "unpacks to more");
    host.limits = sandbar_payload::Limits { entries: 2, ..usual };
    assert_fails(host.unpack(&tar(&[file("a/b/c", "")])), ArchiveTooLarge, "more entries than the limit of 2");
    host.limits = sandbar_payload::Limits { download_bytes: 4096, ..usual };
    let source = host.put("payload", &tar(&[file("a", &"x".repeat(1024))]));
    assert_fails(host.stage(&[source.clone(), source]), ArchiveTooLarge, "limit of 4 KiB");
}

#[test]
fn headers_and_windows_that_would_fill_the_memory_are_refused() {
    let mut host = Host::new(Shape::Tree);
    let huge = "x".repeat(2 << 20);
    for kind in [EntryType::XHeader, EntryType::GNULongName, EntryType::GNULongLink] {
        assert_fails(host.unpack(&tar(&[(kind, "h", &huge), file("a", "")])), ArchiveTooLarge, "header is larger");
    }
    let archive = tar(&[file("a", "x")]);
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(26).unwrap();
    encoder.write_all(&archive).unwrap();
    assert_fails(host.unpack(&encoder.finish().unwrap()), ArchiveTooLarge, "window above the limit of 32 MiB");
    let packed = liblzma::encode_all(&archive[..], 3).unwrap();
    host.limits.window_bytes = 4 << 20;
    host.unpack(&packed).unwrap();
    host.limits.window_bytes = 2 << 20;
    assert_fails(host.unpack(&packed), ArchiveTooLarge, "window above the limit of 2 MiB");
}

#[test]
fn the_window_may_grow_with_the_memory_limit() {
    let (mut host, archive) = (Host::new(Shape::Tree), tar(&[file("a", "x")]));
    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.window_log(27).and_then(|()| long.write_all(&archive)).unwrap();
    let mut options = liblzma::stream::LzmaOptions::new_preset(0).unwrap();
    let mut filters = liblzma::stream::Filters::new();
    filters.lzma2(options.dict_size(64 << 20));
    let stream = liblzma::stream::Stream::new_stream_encoder(&filters, liblzma::stream::Check::Crc64).unwrap();
    let mut best = liblzma::write::XzEncoder::new_stream(Vec::new(), stream);
    best.write_all(&archive).unwrap();
    let (long, best) = (long.finish().unwrap(), best.finish().unwrap());
    for (mebibytes, fit) in [(64, [false, false]), (128, [true, false]), (192, [true, true]), (256, [true, true])] {
        host.limits.window_bytes = sandbar_payload::Limits::within_memory(mebibytes << 20).window_bytes;
        assert_eq!([&best, &long].map(|packed| host.unpack(packed).is_ok()), fit, "{mebibytes}");
    }
}

#[test]
fn sparse_files_from_gnu_tar_keep_their_content_and_holes() {
    let mut host = Host::new(Shape::Tree);
    let image = File::create(host.root.path().join("disk")).unwrap();
    image.set_len(8 << 20).unwrap();
    image.write_all_at(b"first", 1 << 20).unwrap();
    image.write_all_at(b"second", 5 << 20).unwrap();
    let root = host.root.path().to_owned();
    let pack = |options: &[&str]| {
        Command::new("tar").current_dir(&root).args(["-cSf", "-"]).args(options).arg("disk").output().unwrap().stdout
    };
    for format in ["--format=gnu", "--format=pax"] {
        host.limits.unpacked_bytes = 8 << 20;
        host.unpack(&pack(&[format])).unwrap();
        assert!(fs::read(host.path("disk")).unwrap() == fs::read(root.join("disk")).unwrap(), "{format}");
        assert!(fs::metadata(host.path("disk")).unwrap().blocks() < 1024, "{format}");
        host.limits.unpacked_bytes = 1 << 20;
        assert_fails(host.unpack(&pack(&[format])), ArchiveTooLarge, "unpacks to more");
    }
    assert_fails(host.unpack(&pack(&["--format=pax", "--sparse-version=0.1"])), ArchiveInvalid, "obsolete");
}

#[test]
fn cancelling_stops_between_entries() {
    let mut host = Host::new(Shape::Tree);
    let first = host.path("a");
    host.cancelled = Box::new(move || first.exists());
    assert_fails(host.unpack(&tar(&[file("a", "x"), file("b", "x")])), Cancelled, "cancelled");
}

#[test]
fn a_sysext_keeps_absolute_links_but_never_follows_them() {
    let host = Host::new(Shape::Sysext);
    host.unpack(&tar(&[link("usr/bin/shim", "/opt/kata/bin/shim"), link("usr/bin/alias", "shim")])).unwrap();
    assert_eq!(host.listing(), ["usr/bin/alias->shim", "usr/bin/shim->/opt/kata/bin/shim"]);
    let outside = host.root.path().to_str().unwrap();
    assert_fails(host.unpack(&tar(&[link("a", outside), file("a/x", "")])), ArchiveInvalid, "\"a/x\"");
    assert_fails(host.unpack(&tar(&[link("a", "../x")])), ArchiveInvalid, "outside the archive");
}

#[test]
fn a_sysext_that_is_no_tar_is_a_disk_image() {
    let host = Host::new(Shape::Sysext);
    // ext4 and erofs start with 1024 zeros, as an empty tar does.
    let image = [vec![0; 1024], b"superblock".to_vec(), vec![0; 1 << 20]].concat();
    for packed in [image.clone(), zstd(&image)] {
        host.unpack(&packed).unwrap();
        assert!(fs::read(host.path("image.raw")).unwrap() == image);
    }
    let source = host.put("image", &image);
    assert_fails(host.stage(&[source.clone(), source]), ArchiveInvalid, "only source");
}

#[test]
fn rpms_are_kept_flat_and_all_else_is_dropped() {
    let host = Host::new(Shape::Rpms);
    let archive =
        tar(&[file("x/a.rpm", "a"), file("y/a.rpm", "a"), file("x/README", ""), link("x/b.rpm", "/etc/passwd")]);
    host.stage(&[host.put("all.tar", &archive), host.put("c.rpm", b"c")]).unwrap();
    assert_eq!(host.listing(), ["a.rpm=a", "c.rpm=c"]);
    assert_fails(host.unpack(&tar(&[file("README", "")])), ArchiveInvalid, "no *.rpm files");
    assert_fails(host.unpack(&tar(&[file("x/a.rpm", "1"), file("y/a.rpm", "2")])), ArchiveInvalid, "two different");
}
