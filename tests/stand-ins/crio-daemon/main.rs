//! A stand-in for CRI-O. It reads CRI-O's files, has containerd run the pods, and answers the CRI as CRI-O does.

mod answers;
mod config;
mod grpc;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Result, bail};
use signal_hook::consts::SIGHUP;
use signal_hook::iterator::Signals;

use crate::answers::Crio;
use crate::config::Config;

const SOCKET: &str = "/run/crio/crio.sock";
/// containerd, under a name by which nobody takes it for the node's runtime.
const ENGINE: &str = "/run/crio/containers";
const ENGINE_SOCKET: &str = "/run/crio/containers.sock";
const STORAGE: &str = "/var/lib/containers/storage/overlay";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &*env::args().skip(1).collect::<Vec<_>>().join(" ") {
        "" => serve().await,
        // It validates no handler.
        "--config-dir /etc/crio/crio.conf.d config" => Config::read().map(drop),
        other => bail!("the stand-in does not know '{other}'"),
    }
}

async fn serve() -> Result<()> {
    let config = Config::read()?.validated()?;
    config.ask_versions();
    fs::create_dir_all(STORAGE)?;
    if !config.storage_options.iter().any(|option| option == "overlay.skip_mount_home=true") {
        sh(&format!("mountpoint -q {STORAGE} || mount --bind {STORAGE} {STORAGE}; mount --make-private {STORAGE}"))?;
    }

    sh(&format!("mkdir -p {}; rm -f {SOCKET}; ln -sf /usr/bin/containerd {ENGINE}", answers::RUNNING))?;
    let file = Path::new(ENGINE).with_extension("toml");
    fs::write(&file, config.for_containerd())?;
    let mut engine = Command::new("setpriv");
    engine
        .args(["--pdeathsig", "KILL", ENGINE, "--log-level", "warn", "--config"])
        .arg(file)
        .env_remove("NOTIFY_SOCKET");
    let mut engine = engine.spawn()?;
    let crio = loop {
        match Crio::restore(&config).await {
            Ok(crio) => break Arc::new(crio),
            Err(_) if engine.try_wait()?.is_some() => bail!("containerd exited"),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    };

    let (mut hangups, reloading) = (Signals::new([SIGHUP])?, Arc::clone(&crio));
    thread::spawn(move || hangups.forever().for_each(|_| reloading.reload()));
    let listener = tokio::net::UnixListener::bind(SOCKET)?;
    sh("systemd-notify --ready")?;
    loop {
        tokio::spawn(grpc::serve(listener.accept().await?.0, {
            let crio = Arc::clone(&crio);
            move |method, request| Arc::clone(&crio).answer(method, request)
        }));
    }
}

fn sh(script: &str) -> Result<()> {
    anyhow::ensure!(Command::new("sh").args(["-ec", script]).status()?.success(), "`{script}` failed");
    Ok(())
}

fn log(level: &str, message: &str) {
    eprintln!("time=\"{}\" level={level} msg={message:?}", jiff::Timestamp::now());
}
