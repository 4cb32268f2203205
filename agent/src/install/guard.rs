//! Puts the guard on the host, and takes it away.

use std::path::Path;
use std::time::Duration;

use sandbar_api::Reason;

use crate::host::{Host, QUERY_TIMEOUT, Store};
use crate::model::{Error, Result};

pub const NAME: &str = "sandbar-guard.service";
pub const FILE: &str = "/etc/systemd/system/sandbar-guard.service";
pub const AT_BOOT: &str = "/etc/systemd/system/multi-user.target.wants/sandbar-guard.service";

/// The program comes first and goes last, so it stands for any trace of the guard.
pub fn is_present(host: Host) -> bool {
    host.root.exists(&host.layout.guard_program())
}

pub fn arm(host: Host, store: &mut Store, timeout: Duration) -> Result<()> {
    let (root, program) = (host.root, host.layout.guard_program());
    super::program::install_guard(host)?;
    store.track_parents(Path::new(AT_BOOT))?;
    root.write(Path::new(FILE), content(&program, timeout).as_bytes(), 0o644)?;
    root.link(Path::new(AT_BOOT), Path::new(FILE))?;
    host.system.restart_unit(NAME, QUERY_TIMEOUT).map_err(|error| failed("start", &error))
}

pub fn disarm(host: Host) -> Result<()> {
    host.root.remove(Path::new(AT_BOOT))?;
    host.root.remove(Path::new(FILE))?;
    host.system.forget_unit(NAME).map_err(|error| failed("stop", &error))?;
    host.root.remove(&host.layout.guard_program())
}

fn failed(action: &str, error: &std::io::Error) -> Error {
    Error::new(Reason::HostWriteFailed, format!("cannot {action} {NAME}: {error}"))
}

/// It is ordered after nothing that could hang. The install directory has no character that means anything here.
fn content(program: &Path, timeout: Duration) -> String {
    let (program, seconds) = (program.display(), timeout.as_secs());
    format!(
        "# Managed by sandbar, and removed once its change is over.\n\
         [Unit]\n\
         Description=Undo sandbar's change if the container runtime stays down\n\
         RequiresMountsFor={program} {state}\n\
         StartLimitIntervalSec=0\n\
         \n\
         [Service]\n\
         Type=exec\n\
         ExecStart={program} --host-root / --guard-timeout {seconds}s guard\n\
         SyslogIdentifier=sandbar-guard\n\
         Restart=on-failure\n\
         RestartSec=2\n\
         OOMScoreAdjust=-999\n",
        state = crate::model::layout::STATE_DIR,
    )
}
