//! One node: its host, its Node and its SandboxNode.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::command::{input, must, run, try_run};
use crate::objects::MEMBER_LABEL;
use crate::{Cluster, Object, Value, json, wait_until};

#[derive(Clone)]
pub struct Node<'a> {
    pub(crate) cluster: &'a Cluster,
    name: String,
}

/// Type, mode, owner, link target and checksum, by path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot(BTreeMap<String, String>);

impl Cluster {
    pub fn node(&self, name: &str) -> Node<'_> {
        Node { cluster: self, name: name.to_owned() }
    }

    /// The lab's machines, by name, whether or not they have a Node object.
    pub fn nodes(&self) -> Vec<Node<'_>> {
        let entries = fs::read_dir(self.directory().join("nodes")).into_iter().flatten().flatten();
        let mut names: BTreeSet<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.extend(self.directory().join("vm1").exists().then(|| "vm1".to_owned()));
        names.iter().map(|name| self.node(name)).collect()
    }

    /// Boots one more node, with these files (path and content) over its own, and waits until it is Ready.
    /// `KUBELET_EXTRA_ARGS=…` in `/etc/default/kubelet` gives it labels and taints from the start.
    pub fn add_node(&self, containerd: &str, files: &[(&str, &str)]) -> Node<'_> {
        let overlay = tempfile::tempdir().expect("a temporary directory");
        write_files(overlay.path(), files);
        self.boot_node(containerd, overlay.path())
    }

    pub(crate) fn boot_node(&self, containerd: &str, overlay: &Path) -> Node<'_> {
        self.node(&run(self.lab(&["node", "add", containerd]).arg(overlay)))
    }

    /// Boots `vm1`, a virtual machine with containerd 2.1, cgroup v2 and the systemd cgroup driver, and waits until
    /// it is Ready. Its power cuts are real, and it has no cable to pull. `cpu` is QEMU's: `max` has KVM, and
    /// `max,-svm` has none.
    pub fn start_vm(&self, cpu: &str) -> Node<'_> {
        run(self.lab(&["vm", "up"]).env("LAB_VM_CPU", cpu));
        self.node("vm1")
    }

    /// The same with real CRI-O in place of containerd, from a directory of its programs. It can pull the images that
    /// are loaded by now.
    pub fn start_crio_vm(&self, programs: &Path) -> Node<'_> {
        run(&mut self.lab(&["serve-images"]));
        run(self.lab(&["vm", "up"]).env("LAB_VM_CRIO", programs));
        self.node("vm1")
    }
}

pub(crate) fn write_files(root: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        let path = root.join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().expect("a file's path"))
            .and_then(|()| fs::write(&path, content))
            .expect("room for a file");
    }
}

/// In the API.
impl Node<'_> {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its Node.
    #[track_caller]
    pub fn object(&self) -> Value {
        self.cluster.get("node", &self.name)
    }

    #[track_caller]
    pub fn sandbox_node(&self) -> Value {
        self.cluster.get("sandboxnode", &self.name)
    }

    /// `None` removes the label.
    #[track_caller]
    pub fn label(&self, key: &str, value: Option<&str>) {
        self.cluster.patch("node", &self.name, &json!({"metadata": {"labels": {key: value}}}));
    }

    /// `None` removes the annotation.
    #[track_caller]
    pub fn annotate(&self, key: &str, value: Option<&str>) {
        self.cluster.patch("node", &self.name, &json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Sets the label that [`crate::objects::pool`] selects.
    #[track_caller]
    pub fn join(&self) {
        self.label(MEMBER_LABEL, Some("true"));
    }

    #[track_caller]
    pub fn leave(&self) {
        self.label(MEMBER_LABEL, None);
    }

    /// Waits until its SandboxNode passes the check, and returns that.
    #[track_caller]
    pub fn wait_for(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.cluster.wait_for("sandboxnode", &self.name, what, check)
    }

    /// Waits until the agent reports this phase for the present spec.
    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) -> Value {
        self.wait_for(phase, |node| node.is_current() && node.text("/status/phase") == phase)
    }
}

/// On the host.
impl Node<'_> {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.cluster.lab(&["on", &self.name]);
        command.args(arguments);
        command
    }

    /// Runs a bash script, which stops at its first error, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        must(self.try_sh(script), &format!("run `{script}` on {}", self.name))
    }

    pub fn try_sh(&self, script: &str) -> Result<String, String> {
        try_run(&mut self.command(&["bash", "-euo", "pipefail", "-c", script]))
    }

    /// Gives `/var/lib/sandbar` a file system of its own.
    #[track_caller]
    pub fn mount_small_disk(&self, mebibytes: u32) {
        // The agent removes its directory whenever that is empty.
        let script = format!("mount --mkdir -t tmpfs -o size={mebibytes}m,mode=755 tmpfs /var/lib/sandbar");
        wait_until("a small disk to be mounted", || self.try_sh(&script));
    }

    /// Makes the file's directory too.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let script = r#"mkdir -p "$(dirname "$0")" && cat >"$0""#;
        run(self.command(&["sh", "-c", script, path]).stdin(input(content.as_ref())));
    }

    /// The file's text, to the last byte.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        run(&mut self.command(&["sh", "-c", r#"cat "$0" && echo"#, path]))
    }

    #[track_caller]
    pub fn exists(&self, path: &str) -> bool {
        run(&mut self.command(&["sh", "-c", r#"if [ -e "$0" ] || [ -L "$0" ]; then echo yes; fi"#, path])) == "yes"
    }

    /// How often systemd has started containerd, or tried to, over all boots.
    #[track_caller]
    pub fn containerd_starts(&self) -> usize {
        self.starts_of("containerd")
    }

    /// The same of another service, such as `crio` or `k3s-agent`.
    #[track_caller]
    pub fn starts_of(&self, service: &str) -> usize {
        const UNIT_STARTING: &str = "MESSAGE_ID=7d4958e842da4a758f6c1cdc7b36dcc5";
        self.sh(&format!("journalctl --sync; journalctl -q -o cat {UNIT_STARTING} UNIT={service}.service"))
            .lines()
            .count()
    }

    /// Of `/etc`, `/opt` and `/usr/local`.
    #[track_caller]
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_of("/etc /opt /usr/local")
    }

    /// `paths` are shell words.
    #[track_caller]
    pub fn snapshot_of(&self, paths: &str) -> Snapshot {
        let script =
            format!("find {paths} -printf '%y,%m,%U:%G,%l  %p\\n'; find {paths} -type f -exec sha256sum {{}} +");
        let mut entries = BTreeMap::<String, String>::new();
        for (fact, path) in self.sh(&script).lines().filter_map(|line| line.split_once("  ")) {
            entries.entry(path.to_owned()).or_default().push_str(fact);
        }
        // systemd renews this stamp at any boot that finds a newer /usr.
        entries.remove("/etc/.updated");
        Snapshot(entries)
    }

    /// Compares a [`Node::snapshot`] with a new one.
    #[track_caller]
    pub fn assert_unchanged_since(&self, before: &Snapshot) {
        let differences = before.differences(&self.snapshot());
        assert!(differences.is_empty(), "{} has changed:\n{}", self.name, differences.join("\n"));
    }
}

/// Its power switch and its cable.
impl Node<'_> {
    /// Returns when it is Ready again.
    pub fn reboot(&self) {
        self.operate("reboot");
    }

    /// Ends every process at once. Unlike a real power cut, it loses no unsynced write.
    pub fn cut_power(&self) {
        self.operate("cut");
    }

    /// Returns when systemd runs, which is before the node is Ready.
    pub fn power_on(&self) {
        self.operate("start");
    }

    /// Waits until the Node is Ready on its present boot.
    pub fn wait_until_ready(&self) {
        self.operate("wait");
    }

    pub fn partition(&self) {
        self.operate("partition");
    }

    pub fn heal(&self) {
        self.operate("heal");
    }

    fn operate(&self, verb: &str) {
        run(&mut self.cluster.lab(&["node", verb, &self.name]));
    }
}

impl Snapshot {
    /// A line for each path that was added, removed or changed.
    pub fn differences(&self, after: &Self) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let describe = |path: &String| match (self.0.get(path), after.0.get(path)) {
            (None, _) => Some(format!("added {path}")),
            (_, None) => Some(format!("removed {path}")),
            (Some(old), Some(new)) => (old != new).then(|| format!("changed {path}: {old} -> {new}")),
        };
        paths.into_iter().filter_map(describe).collect()
    }
}
