//! Comparing a staged tree with its manifest.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use sandbar_payload::{Integrity, Shape, check, is_named_for};

use crate::fixtures::{Host, file, gzip, link, sha256, tar, url_source};

fn difference(host: &Host) -> Option<String> {
    match check(&host.dir(), usize::MAX).unwrap() {
        Integrity::Intact => None,
        Integrity::IntactSoFar => panic!("a whole check stopped early"),
        Integrity::Damaged(difference) => Some(difference),
    }
}

fn after(change: impl Fn(&Host) -> std::io::Result<()>) -> Option<String> {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("bin/a b%", "one"), link("bin/link", "a b%")])).unwrap();
    change(&host).unwrap();
    difference(&host)
}

#[test]
fn each_kind_of_change_is_named() {
    let name = "bin/a b%";
    let changed = |what: &str| Some(format!("the {what} has changed"));
    assert_eq!(after(|host| fs::write(host.path("extra"), "")), None);
    assert_eq!(after(|host| fs::remove_file(host.path(name))).unwrap(), "\"bin/a b%\" is missing");
    assert_eq!(after(|host| fs::remove_dir_all(host.path(""))).unwrap(), "the directory of files is missing");
    assert_eq!(after(|host| fs::write(host.path(name), "longer")), changed("size of \"bin/a b%\""));
    assert_eq!(after(|host| fs::write(host.path(name), "two")), changed("modification time of \"bin/a b%\""));
    assert_eq!(
        after(|host| fs::set_permissions(host.path("bin"), Permissions::from_mode(0o700))),
        changed("mode of \"bin\"")
    );
    assert_eq!(
        after(|host| fs::remove_file(host.path("bin/link")).and_then(|()| symlink("other", host.path("bin/link")))),
        changed("target of \"bin/link\"")
    );
    assert_eq!(
        after(|host| fs::rename(host.path("bin"), host.path("moved")).and_then(|()| symlink("moved", host.path("bin")))),
        changed("type of \"bin\"")
    );
}

#[test]
fn a_manifest_that_is_missing_cut_or_altered_is_a_difference() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("a", "one")])).unwrap();
    let path = host.dir().join("manifest");
    let whole = fs::read(&path).unwrap();
    for index in 0..whole.len() {
        let mut altered = whole.clone();
        altered[index] ^= 1;
        for damaged in [&whole[..index], &altered] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(difference(&host).unwrap(), "the manifest is damaged", "at {index}");
        }
    }
    fs::remove_file(path).unwrap();
    assert_eq!(difference(&host).unwrap(), "the manifest is missing");
}

/// Nodes keep their manifests across upgrades of the agent.
#[test]
fn version_1_stays_readable() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("bin/é x", "one"), link("l", "bin/é x")])).unwrap();
    let lines = "sandbar-manifest 1\n. directory 755\n./bin directory 755\n\
        ./bin/%C3%A9%20x file 644 3 1700000000.000000000\n./l link bin/%C3%A9%20x\n";
    fs::write(host.dir().join("manifest"), format!("{lines}end {}\n", sha256(lines.as_bytes()))).unwrap();
    assert_eq!(difference(&host), None);
}

#[test]
fn a_manifest_is_written_as_version_1_was() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("é \t\x7f%!\"#~\\", "one")])).unwrap();
    let lines = "sandbar-manifest 1\n. directory 755\n./%C3%A9%20%09%7F%25!\"#~\\ file 644 3 1700000000.000000000\n";
    let written = fs::read_to_string(host.dir().join("manifest")).unwrap();
    assert_eq!(written, format!("{lines}end {}\n", sha256(lines.as_bytes())));
}

#[test]
fn a_bounded_check_looks_no_further_than_asked() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("a/b/c", "one")])).unwrap();
    let within = |entries| check(&host.dir(), entries).unwrap();
    assert_eq!((within(0), within(3), within(4)), (Integrity::IntactSoFar, Integrity::IntactSoFar, Integrity::Intact));
    fs::remove_dir_all(host.path("a/b")).unwrap();
    assert_eq!((within(2), within(3)), (Integrity::IntactSoFar, Integrity::Damaged("\"a/b\" is missing".into())));
}

#[test]
fn a_corrected_url_shows_only_where_it_would_rename_a_program() {
    let host = Host::new(Shape::Tree);
    let fits = |names: &[&str]| {
        let sources: Vec<_> = names.iter().map(|name| url_source(&format!("https://a.example/{name}"), b"")).collect();
        is_named_for(&host.dir(), &sources)
    };
    host.stage(&[host.put("runsc.gz", &gzip(b"#!1")), host.put("download", b"#!2")]).unwrap();
    assert!(fits(&["mirror/runsc.zst", "download?again"]));
    assert!(!fits(&["runsc.gz", "containerd-shim-runsc-v1"]));

    // Reproducible builds give every entry the time 0.
    let mut builder = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o755);
    header.set_size(3);
    builder.append_data(&mut header, "runsc", &b"#!1"[..]).unwrap();
    host.unpack(&builder.into_inner().unwrap()).unwrap();
    assert!(fits(&["other.tar"]));
}
