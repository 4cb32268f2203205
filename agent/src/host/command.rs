//! Runs the host's own programs, in the host's mount namespace.
//!
//! Only a process with one thread may change its mount namespace, so the agent starts itself as
//! `host-exec`, which enters and then becomes the program. No shell reads the arguments.

use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::sched::{CloneFlags, setns};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Output, Root};

/// The OS's own directories come first, since the programs that we run look up others without asking whose they are.
pub(super) const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin:/opt/bin";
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

/// The `host-exec` side. It returns only if it fails. `as_kubelet` keeps the environment and takes the node's network.
pub fn exec_on_host(host_root: &Path, program: &str, arguments: &[String], as_kubelet: bool) -> io::Result<Infallible> {
    if host_root != Path::new("/") {
        if as_kubelet {
            setns(File::open(host_root.join("proc/1/ns/net"))?, CloneFlags::CLONE_NEWNET)?;
        }
        setns(File::open(host_root.join("proc/1/ns/mnt"))?, CloneFlags::CLONE_NEWNS)?;
    }
    let root = Root::new("/");
    if as_kubelet {
        return Err(std::process::Command::new(trusted_program(&root, program)?)
            .args(arguments)
            .current_dir("/")
            .exec());
    }
    let trusted_dirs: Vec<&str> = PATH.split(':').filter(|dir| root.check_trusted(Path::new(dir)).is_ok()).collect();
    Err(std::process::Command::new(trusted_program(&root, program)?)
        .args(arguments)
        .current_dir("/")
        .env_clear()
        .envs([("PATH", &*trusted_dirs.join(":")), ("LC_ALL", "C"), ("RPMOSTREE_CLIENT_ID", "sandbar")])
        // rpm-ostree starts its daemon with systemctl, whose private socket does not work from another pid namespace.
        .env("SYSTEMCTL_FORCE_BUS", "1")
        .exec())
}

fn trusted_program(root: &Root, program: &str) -> io::Result<PathBuf> {
    let found = PATH.split(':').map(|dir| Path::new(dir).join(program)).find(|path| root.is_program(path));
    let path = found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the host has no such program"))?;
    root.check_trusted(&path).map(|()| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_others_can_change_is_not_run() {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        for (path, mode) in [("/usr/bin/rpm", 0o755), ("/usr/local/bin/rpm", 0o777), ("/opt/bin/crio", 0o777)] {
            root.write(Path::new(path), b"".as_slice(), mode).unwrap();
        }
        assert_eq!(trusted_program(&root, "rpm").unwrap(), Path::new("/usr/bin/rpm"));
        for program in ["crio", "/opt/bin/crio"] {
            assert!(trusted_program(&root, program).unwrap_err().to_string().contains("chmod go-w /opt/bin/crio"));
        }
    }
}
