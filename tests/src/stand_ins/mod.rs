//! Stand-ins for what no package offers, which `tests/stand-ins/README.md` describes.
//! They stay on a node, so use a cluster of the test's own, or [`crate::Lease::discard`] the shared one.

mod kata;
mod rpm_ostree;
mod runtimes;

use std::path::PathBuf;
use std::process::Command;

pub use rpm_ostree::RpmOstree;

use crate::command::{input, must, repository, run};
use crate::{Cluster, Node};

const FAULTS: &str = "/var/lib/stand-ins/faults";

fn path(name: &str) -> PathBuf {
    repository("tests/stand-ins").join(name)
}

impl Cluster {
    /// Runs `tests/stand-ins/make`, and returns the file, which ends with the lab.
    fn make(&self, arguments: &[&str], file: &str) -> PathBuf {
        let directory = tempfile::tempdir_in(self.directory()).expect("a temporary directory").keep();
        run(Command::new(path("make")).args(arguments).arg(directory.join(file)));
        directory.join(file)
    }
}

impl Node<'_> {
    /// Copies a stand-in's files to the node, and starts its unit now and at each boot.
    fn install_stand_in(&self, name: &str, unit: &str) {
        let mut tar = Command::new("tar");
        tar.args(["--owner=0", "--group=0", "--mode=go+rX,go-w", "-c", "-C"]).arg(path(name)).arg(".");
        let archive = must(tar.output().map_err(|error| error.to_string()), "run tar").stdout;
        run(self.command(&["tar", "-x", "--no-overwrite-dir", "-C", "/"]).stdin(input(&archive)));
        self.sh(&format!("mkdir -p {FAULTS}; systemctl enable --quiet --now {unit}"));
    }

    fn set_fault(&self, name: &str, on: bool) {
        self.sh(&format!("{} {FAULTS}/{name}", if on { "touch" } else { "rm -f" }));
    }

    fn lines_of(&self, file: &str) -> Vec<String> {
        self.sh(&format!("[ ! -e {file} ] || cat {file}")).lines().map(str::to_owned).collect()
    }
}
