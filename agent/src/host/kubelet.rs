//! Acting as the kubelet would: in the node's own network, and running its credential providers.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sched::{CloneFlags, setns};

use super::Root;

/// As long as the kubelet gives a provider.
const TIMEOUT: Duration = Duration::from_mins(1);
const LARGEST_ANSWER: u64 = 1 << 20;

/// A function that moves its thread into the node's network, if that can be found.
pub fn network(root: &Root) -> Option<impl Fn() -> io::Result<()> + use<>> {
    let namespace = File::open(root.locate(Path::new("/proc/1/ns")).ok()?.join("net")).ok()?;
    Some(move || Ok(setns(&namespace, CloneFlags::CLONE_NEWNET)?))
}

/// A command that runs `program` on the host, with the environment of the kubelet `pid`.
pub fn command(root: &Root, pid: Option<i32>, program: &Path) -> io::Result<Command> {
    root.check_trusted(program)?;
    let environment = pid.map(|pid| fs::read(root.locate(Path::new(&format!("/proc/{pid}/environ")))?)).transpose()?;
    let variables = environment.iter().flat_map(|all| all.split(|byte| *byte == 0)).filter_map(|pair| {
        let mut parts = pair.splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
        parts.next().zip(parts.next())
    });
    let mut command = Command::new("/proc/self/exe");
    command.env_clear().envs(variables).arg("--host-root").arg(root.locate(Path::new("/"))?);
    command.args(["host-exec", "--as-kubelet", "--"]).arg(program);
    Ok(command)
}

/// Its output is secret, so no error quotes it.
pub fn ask(command: &mut Command, input: &str, cancelled: &dyn Fn() -> bool) -> io::Result<String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // It fits into the pipe, and a program that does not read it may still answer.
    let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes()));
    let (stdout, (sender, output), began) = (child.stdout.take(), mpsc::channel(), Instant::now());
    let read = move || stdout.map(|pipe| sender.send(io::read_to_string(pipe.take(LARGEST_ANSWER))));
    let (reading, mut answer) = (thread::Builder::new().spawn(read), None);
    while reading.is_ok() && began.elapsed() < TIMEOUT && !cancelled() {
        match output.recv_timeout(Duration::from_millis(100)) {
            Ok(text) => answer = Some(text),
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(10)),
        }
        if let Some(status) = child.try_wait()? {
            return answer.filter(|_| status.success()).unwrap_or_else(|| Err(io::Error::other(status.to_string())));
        }
    }
    child.kill().and_then(|()| child.wait())?;
    Err(io::Error::other(format!("it did not finish within {}s", TIMEOUT.as_secs())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_gives_its_answer_or_its_status_and_can_be_cancelled() {
        let ask = |script: &str, cancelled: bool| {
            ask(Command::new("sh").args(["-c", script]), "request", &|| cancelled).map_err(|error| error.to_string())
        };
        assert_eq!(ask("cat", false).as_deref(), Ok("request"));
        assert_eq!(ask("echo secret; echo secret >&2; exit 3", false), Err("exit status: 3".to_owned()));
        assert!(ask("exec sleep 1000", true).unwrap_err().contains("did not finish"));
    }
}
