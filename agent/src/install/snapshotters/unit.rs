//! A snapshotter's systemd unit, which the container runtime's own pulls in and starts after.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbar_runtime_config::SNAPSHOTTER_PREFIX;

use super::failed;
use crate::host::{Host, QUERY_TIMEOUT, journal};
use crate::model::{Entry, Result, later};

const UNITS: &str = "/etc/systemd/system";
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The lines of `[Service]`, and the one file that they read.
pub struct Service {
    pub settings: String,
    pub file: PathBuf,
    pub content: Vec<u8>,
}

pub struct Unit {
    id: String,
    before: String,
    content: String,
}

fn name(id: &str) -> String {
    format!("{SNAPSHOTTER_PREFIX}{id}.service")
}

pub fn file(id: &str) -> PathBuf {
    Path::new(UNITS).join(name(id))
}

impl Unit {
    pub fn new(id: &str, runtime_unit: &str, dir: &Path, settings: &str) -> Self {
        let content = format!(
            "# Managed by sandbar. To change it, edit the snapshotter in its SandboxExtension.\n\
             [Unit]\n\
             Description=Snapshotter {id}, for sandboxed pods\n\
             Before={runtime_unit}\n\
             RequiresMountsFor={dir}\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             {settings}",
            dir = dir.display(),
        );
        Self { id: id.to_owned(), before: runtime_unit.to_owned(), content }
    }

    pub fn wanted_by(&self) -> PathBuf {
        Path::new(UNITS).join(format!("{}.wants", self.before)).join(name(&self.id))
    }

    pub fn entries(&self) -> [(PathBuf, Entry); 2] {
        let unit = Entry::File { content: self.content.clone().into(), mode: 0o644 };
        [(file(&self.id), unit), (self.wanted_by(), Entry::Link(file(&self.id)))]
    }

    pub fn start(&self, host: Host, is_up: &dyn Fn() -> bool) -> Result<()> {
        let (system, name, since) = (host.system, name(&self.id), host.system.now());
        let started = system.reload().and_then(|()| system.restart_unit(&name, QUERY_TIMEOUT));
        let deadline = later(system.now(), START_TIMEOUT);
        let cause = loop {
            match &started {
                Err(error) => break error.to_string(),
                Ok(()) if is_up() => return Ok(()),
                Ok(()) if !system.unit(&name).is_ok_and(|unit| unit.state == "active") => break "it exited".to_owned(),
                Ok(()) if system.now() >= deadline => break "it runs, but does not answer".to_owned(),
                Ok(()) => system.sleep(Duration::from_millis(50)),
            }
        };
        Err(failed(format!("{name} did not start: {cause}")).with_log_tail(journal::tail(system, &name, since)))
    }
}

pub fn remove(host: Host, id: &str) -> Result<()> {
    let wants = host.root.names(Path::new(UNITS))?.into_iter().filter(|dir| dir.ends_with(".service.wants"));
    wants
        .map(|dir| Path::new(UNITS).join(dir).join(name(id)))
        .chain([file(id)])
        .try_for_each(|it| host.root.remove(&it))?;
    host.system.forget_unit(&name(id)).map_err(|error| failed(format!("cannot stop {}: {error}", name(id))))
}
