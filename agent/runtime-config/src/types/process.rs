//! The host's processes, as the caller shows them to this crate.

use std::path::{Path, PathBuf};

use super::files::{clean, file_name};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub command: Vec<String>,
    pub exe: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub unit: Option<String>,
}

/// Whether [`detect`](crate::detect) needs to see a process of this name (`/proc/PID/comm`).
pub fn is_relevant(comm: &str) -> bool {
    let program = comm.split(' ').next().unwrap_or_default();
    matches!(program, "kubelet" | "kubelite" | "containerd" | "crio")
        || ["k3s", "rke2", "k0s"].iter().any(|name| is_variant_of(program, name))
}

/// Distributions go by such names as `k3s-server` and `k0s-v1.33.1-amd64`.
fn is_variant_of(program: &str, name: &str) -> bool {
    program.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

impl Process {
    /// k3s overwrites its own and containerd's arguments with one padded string.
    fn words(&self) -> Vec<&str> {
        let given: Vec<&str> = self.command.iter().map(String::as_str).filter(|word| !word.is_empty()).collect();
        match given[..] {
            [title] => title.split_whitespace().collect(),
            _ => given,
        }
    }

    pub(crate) fn program(&self) -> &str {
        let called = self.words().first().map(|word| Path::new(*word));
        called.or(self.exe.as_deref()).map(file_name).unwrap_or_default()
    }

    pub(crate) fn is_distribution(&self, name: &str) -> bool {
        is_variant_of(self.program(), name)
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words().contains(&word)
    }

    pub fn flag(&self, names: &[&str]) -> Option<&str> {
        flag(&self.words(), names)
    }

    pub(crate) fn path_flag(&self, names: &[&str]) -> Option<PathBuf> {
        let value = self.flag(names).filter(|value| !value.is_empty())?;
        Some(clean(&self.cwd.as_deref().unwrap_or(Path::new("/")).join(value)))
    }

    /// A scope or a slice cannot be restarted.
    pub(crate) fn service(&self) -> Option<&str> {
        self.unit.as_deref().filter(|unit| unit.ends_with(".service"))
    }
}

/// The last value of a flag, written with one dash or two, and with `=` or as the next word.
pub(crate) fn flag<'a>(words: &[&'a str], names: &[&str]) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        let word = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
        match word.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => words.get(index + 1).copied().filter(|_| names.contains(&word)),
        }
    })
}
