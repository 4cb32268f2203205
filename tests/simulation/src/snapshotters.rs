//! Snapshotters on a simulated node: their units, and which of them containerd has loaded.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use sandbar_runtime_config::{SNAPSHOTTER_PREFIX, snapshotter_socket};

use crate::Machine;
use crate::machine::CONFIG;

const WANTS: &str = "/etc/systemd/system/containerd.service.wants";

fn name_of(unit: &str) -> Option<&str> {
    unit.strip_prefix(SNAPSHOTTER_PREFIX)?.strip_suffix(".service")
}

impl Machine {
    /// `None` for another unit. One whose config has the word `broken` in it does not start.
    pub(crate) fn start_snapshotter(&self, unit: &str) -> Option<io::Result<()>> {
        let name = name_of(unit)?;
        let text = self.read(&Path::new("/etc/systemd/system").join(unit)).unwrap_or_default();
        let mut words = text.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap_or_default().split(' ');
        let files = [words.next(), words.nth(1)].map(|path| self.read(Path::new(path?)));
        let starts = files.iter().all(|file| file.as_ref().is_some_and(|content| !content.contains("broken")));
        self.set_listening(&snapshotter_socket(name), starts);
        Some(if starts { Ok(()) } else { Err(io::Error::other("the unit failed to start")) })
    }

    /// Says whether the unit is a snapshotter's.
    pub fn stop_snapshotter(&self, unit: &str) -> bool {
        name_of(unit).inspect(|name| self.set_listening(&snapshotter_socket(name), false)).is_some()
    }

    /// As systemd does before it starts containerd.
    pub(crate) fn start_wanted_snapshotters(&self) {
        for unit in self.root.names(Path::new(WANTS)).unwrap_or_default() {
            if name_of(&unit).is_some_and(|name| !self.is_listening(&snapshotter_socket(name))) {
                self.start_snapshotter(&unit);
            }
        }
    }

    pub fn set_listening(&self, socket: &Path, listens: bool) {
        let sockets = &mut self.state().sockets;
        if listens {
            sockets.insert(socket.to_owned())
        } else {
            sockets.remove(socket)
        };
    }

    pub fn is_listening(&self, socket: &Path) -> bool {
        self.state().sockets.contains(socket)
    }

    /// By the main file alone, which is all that containerd 1.7 is given.
    pub(crate) fn proxy_plugins(&self) -> BTreeSet<String> {
        let config = self.read(Path::new(CONFIG)).and_then(|text| text.parse::<toml_edit::DocumentMut>().ok());
        let plugins = config.as_ref().and_then(|config| config.get("proxy_plugins")?.as_table_like());
        plugins.iter().flat_map(|table| table.iter()).map(|(name, _)| name.to_owned()).collect()
    }
}
