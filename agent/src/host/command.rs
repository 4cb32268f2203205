//! Runs the host's own programs, in the host's mount namespace.
//!
//! Only a process with one thread may change its mount namespace, so the agent starts itself as
//! `host-exec`, which enters and then becomes the program. No shell reads the arguments.

use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nix::sched::{CloneFlags, setns};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Output;

pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin";
const OUTPUT_LIMIT: u64 = 4 << 20;

pub(super) async fn run(host_root: &Path, command: &[&str], timeout: Duration) -> io::Result<Output> {
    let mut child = tokio::process::Command::new("/proc/self/exe")
        .env_clear()
        .arg("--host-root")
        .arg(host_root)
        .args(["host-exec", "--"])
        .args(command)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let finished = async { tokio::try_join!(child.wait(), read_start(stdout), read_start(stderr)) };
    let (status, stdout, stderr) = tokio::time::timeout(timeout, finished)
        .await
        .map_err(|_| io::Error::other(format!("it did not finish within {}s", timeout.as_secs())))??;
    Ok(Output { success: status.success(), stdout, stderr })
}

async fn read_start(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(OUTPUT_LIMIT).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The `host-exec` side. It returns only if it fails.
pub fn exec_on_host(host_root: &Path, program: &str, arguments: &[String]) -> io::Result<Infallible> {
    if host_root != Path::new("/") {
        setns(File::open(host_root.join("proc/1/ns/mnt"))?, CloneFlags::CLONE_NEWNS)?;
    }
    Err(std::process::Command::new(program)
        .args(arguments)
        .current_dir("/")
        .env_clear()
        .envs([("PATH", PATH), ("LC_ALL", "C"), ("RPMOSTREE_CLIENT_ID", "sandbar")])
        // rpm-ostree starts its daemon with systemctl, whose private socket does not work from another pid namespace.
        .env("SYSTEMCTL_FORCE_BUS", "1")
        .exec())
}
