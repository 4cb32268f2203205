//! Staging on a small filesystem of its own.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::statvfs::statvfs;
use sandbar_payload::ErrorKind::DiskFull;
use sandbar_payload::{Direct, Reserve, Shape};

use crate::fixtures::{Host, assert_fails, file, hard_link, link, tar, url_source, zstd};
use crate::server::{Server, reply};

const MIB: u64 = 1 << 20;

/// 100 MiB and 1,000 inodes, mounted in the namespace of a process that ends with this value.
struct Small {
    holder: Child,
    path: PathBuf,
}

impl Small {
    fn new() -> Self {
        let script = "mount -t tmpfs -o size=100m,nr_inodes=1000 none /tmp && echo && read -r _";
        let mut command = Command::new("unshare");
        let mut holder =
            command.args(["-rm", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("these tests need a mount namespace");
        Self { path: format!("/proc/{}/root/tmp", holder.id()).into(), holder }
    }
}

impl Drop for Small {
    fn drop(&mut self) {
        // This closes its input.
        self.holder.wait().unwrap();
    }
}

fn free_bytes(path: &PathBuf) -> u64 {
    statvfs(path).map(|stat| stat.blocks_available() * stat.fragment_size()).unwrap()
}

fn host() -> Host {
    let mut host = Host::new(Shape::Tree);
    host.limits.reserve = Reserve::KUBELET_DEFAULT;
    host
}

#[test]
fn staging_stays_above_the_threshold_frees_its_files_and_says_what_is_missing() {
    let (disk, mut host) = (Small::new(), host());
    fs::write(disk.path.join("images"), vec![1; 70 << 20]).unwrap();
    let watched = disk.path.clone();
    host.cancelled = Box::new(move || free_bytes(&watched) < 15 * MIB);
    let ten = "x".repeat(10 << 20);
    let archive = zstd(&tar(&[
        file("a", &ten),
        file("b", &ten),
        file("c", &ten[1 << 19..]),
        hard_link("d", "c"),
        link("e", "d"),
    ]));
    let body = archive.clone();
    let server = Server::plain(move |_| reply("200 OK", &body));
    let stage = || host.stage_in(&disk.path, &[url_source(&server.url("/"), &archive)], &Direct);

    assert_fails(stage(), DiskFull, "lacks 17 MiB: staging takes at least 30 MiB, and 17 MiB must stay free");
    assert_eq!(free_bytes(&disk.path).div_ceil(MIB), 30);
    let images = fs::File::options().write(true).open(disk.path.join("images")).unwrap();
    images.set_len(54 * MIB).unwrap();
    assert_fails(stage(), DiskFull, "lacks 1 MiB");
    assert_eq!(server.seen().len(), 1, "nothing is fetched again until there is room");
    images.set_len(53 * MIB).unwrap();
    stage().unwrap();
}

#[test]
fn inodes_have_a_reserve_too() {
    let (disk, host) = (Small::new(), host());
    let names: Vec<_> = (0..1200).map(|number| number.to_string()).collect();
    let stage = |count: usize| {
        let archive = tar(&names[..count].iter().map(|name| file(name, "")).collect::<Vec<_>>());
        host.stage_in(&disk.path, &[host.put("payload", &archive)], &Direct)
    };
    stage(900).unwrap();
    assert_fails(stage(1200), DiskFull, "staging takes at least 1200 inodes, and 60 inodes must stay free");
    assert!(statvfs(&disk.path).unwrap().files_free() > 990);
}
