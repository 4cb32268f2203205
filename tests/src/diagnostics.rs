//! What a failed test prints. Nothing here may panic: it runs while a panic unwinds.

use std::time::Duration;
use std::{env, fs, thread};

use crate::{Cluster, Object};

impl Cluster {
    /// Prints sandbar's objects, the pods, recent warnings, and the ends of the logs that matter.
    pub fn print_diagnostics(&self) {
        // With the API server down, each further request would only wait.
        match self.try_kubectl(&["get", "nodes,pods", "--all-namespaces", "-o", "wide", "--request-timeout=10s"]) {
            Ok(table) => {
                section("nodes and pods", Ok(table), 40);
                self.print_objects();
            }
            Err(cause) => section("the API server", Err(cause), 5),
        }
        for node in self.nodes() {
            let name = node.name();
            section(&format!("{name}: agent"), node.try_log("agent"), 50);
            section(&format!("{name}: controller"), node.try_log("controller"), 40);
            let journal = "journalctl -q -n 400 -o short-precise -u containerd -u crio -u 'sandbar*' | cut -c -400";
            section(&format!("{name}: containerd"), node.try_sh(journal), 15);
            section(&format!("{name}: guard"), node.try_sh("journalctl -q -t sandbar-guard"), 15);
        }
        for entry in fs::read_dir(self.directory().join("log")).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with("spawned-") {
                section(&name, fs::read_to_string(entry.path()).map_err(|error| error.to_string()), 60);
            }
        }
    }

    fn print_objects(&self) {
        for kind in ["sandboxextension", "sandboxpool", "sandboxnode"] {
            for object in self.try_list(kind, "").unwrap_or_default().iter().take(10) {
                let text = format!("spec {}\n{}", object["spec"], object.summary());
                section(&format!("{kind} {}", object.name()), Ok(text), 40);
            }
        }
        for node in self.try_list("node", "").unwrap_or_default().iter().take(10) {
            let text = format!("labels {}\nspec {}", node["metadata"]["labels"], node["spec"]);
            section(&format!("node {}", node.name()), Ok(text), 2);
        }
        section("warnings", self.try_kubectl(&["events", "--all-namespaces", "--types=Warning"]), 15);
    }

    pub(crate) fn report_failure(&self) {
        self.print_diagnostics();
        if let Some(seconds) = env::var("SANDBAR_PAUSE").ok().and_then(|seconds| seconds.parse().ok()) {
            eprintln!("keeping LAB_NAME={} for {seconds} s", self.name());
            thread::sleep(Duration::from_secs(seconds));
        }
    }
}

fn section(title: &str, text: Result<String, String>, last_lines: usize) {
    let text = text.unwrap_or_else(|cause| format!("unavailable: {cause}"));
    let lines: Vec<_> = text.lines().collect();
    if !lines.is_empty() {
        eprintln!("\n===== {title}\n{}", lines[lines.len().saturating_sub(last_lines)..].join("\n"));
    }
}
