//! Copies of the agent's own program on the host: the guard and the launcher.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sandbar_api::Reason;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::model::{Error, Result};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(PartialEq, Eq)]
pub enum Copy {
    Current,
    /// Whole, but of another agent.
    Outdated,
    Damaged,
}

/// Goes by a stamp with the release and the size, so that a pass reads no program.
pub fn launcher_state(host: Host) -> Copy {
    let program = host.layout.launcher_program();
    let size = host.root.metadata(&program).filter(|_| host.root.is_program(&program)).map(|it| it.size());
    let stamp = host.root.read_text(&host.layout.launcher_stamp()).ok().flatten().unwrap_or_default();
    match size {
        Some(size) if stamp == format!("{RELEASE} {size}") && own_size(host) == Some(size) => Copy::Current,
        // The stamp is written last, so a whole copy of this program may lack it.
        Some(size) if stamp.ends_with(&format!(" {size}")) || own_size(host) == Some(size) => Copy::Outdated,
        _ => Copy::Damaged,
    }
}

pub fn install_launcher(host: Host) -> Result<()> {
    if launcher_state(host) == Copy::Current {
        return Ok(());
    }
    let guard =
        Some(host.layout.guard_program()).filter(|it| host.root.metadata(it).map(|it| it.size()) == own_size(host));
    install(host, &host.layout.launcher_program(), guard.as_deref())?;
    let stamp = format!("{RELEASE} {}", own_size(host).unwrap_or_default());
    host.root.write(&host.layout.launcher_stamp(), stamp.as_bytes(), 0o644)
}

pub fn install_guard(host: Host) -> Result<()> {
    let launcher = Some(host.layout.launcher_program()).filter(|_| launcher_state(host) == Copy::Current);
    install(host, &host.layout.guard_program(), launcher.as_deref())
}

/// A second name for a copy that is there takes no time and no room, so a full disk does not stop a disable.
fn install(host: Host, path: &Path, twin: Option<&Path>) -> Result<()> {
    if twin.is_none_or(|twin| host.root.hard_link(path, twin).is_err()) {
        let (_, program) = host.system.own_program().map_err(|error| Error::io("copy the agent to", path, &error))?;
        host.root.write(path, program, 0o700)?;
    }
    // Neither systemd nor a container runtime may run a program with the label that files under /var/lib get.
    if host.root.exists(Path::new("/sys/fs/selinux/enforce")) {
        host.run(Reason::HostWriteFailed, &["chcon", "-t", "bin_t", &path.to_string_lossy()], QUERY_TIMEOUT)?;
    }
    Ok(())
}

fn own_size(host: Host) -> Option<u64> {
    host.system.own_program().ok().map(|(size, _)| size)
}
