//! The least that any installer must do.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use sandbar_agent::host::{Cri, Linux};
use sandbar_tests::{Object, json, objects, run};
use tokio::runtime::Handle;

use super::Bench;
use super::release::Release;
use crate::feed::Feed;

const SOCKET: &str = "/run/containerd/containerd.sock";

impl Bench<'_> {
    /// All at once, in a pipeline, onto the node's disk.
    pub(super) fn bare_staging(&self, release: &Release, tool: &str) -> Result<Duration> {
        let algorithm = release.payload.digest.split(':').next().unwrap_or_default();
        let unpack = format!("| tee >(openssl dgst -{algorithm} >/dev/null) | {tool} -d | tar -x; sync -f .");
        self.download_and(release, &unpack)
    }

    pub(super) fn bare_download(&self, release: &Release) -> Result<Duration> {
        self.download_and(release, ">/dev/null")
    }

    /// It leaves the disk with nothing to write, as it finds it.
    fn download_and(&self, release: &Release, rest: &str) -> Result<Duration> {
        let (directory, url) = (self.cluster.directory().join("unpacked"), &release.payload.url);
        fs::create_dir(&directory)?;
        let now = "${EPOCHREALTIME//[!0-9]}";
        let script = format!("cd \"$0\"; began={now}; curl -fsS --noproxy '*' {url} {rest}; echo $(({now} - began))");
        let micros = run(self.cluster.command("bash").args(["-eo", "pipefail", "-c", &script]).arg(&directory));
        fs::remove_dir_all(directory)?;
        nix::unistd::sync();
        Ok(Duration::from_micros(micros.parse()?))
    }

    /// Until the CRI answers. The node notes the start, so that the way into it does not count.
    pub(super) fn bare_restart(&self) -> Result<Duration> {
        let host = Linux::new(&self.root, self.cluster.block_on(async { Handle::current() }));
        let micros = self.node.sh("echo ${EPOCHREALTIME//[!0-9]}; exec systemctl restart containerd");
        let began = SystemTime::UNIX_EPOCH + Duration::from_micros(micros.parse()?);
        while let Err(error) = host.ask_cri(Path::new(SOCKET)) {
            ensure!(began.elapsed()? < Duration::from_mins(1), "containerd did not come back: {error}");
            sleep(Duration::from_millis(5));
        }
        Ok(began.elapsed()?)
    }

    /// Until the API shows it Ready. Like a probe, it skips the scheduler.
    pub(super) fn bare_sandbox(&self) -> Result<Duration> {
        let placed = json!({"spec": {"runtimeClassName": "gvisor", "nodeName": self.node.name()}});
        let (mut feed, began) = (Feed::of::<Pod>(self.cluster, "baseline"), Instant::now());
        self.cluster.apply(&objects::merge(objects::pod("baseline", self.node.name()), &placed));
        let took = feed.time(began, "a sandboxed pod", |pod| pod.is("Ready"))?;
        self.cluster.delete("pod", "baseline");
        self.cluster.wait_until_gone("pod", "baseline");
        Ok(took)
    }
}
