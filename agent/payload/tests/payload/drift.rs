//! Comparing a staged tree with its manifest.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use sandbar_payload::{Shape, check};

use crate::fixtures::{Host, file, link, sha256, tar};

fn after(change: impl Fn(&Host) -> std::io::Result<()>) -> Option<String> {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("bin/a b%", "one"), link("bin/link", "a b%")])).unwrap();
    change(&host).unwrap();
    check(&host.dir()).unwrap()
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
            assert_eq!(check(&host.dir()).unwrap().unwrap(), "the manifest is damaged", "at {index}");
        }
    }
    fs::remove_file(path).unwrap();
    assert_eq!(check(&host.dir()).unwrap().unwrap(), "the manifest is missing");
}

/// Nodes keep their manifests across upgrades of the agent.
#[test]
fn version_1_stays_readable() {
    let host = Host::new(Shape::Tree);
    host.unpack(&tar(&[file("bin/é x", "one"), link("l", "bin/é x")])).unwrap();
    let lines = "sandbar-manifest 1\n. directory 755\n./bin directory 755\n\
        ./bin/%C3%A9%20x file 644 3 1700000000.000000000\n./l link bin/%C3%A9%20x\n";
    fs::write(host.dir().join("manifest"), format!("{lines}end {}\n", sha256(lines.as_bytes()))).unwrap();
    assert_eq!(check(&host.dir()).unwrap(), None);
}
