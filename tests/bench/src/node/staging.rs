//! The agent unpacks a large archive from its node's disk, and so do the usual tools.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use sandbar_api::SandboxNode;
use sandbar_tests::{Payload, objects, run};

use super::{Bench, is_prepared};
use crate::feed::Feed;
use crate::table::mib;

const NAME: &str = "large.tar.zst";
/// Random bytes. As base64 they grow by a third, and zstd takes that back.
const ARCHIVE_BYTES: u32 = 1 << 30;
const FILES: u32 = 1000;

impl Bench<'_> {
    pub(super) fn stage_archives(&mut self) -> Result<()> {
        self.pause(true);
        let few = self.stage(FILES)?;
        self.table.limit_memory("- the agent's peak RSS", few, 64);
        let many = self.stage(10 * FILES)?;
        self.table.judge("- the agent's peak RSS", &mib(many), &mib(few), "within 1 MiB", many <= few + 1024);
        Ok(())
    }

    /// Returns the peak RSS of an agent that has done nothing else.
    fn stage(&mut self, files: u32) -> Result<u32> {
        let noise =
            format!("openssl enc -aes-128-ctr -K {files:032} -iv {files:032} -in <(head -c {ARCHIVE_BYTES} /dev/zero)");
        let script = format!("{noise} | base64 -w 0 | split -a 4 -b {}", ARCHIVE_BYTES / 3 * 4 / files + 1);
        let digest = self.cluster.publish_gvisor_with("large", &script).digest;
        let archive = self.cluster.directory().join("files").join(NAME);
        fs::copy(&archive, self.root.join("srv").join(NAME))?;
        self.replace_agent();
        let baseline = unpack_with_tools(&archive, &self.cluster.directory().join("unpacked"))?;

        let (began, mut feed) = (Instant::now(), Feed::of::<SandboxNode>(self.cluster, self.node.name()));
        feed.time(began, "the SandboxNode", |_| true)?;
        let (old, began) = (feed.last()["metadata"]["generation"].clone(), Instant::now());
        self.cluster
            .apply(&objects::gvisor_extension("gvisor", &Payload { url: format!("file:///srv/{NAME}"), digest }));
        let took = feed.time(began, "staging", |it| it["metadata"]["generation"] != old && is_prepared(it))?;
        let measure = format!("Staging a 1 GiB `.tar.zst` of {files} files");
        self.table.compare(&measure, took, (baseline, "for `sha256sum`, `tar` and `sync`"), 1.2);
        Ok(self.agent()?.peak)
    }
}

/// It leaves the disk with nothing to write, as it finds it.
fn unpack_with_tools(archive: &Path, directory: &Path) -> Result<Duration> {
    fs::create_dir(directory)?;
    run(&mut Command::new("sync"));
    let began = Instant::now();
    run(Command::new("sha256sum").arg(archive));
    run(Command::new("tar").arg("-xf").arg(archive).current_dir(directory));
    run(&mut Command::new("sync"));
    let took = began.elapsed();
    fs::remove_dir_all(directory)?;
    run(&mut Command::new("sync"));
    Ok(took)
}
