//! The agent stages archives of the real releases' sizes, and so do the fastest tools.

use std::fs::{self, File};
use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sandbar_api::SandboxNode;
use sandbar_tests::{json, objects, wait_until};

use super::release::{GVISOR, Release};
use super::{Bench, ROUNDS, agent, is_prepared, is_told_of};
use crate::table::percentile;

const BZIP2: &str = "gvisor.tar.bz2";
const TENFOLD: &str = "kata-tenfold.tar.zst";
const GVISOR_WINDOW_KIB: u32 = 128 << 10;
const PEAK_MIB: u32 = 64;

const BUSY_CORES: &str = "for _ in $(seq $(nproc)); do awk 'BEGIN { while (i++ < 1e7); }' & done; wait";
const BUSY_DISK: &str = "dd if=/dev/zero of=/tmp/file bs=1M count=512 conv=fsync 2>/dev/null";

impl Bench<'_> {
    /// Returns what the tools take for [`GVISOR`].
    pub(super) fn stage_releases(&mut self) -> Result<Duration> {
        self.pause(true);
        self.node.join();
        self.stage_nothing_much();
        for (name, tool, rounds) in
            [(BZIP2, "lbzip2", 1), ("kata.tar.xz", "xz -T0", 1), ("kata.tar.gz", "pigz", ROUNDS)]
        {
            let (_, peak) = self.race(name, tool, rounds)?;
            self.table.limit_memory("- the agent's peak RSS", peak, PEAK_MIB);
        }
        let (_, once) = self.race("kata.tar.zst", "zstd", ROUNDS)?;
        self.table.limit_memory("- the agent's peak RSS", once, PEAK_MIB);
        let (_, tenfold) = self.race(TENFOLD, "zstd", 1)?;
        self.table.compare_memory("- the agent's peak RSS", tenfold, (once, "at a tenth of the size"), 1.1);
        let (floor, peak) = self.race(GVISOR, "zstd", ROUNDS)?;
        self.table.limit_memory("- the agent's peak RSS", peak, PEAK_MIB);
        self.table.limit_memory("- without its window of 128 MiB", peak.saturating_sub(GVISOR_WINDOW_KIB), PEAK_MIB);

        let slow = Release::serve(self.cluster, GVISOR)?.slowed(self.cluster)?;
        let (download, (took, _)) = (self.bare_download(&slow)?, self.stage(&slow)?);
        self.table.compare("The same at 100 Mbit/s", took, (download, "for the download alone"), 1.1);
        self.yield_to_a_pod()?;
        self.disable();
        self.pause(false);
        Ok(floor)
    }

    /// Returns the tool's time, and the agent's peak RSS.
    fn race(&mut self, name: &str, tool: &str, rounds: usize) -> Result<(Duration, u32)> {
        let (release, mut ours, mut theirs, mut peak) =
            (Release::serve(self.cluster, name)?, Vec::new(), Vec::new(), 0);
        for _ in 0..rounds {
            theirs.push(self.bare_staging(&release, tool)?);
            let (time, rss) = self.stage(&release)?;
            ours.push(time);
            peak = peak.max(rss);
        }
        let (ours, theirs) = (percentile(ours, 50), percentile(theirs, 50));
        let measure = format!("Staging `{name}`, {} MB", release.megabytes);
        self.table.compare(&measure, ours, (theirs, &format!("with `{tool}`")), 1.1);
        Ok((theirs, peak))
    }

    /// From the node's spec to its report. Also returns the agent's peak RSS in that time.
    fn stage(&self, release: &Release) -> Result<(Duration, u32)> {
        let reset_peak = self.root.join(format!("proc/{}/clear_refs", agent(&self.root)?.pid));
        File::options().write(true).open(reset_peak)?.write_all(b"5")?;
        let (sources, mut feed, began) = ([release.payload.source()], self.feed::<SandboxNode>()?, Instant::now());
        self.set_sources(&sources);
        let told = feed.time(began, "the new spec", |report| is_told_of(report, &sources))?;
        let ended = feed.time(began, "staging", |it| is_prepared(it) || it["status"]["next"]["state"] == "Failed")?;
        ensure!(is_prepared(feed.last()), "staging failed: {}", feed.last()["status"]["next"]);
        let peak = self.usage()?.peak;
        self.stage_nothing_much();
        Ok((ended.saturating_sub(told), peak))
    }

    /// Leaves the agent with nothing to delete, and the disk with nothing to write.
    fn stage_nothing_much(&self) {
        let sources = [self.cluster.gvisor().source()];
        self.set_sources(&sources);
        self.wait_until_prepared(&sources);
        self.wait_for_payloads("the others to go", |names| names.len() == 1);
        nix::unistd::sync();
    }

    fn wait_for_payloads(&self, what: &str, check: impl Fn(&[String]) -> bool) {
        wait_until(what, || {
            let entries = fs::read_dir(self.root.join("var/lib/sandbar/payloads")).into_iter().flatten().flatten();
            let names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
            if check(&names) { Ok(()) } else { Err(names.join(" ")) }
        });
    }

    fn yield_to_a_pod(&mut self) -> Result<()> {
        let mut manifest = objects::pod("busy", self.node.name());
        manifest["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}});
        let pod = self.cluster.run_pod(&manifest);
        for (what, script, name) in
            [("computes on all cores", BUSY_CORES, BZIP2), ("writes 512 MiB", BUSY_DISK, TENFOLD)]
        {
            let work = || {
                let now = "cut -d' ' -f1 /proc/uptime";
                let times = pod.sh(&format!("{now}; {script}; {now}; rm -f /tmp/file; sync"));
                let times: Vec<f64> = times.lines().map(str::parse).collect::<Result<_, _>>()?;
                anyhow::Ok(Duration::from_secs_f64(times[1] - times[0]))
            };
            let (release, alone) = (Release::serve(self.cluster, name)?, work()?);
            self.set_sources(&[release.payload.source()]);
            self.wait_for_payloads("staging to begin", |names| names.iter().any(|name| name.ends_with(".downloads")));
            sleep(Duration::from_millis(500));
            self.table.relate(&format!("A pod that {what}, while `{name}` is staged"), work()?, (alone, "alone"));
            self.stage_nothing_much();
        }
        pod.delete();
        Ok(())
    }
}
