//! The archives of `tests/lab/lib/releases.sh`, and servers for them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, setns};
use sandbar_tests::{Cluster, Payload, run};

/// What `init` takes.
pub const GVISOR: &str = "gvisor.tar.zstd";

/// 100 Mbit/s.
const SLOW_BYTES: u32 = 12_500;
const SLOW_TICK: Duration = Duration::from_millis(1);
/// A link does not make up for time in which it was not used, beyond what its buffers hold.
const SLOW_BURST: Duration = Duration::from_millis(20);

pub struct Release {
    pub payload: Payload,
    pub megabytes: u64,
    path: PathBuf,
}

impl Release {
    /// On the lab's file server, and in the page cache.
    pub fn serve(cluster: &Cluster, name: &str) -> Result<Self> {
        let path = Path::new(&run(&mut cluster.lab(&["path", "cache"]))).join("releases").join(name);
        let digest = fs::read_to_string(path.with_added_extension("digest")).context("run `lab setup bench`")?;
        let served = cluster.directory().join("files").join(name);
        if !served.exists() {
            symlink(&path, served)?;
        }
        let megabytes = io::copy(&mut File::open(&path)?, &mut io::sink())? / 1_000_000;
        let url = cluster.gvisor().url.replace("gvisor.tar.zst", name);
        Ok(Self { payload: Payload { url, digest: digest.trim().to_owned() }, megabytes, path })
    }

    /// The same from a server behind a slow link.
    pub fn slowed(self, cluster: &Cluster) -> Result<Self> {
        let host = self.payload.url.split(['/', ':']).nth(3).context("a URL with no host")?.to_owned();
        let namespace = File::open(format!("/run/netns/sandbar-{}", cluster.name()))?;
        // A socket stays in the network where it was made.
        let bind =
            move || anyhow::Ok(setns(namespace, CloneFlags::CLONE_NEWNET).map(|()| TcpListener::bind((host, 0)))??);
        let listener = thread::spawn(bind).join().map_err(|_| anyhow!("cannot listen in the lab"))??;
        let (url, path) = (format!("http://{}/slow", listener.local_addr()?), self.path.clone());
        // A client that hangs up reports that itself.
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(trickle(&path, &client))));
        Ok(Self { payload: Payload { url, ..self.payload }, ..self })
    }
}

fn trickle(path: &Path, mut client: &TcpStream) -> io::Result<()> {
    BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
    let (file, mut due) = (File::open(path)?, Instant::now());
    write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", file.metadata()?.len())?;
    while io::copy(&mut (&file).take(SLOW_BYTES.into()), &mut client)? > 0 {
        let now = Instant::now();
        due = due.max(now.checked_sub(SLOW_BURST).unwrap_or(now)) + SLOW_TICK;
        thread::sleep(due.saturating_duration_since(now));
    }
    Ok(())
}
