//! The nydus snapshotter, which lets a guest pull images. Kata's release archives lack it.

use anyhow::Result;
use sandbar_api::{Snapshotter, SnapshotterType, Source};

use super::arch::Arch;
use super::server::Server;

/// The one that Kata 4.1 is tested with.
const VERSION: &str = "v0.15.15";
const REPOSITORY: &str = "containerd/nydus-snapshotter";
/// Not plain `nydus`, which another installer may have on the node while sandbar moves in.
pub const NAME: &str = "nydus-for-sandbar";

pub fn snapshotter() -> Snapshotter {
    let program = Some("bin/containerd-nydus-grpc".to_owned());
    Snapshotter { program, ..Snapshotter::new(NAME, SnapshotterType::Nydus) }
}

pub fn sources(server: &Server, arches: &[Arch]) -> Result<Vec<Source>> {
    let directory = server.mirror.map_or_else(
        || format!("https://github.com/{REPOSITORY}/releases/download/{VERSION}"),
        |mirror| format!("{mirror}/nydus-snapshotter"),
    );
    // Only amd64 has a build that does without the node's C library.
    let build = |arch: Arch| if arch == Arch::Amd64 { "static" } else { arch.name() };
    let files = arches.iter().map(|&arch| (format!("nydus-snapshotter-{VERSION}-linux-{}.tar.gz", build(arch)), arch));
    let index = format!("https://api.github.com/repos/{REPOSITORY}/releases/tags/{VERSION}");
    server.assets(
        &index,
        &directory,
        files,
        "a handler whose guest pulls images needs it, so check --mirror and --arch",
    )
}
