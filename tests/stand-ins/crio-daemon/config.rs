//! CRI-O's files, and what containerd must be told to serve them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, Item};

use crate::{ENGINE, ENGINE_SOCKET, log};

/// Some of those that CRI-O 1.37 knows.
const ANNOTATIONS: [&str; 4] =
    ["io.kubernetes.cri-o.Devices", "io.kubernetes.cri-o.ShmSize", "devices.crio.io", "shm-size.crio.io"];

#[derive(Clone, Default)]
pub struct Config {
    pub handlers: BTreeMap<String, Handler>,
    pub storage_options: Vec<String>,
    cgroupfs: bool,
}

#[derive(Clone)]
pub struct Handler {
    kind: String,
    path: String,
    config: String,
    annotations: Vec<String>,
}

impl Config {
    /// A later file's handler replaces an earlier one's whole, and storage options add up.
    pub fn read() -> Result<Self> {
        let mut config = Self::default();
        for path in ["/etc/crio/crio.conf", "/etc/crio/crio.conf.d"].map(Path::new).into_iter().flat_map(files) {
            let file: DocumentMut = fs::read_to_string(&path)?
                .parse()
                .with_context(|| format!("unable to decode configuration {}", path.display()))?;
            let get = |keys: &[&str]| keys.iter().try_fold(file.as_item(), |item, key| item.get(key));
            config.storage_options.extend(texts(get(&["crio", "storage_option"])));
            if let Some(manager) = get(&["crio", "runtime", "cgroup_manager"]) {
                config.cgroupfs = manager.as_str() == Some("cgroupfs");
            }
            let handlers = get(&["crio", "runtime", "runtimes"]).and_then(Item::as_table_like);
            for (name, table) in handlers.into_iter().flat_map(toml_edit::TableLike::iter) {
                let text = |key| table.get(key).and_then(Item::as_str).unwrap_or_default().to_owned();
                let [kind, path, shim_config] = ["runtime_type", "runtime_path", "runtime_config_path"].map(text);
                let annotations = texts(table.get("allowed_annotations"));
                config.handlers.insert(name.to_owned(), Handler { kind, path, config: shim_config, annotations });
            }
        }
        Ok(config)
    }

    /// Only a fault in the default handler is fatal.
    pub fn validated(mut self) -> Result<Self> {
        if let Some(fault) = self.handlers.get("runc").context("no default runtime")?.fault() {
            bail!("validating runtime config: {fault}");
        }
        self.handlers.retain(|name, handler| {
            let ignore = |fault| log("warning", &format!("Runtime handler {name:?} is being ignored due to: {fault}"));
            handler.fault().map(ignore).is_none()
        });
        Ok(self)
    }

    /// Shims are asked as if they were OCI runtimes, so every start logs errors.
    pub fn ask_versions(&self) {
        for (name, Handler { path, .. }) in self.handlers.iter().filter(|(_, handler)| handler.is_vm()) {
            if Command::new(path).arg("--version").output().is_ok_and(|output| output.status.success()) {
                log("error", &format!("Getting {path} OCI runtime features failed: exit status 1"));
            } else {
                log("error", &format!("Unable to determine version of runtime handler {name:?}: exit status 2"));
            }
        }
    }

    pub fn for_containerd(&self) -> String {
        let mut text = format!(
            "version = 3\nstate = '{ENGINE}.d'\ngrpc.address = '{ENGINE_SOCKET}'\n\
             plugins.'io.containerd.cri.v1.images'.pinned_images.sandbox = 'lab.test/pause:1'\n\
             [plugins.'io.containerd.cri.v1.runtime']\nrestrict_oom_score_adj = true\ncni.bin_dirs = ['/usr/lib/cni']\n"
        );
        for (name, handler @ Handler { path, config, .. }) in &self.handlers {
            let _ = writeln!(text, "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.'{name}']");
            let settings = if handler.is_vm() {
                format!(
                    "runtime_type = 'io.containerd.vm.v2'\nruntime_path = '{path}'\noptions.ConfigPath = '{config}'\n"
                )
            } else {
                // With systemd, conmon gets a scope of its own. Otherwise it stays in CRI-O's unit, as shims always do.
                let monitor =
                    if self.cgroupfs { "/usr/bin/containerd-shim-runc-v2" } else { "/usr/libexec/crio/conmon" };
                format!(
                    "runtime_type = 'io.containerd.runc.v2'\nruntime_path = '{monitor}'\noptions.BinaryName = '{path}'\n\
                     options.SystemdCgroup = {}\n",
                    !self.cgroupfs
                )
            };
            text += &settings;
        }
        text
    }
}

impl Handler {
    pub fn is_vm(&self) -> bool {
        self.kind == "vm"
    }

    fn fault(&self) -> Option<String> {
        let Self { kind, path, config, annotations } = self;
        let exists = |path| Path::new(path).exists();
        Some(if !["", "oci", "vm", "pod"].contains(&kind.as_str()) {
            format!("invalid `runtime_type` {kind:?}")
        } else if !exists(path) || (self.is_vm() && !path.rsplit('/').next()?.starts_with("containerd-shim-")) {
            format!("invalid runtime_path {path:?}")
        } else if !(config.is_empty() || self.is_vm() && exists(config)) {
            format!("invalid runtime_config_path {config:?}")
        } else {
            format!(
                "invalid allowed_annotation: {}",
                annotations.iter().find(|it| !ANNOTATIONS.contains(&it.as_str()))?
            )
        })
    }
}

/// Every file in the tree counts, whatever its name.
fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return Vec::from_iter(path.exists().then(|| path.to_owned())) };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().flat_map(|path| files(path)).collect()
}

fn texts(list: Option<&Item>) -> Vec<String> {
    list.and_then(Item::as_array).into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}
