//! What archives become, and which are refused.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::process::Command;

use sandbar_payload::ErrorKind::{ArchiveInvalid, ArchiveTooLarge, Cancelled, DigestMismatch, DiskFull, Download};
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
fn a_wrong_digest_is_reported_before_anything_is_unpacked() {
    let host = Host::new(Shape::Tree);
    for content in [tar(&[file("a", "x")]), b"<html>".to_vec()] {
        host.put("payload", &content);
        assert_fails(host.stage(&[url_source("file:///payload", b"other")]), DigestMismatch, &sha256(&content));
        assert!(host.listing().is_empty());
    }
}

#[test]
fn a_host_file_that_changes_after_its_check_is_refused() {
    let mut host = Host::new(Shape::Tree);
    let (payload, first) = (host.root.path().join("payload"), host.path("a"));
    host.cancelled = Box::new(move || {
        if first.exists() {
            File::options().append(true).open(&payload).unwrap().write_all(&[0]).unwrap();
        }
        false
    });
    assert_fails(host.unpack(&tar(&[file("a", "x")])), DigestMismatch, "changed while it was read");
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
    for content in [b"<html>".to_vec(), Vec::new(), tar(&[])] {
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
fn the_disk_keeps_its_reserve() {
    let mut host = Host::new(Shape::Tree);
    host.limits.reserve_bytes = Some(u64::MAX);
    assert_fails(host.unpack(&tar(&[file("a", "x")])), DiskFull, "free some");
    assert!(host.listing().is_empty());
}

#[test]
fn cancelling_stops_between_entries() {
    let mut host = Host::new(Shape::Tree);
    let first = host.path("a");
    host.cancelled = Box::new(move || first.exists());
    assert_fails(host.unpack(&tar(&[file("a", "x"), file("b", "x")])), Cancelled, "cancelled");
    assert!(!host.path("b").exists());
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
