//! Properties over generated archives. The seeds are fixed, so a failure repeats.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use sandbar_payload::ErrorKind::{ArchiveInvalid, ArchiveTooLarge};
use sandbar_payload::{Shape, Source};
use tar::EntryType;

use crate::fixtures::{COMPRESSORS, Host, file, link, listing, names, tar};
use crate::images::Registry;

type Entry = (EntryType, String, String);

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Few names, so that entries often meet. `ROOT` stands for the host's root.
fn entry() -> impl Strategy<Value = Entry> {
    use EntryType::{Directory, Fifo, Link, Regular, Symlink};
    let name = prop_oneof![
        30 => select(&["a", "b", "c"][..]),
        3 => select(&["outside", "secret", "a.rpm", ".wh.a", ".wh..wh..opq", ".wh.outside", ".wh...", ".", "..", ""][..]),
    ];
    let target = prop_oneof![
        4 => vec(select(&["a", "b", "c", ".", ".."][..]), 1..4).prop_map(|parts| parts.join("/")),
        1 => select(&["../../outside", "../..", "ROOT", "ROOT/outside/secret", "/opt/kata/..", "a/secret"][..])
            .prop_map(String::from),
    ];
    let kind =
        prop_oneof![8 => Just(Symlink), 6 => Just(Regular), 4 => Just(Directory), 1 => select(&[Link, Fifo][..])];
    (kind, vec(name, 1..4).prop_map(|parts| parts.join("/")), target)
}

fn pack(host: &Host, entries: &[Entry]) -> Vec<u8> {
    let root = host.root.path().to_str().unwrap();
    let texts: Vec<_> = entries.iter().map(|(_, _, text)| text.replace("ROOT", root)).collect();
    tar(&entries.iter().zip(&texts).map(|((kind, name, _), text)| (*kind, &**name, &**text)).collect::<Vec<_>>())
}

/// Asks the kernel where each link leads.
fn assert_links_stay_inside(top: &Path, directory: &Path) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_symlink() {
            assert!(path.canonicalize().ok().is_none_or(|real| real.starts_with(top)), "{}", path.display());
        } else if path.is_dir() {
            assert_links_stay_inside(top, &path);
        }
    }
}

fn assert_confined(host: &Host, sources: &[Source]) {
    let outside = host.root.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret"), "kept").unwrap();
    fs::create_dir(host.dir()).unwrap();
    let before = names(host.root.path());
    match host.stage(sources) {
        Ok(()) if host.shape == Shape::Sysext => {}
        Ok(()) => assert_links_stay_inside(&host.path("").canonicalize().unwrap(), &host.path("")),
        Err(error) => assert!([ArchiveInvalid, ArchiveTooLarge].contains(&error.kind), "{error:?}"),
    }
    assert_eq!(names(host.root.path()), before);
    assert!(names(&host.dir()).iter().all(|name| ["files", "layers", "manifest"].contains(&&**name)));
    assert_eq!(listing(&outside), ["secret=kept"]);
    assert_eq!(fs::metadata(outside.join("secret")).unwrap().nlink(), 1);
}

fn shape() -> impl Strategy<Value = Shape> {
    prop_oneof![4 => Just(Shape::Tree), 2 => Just(Shape::Sysext), 1 => Just(Shape::Rpms)]
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn tars_write_nothing_outside(shape in shape(), tars in vec(vec(entry(), 1..6), 1..3)) {
        let host = Host::new(shape);
        let sources: Vec<_> =
            tars.iter().enumerate().map(|(index, entries)| host.put(&format!("{index}"), &pack(&host, entries))).collect();
        assert_confined(&host, &sources);
    }

    #[test]
    fn damaged_archives_never_panic(
        changes in vec((any::<Index>(), any::<u8>()), 1..6),
        compress in proptest::option::of(select(&COMPRESSORS[..])),
        late_change in proptest::option::weighted(0.2, any::<Index>()),
    ) {
        let records = "22 GNU.sparse.major=1\n21 GNU.sparse.name=s\n26 GNU.sparse.realsize=99\n";
        let sparse = format!("{:\0<512}data", "1\n10\n4\n");
        let mut bytes =
            tar(&[(EntryType::XHeader, "x", records), file("s", &sparse), link("l", "s"), file("d/f", "text")]);
        let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        for (at, byte) in changes {
            bytes[*at.get(&used)] = byte;
        }
        // A wrong checksum would stop the parser before it met the damage.
        for block in bytes.chunks_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            block.copy_from_slice(header.as_bytes());
        }
        let mut bytes = compress.map_or(bytes.clone(), |compress| compress(&bytes));
        if let Some(at) = late_change {
            *at.get_mut(&mut bytes) ^= 0x55;
        }
        let mut host = Host::new(Shape::Tree);
        host.limits.unpacked_bytes = 1 << 20;
        assert_confined(&host, &[host.put("payload", &bytes)]);
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn layers_write_and_remove_nothing_outside(shape in shape(), layers in vec(vec(entry(), 1..5), 1..4)) {
        let host = Host::new(shape);
        let mut registry = Registry::default();
        let image = registry.image("amd64", &layers.iter().map(|entries| pack(&host, entries)).collect::<Vec<_>>());
        let server = registry.serve();
        assert_confined(&host, &[server.image(&image)]);
    }
}
