//! Nodes whose containerd 2.1 is run as k3s runs it, or hides behind CRI-O's name, files and answers.

use std::fs;
use std::process::Command;

use super::path;
use crate::command::run;
use crate::node::write_files;
use crate::{Cluster, Node};

const K3S_BASE: &str = "/usr/share/k3s/base.toml";

impl Cluster {
    /// Boots a node whose unit `k3s-agent` renders a config that imports `config-v3.toml.d`, as recent k3s does.
    /// `files` are as in [`Cluster::add_node`].
    pub fn add_k3s_node(&self, files: &[(&str, &str)]) -> Node<'_> {
        self.add_node_with("k3s", files)
    }

    /// The same with an older k3s, which imports nothing: only `config-v3.toml.tmpl` can add a handler.
    pub fn add_k3s_node_without_imports(&self, files: &[(&str, &str)]) -> Node<'_> {
        let base = fs::read_to_string(path(&format!("k3s{K3S_BASE}"))).expect("k3s's base config");
        let base: String = base.split_inclusive('\n').filter(|line| !line.starts_with("imports")).collect();
        self.add_node_with("k3s", &[&[(K3S_BASE, base.as_str())], files].concat())
    }

    /// Boots a node whose kubelet uses the unit `crio`, which reads `/etc/crio` when it starts.
    pub fn add_crio_node(&self, files: &[(&str, &str)]) -> Node<'_> {
        self.add_node_with("crio", files)
    }

    fn add_node_with(&self, stand_in: &str, files: &[(&str, &str)]) -> Node<'_> {
        let overlay = tempfile::tempdir().expect("a temporary directory");
        run(Command::new("cp").arg("-R").arg(path(stand_in).join(".")).arg(overlay.path()));
        if stand_in == "crio" {
            // Cargo puts tests and examples one level below the programs.
            let program = std::env::current_exe().expect("this program's path").with_file_name("../crio-stand-in");
            run(Command::new("install").arg("-D").arg(program).arg(overlay.path().join("usr/bin/crio")));
        }
        write_files(overlay.path(), files);
        self.boot_node("2.1", overlay.path())
    }
}
