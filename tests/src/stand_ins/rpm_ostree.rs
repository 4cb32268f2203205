//! A node that rpm-ostree manages, its packages and its faults.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::command::run;
use crate::{Cluster, Node, Object, Payload, Value, wait_until};

/// The stand-in on one node.
pub struct RpmOstree<'a> {
    node: Node<'a>,
}

impl Cluster {
    /// A package file. `kata-containers` has the stand-in Go shim at Fedora's paths and its own CRI-O drop-in;
    /// `gvisor` has the real `runsc` and shim in `/usr/bin`; any other name has the one file `/usr/bin/NAME`.
    pub fn rpm(&self, name: &str, version: &str) -> PathBuf {
        self.make(&["rpm", name, version], &format!("{name}-{version}-1.x86_64.rpm"))
    }

    /// Serves `NAME.tar.zst`, which holds packages (name and version) where an extensions image has them.
    pub fn publish_rpms(&self, name: &str, packages: &[(&str, &str)]) -> Payload {
        let script = format!("{}\ntar -c usr | zstd -1 -q -o \"$OUT\"", self.script_that_lays_out(".", packages));
        self.publish_made_by(&format!("{name}.tar.zst"), &script)
    }

    /// Pushes the same as an extensions image, and returns its reference.
    pub fn push_rpms(&self, packages: &[(&str, &str)]) -> String {
        self.push_made_by("os/extensions", &self.script_that_lays_out("amd64/1", packages))
    }

    fn script_that_lays_out(&self, root: &str, packages: &[(&str, &str)]) -> String {
        let install = |(name, version): &(&str, &str)| {
            let file = self.rpm(name, version);
            format!("install -D -m 644 -t {root}/usr/share/rpm-ostree/extensions '{}'", file.display())
        };
        packages.iter().map(install).collect::<Vec<_>>().join("\n")
    }
}

impl<'a> Node<'a> {
    /// Makes this an rpm-ostree host with nothing layered, whose repository has these packages (name and version).
    pub fn install_rpm_ostree(&self, repository: &[(&str, &str)]) -> RpmOstree<'a> {
        self.install_stand_in("rpm-ostree", "ostree-prepare-root");
        let os = RpmOstree { node: self.clone() };
        for (name, version) in repository {
            os.offer(name, version);
        }
        os
    }
}

impl RpmOstree<'_> {
    /// Puts a [`Cluster::rpm`] into the node's repository, in place of another version.
    pub fn offer(&self, name: &str, version: &str) {
        let file = self.node.cluster.rpm(name, version);
        let target = Path::new("/var/lib/stand-ins/rpm-repository").join(format!("{name}.rpm"));
        let mut copy = self.node.command(&["install", "-m", "644", "/dev/stdin"]);
        run(copy.arg(target).stdin(File::open(&file).expect("the package")));
        fs::remove_file(file).expect("the package");
    }

    /// `rpm-ostree status --json`.
    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.node.sh("rpm-ostree status --json")).expect("JSON")
    }

    /// What the booted deployment requests: names from the repository, then NEVRAs of files.
    #[track_caller]
    pub fn booted(&self) -> Vec<String> {
        self.requests("booted").expect("a booted deployment")
    }

    /// The same of the staged deployment, if there is one.
    #[track_caller]
    pub fn staged(&self) -> Option<Vec<String>> {
        self.requests("staged")
    }

    #[track_caller]
    fn requests(&self, flag: &str) -> Option<Vec<String>> {
        let status = self.status();
        let deployment = status.items("/deployments").iter().find(|deployment| deployment[flag] == true)?;
        let lists = ["/requested-packages", "/requested-local-packages"].map(|list| deployment.items(list));
        Some(lists.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    /// Every call that could change something, as `CLIENT: ARGUMENTS`. The agent is `sandbar`; a test is `cli`.
    pub fn calls(&self) -> Vec<String> {
        self.node.lines_of("/var/lib/stand-ins/rpm-ostree-calls")
    }

    /// Someone else's transaction runs until [`RpmOstree::end_foreign_transaction`].
    pub fn begin_foreign_transaction(&self) {
        self.stall_transactions(true);
        self.node.sh("setsid --fork rpm-ostree deploy 99 </dev/null &>/dev/null");
        self.wait_for_transaction();
    }

    /// It is cancelled, so it stages nothing.
    pub fn end_foreign_transaction(&self) {
        self.node.sh("rpm-ostree cancel");
        self.stall_transactions(false);
    }

    /// While this is on, a transaction starts but does not finish.
    pub fn stall_transactions(&self, stalled: bool) {
        self.node.set_fault("stall", stalled);
    }

    #[track_caller]
    pub fn wait_for_transaction(&self) {
        wait_until(
            "a transaction",
            || if self.status()["transaction"].is_null() { Err("none".into()) } else { Ok(()) },
        );
    }

    /// While this is on, finalization fails, so a reboot loses what is staged. [`Node::cut_power`] loses it too.
    pub fn lose_staged_deployments(&self, lose: bool) {
        self.node.set_fault("finalization", lose);
    }
}
