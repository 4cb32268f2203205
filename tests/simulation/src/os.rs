//! Models of `systemd-sysext` and `rpm-ostree`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::objects::PROGRAMS;
use crate::{Machine, files};

#[derive(Clone, Default)]
pub(crate) struct Os {
    pub booted: BTreeSet<String>,
    /// How many deployments others have booted.
    pub updates: u32,
    pub staged: Option<BTreeSet<String>>,
    /// What packages and system extensions have laid over the root, parents first.
    pub overlay: Vec<PathBuf>,
}

impl Os {
    pub fn boot(&mut self, machine: &Machine, clean: bool) {
        if let Some(staged) = self.staged.take().filter(|_| clean) {
            self.booted = staged;
        }
        let at_boot = Path::new("/etc/systemd/system/sysinit.target.wants/systemd-sysext.service");
        self.lay_over(machine, machine.root.exists(at_boot));
    }

    /// The program's output, or `None` if it fails.
    pub fn run(&mut self, machine: &Machine, command: &[&str]) -> Option<String> {
        match command {
            ["systemd-sysext", "refresh"] => self.lay_over(machine, true),
            ["rpm-ostree", "status", "--json"] => {
                let deployment = |packages, booted| {
                    let id = format!("{packages:?}.{}", self.updates);
                    json!({"id": id, "booted": booted, "checksum": "base", "requested-packages": packages})
                };
                let all = self.staged.iter().map(|it| deployment(it, false)).chain([deployment(&self.booted, true)]);
                return Some(json!({"deployments": all.collect::<Vec<_>>(), "transaction": null}).to_string());
            }
            ["rpm-ostree", "cleanup", "-p"] => self.staged = None,
            ["rpm-ostree", verb, "--idempotent", words @ ..] => {
                let next = self.staged.get_or_insert_with(|| self.booted.clone());
                for word in words {
                    match word.strip_prefix("--uninstall=") {
                        None if *verb == "install" => next.insert((*word).to_owned()),
                        name => next.remove(name.unwrap_or(word)),
                    };
                }
            }
            ["rpm", "-q", name] if !self.booted.contains(*name) => return None,
            _ => {}
        }
        Some(String::new())
    }

    fn lay_over(&mut self, machine: &Machine, with_extensions: bool) {
        let (root, top) = (&machine.root, machine.dir.path());
        self.overlay.drain(..).rev().try_for_each(|path| root.remove(&path)).expect("a removable overlay");
        // Each package has the same programs, with its name as their content.
        for (package, program) in self.booted.iter().flat_map(|package| PROGRAMS.map(|program| (package, program))) {
            machine.write(&format!("/usr/bin/{program}"), package);
            self.overlay.push(format!("/usr/bin/{program}").into());
        }
        let links = Path::new("/var/lib/extensions");
        for name in root.names(links).expect("a list").iter().filter(|name| with_extensions && !name.starts_with('.')) {
            let made = root.locate(&links.join(name)).and_then(|tree| files::copy(&tree, top)).unwrap_or_default();
            self.overlay.extend(made.iter().filter_map(|path| Some(Path::new("/").join(path.strip_prefix(top).ok()?))));
        }
    }
}
