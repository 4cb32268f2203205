//! k3s and RKE2, which make containerd's main file from a Go template.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::common::{ENDPOINT_FLAG, Sighting, yaml};
use super::containerd::{self, V2, V3};
use super::template::Templated;
use crate::edit::{BASE_TEMPLATE, Draft};
use crate::toml::Node;
use crate::types::{Flavor, Plan, Process, Result, Runtime, Wanted, parent};

const SOCKET: &str = "/run/k3s/containerd/containerd.sock";
const CONFIG_DIR: &str = "agent/etc/containerd";
const RENDERED: &str = "config.toml";
/// With containerd 2, the first of these hides the second.
const TEMPLATES: [&str; 2] = ["config-v3.toml.tmpl", "config.toml.tmpl"];

pub(super) fn recognise(seen: &Sighting) -> Option<Runtime> {
    let given = containerd::config_flag(seen);
    let is = |name: &str| {
        seen.parent.is_some_and(|parent| parent.is_distribution(name))
            || given.iter().chain(&seen.process.exe).any(|path| path.starts_with(default_data_dir(name)))
    };
    let (flavor, name) = [(Flavor::K3s, "k3s"), (Flavor::Rke2, "rke2")].into_iter().find(|(_, name)| is(name))?;
    let rendered = given.unwrap_or_else(|| {
        // k3s hides containerd's arguments, but runs it from DATA_DIR/data/HASH/bin.
        let unpacked =
            seen.process.exe.as_ref().and_then(|exe| exe.ancestors().nth(3)).filter(|dir| dir.ends_with("data"));
        unpacked.map_or_else(|| default_data_dir(name), |dir| parent(dir).into()).join(CONFIG_DIR).join(RENDERED)
    });
    let version = seen.files.outline([&rendered]).remove(&["version"]);
    let template = template(seen.files, parent(&rendered), true, version != Some(Node::Integer(2)));
    Some(seen.runtime(flavor, containerd::socket(seen, &rendered, SOCKET), template))
}

fn default_data_dir(name: &str) -> PathBuf {
    Path::new("/var/lib/rancher").join(name)
}

/// The template in use, or else the one to make.
fn template(files: &Draft, dir: &Path, knows_v3: bool, renders_v3: bool) -> PathBuf {
    let [v3, v2] = TEMPLATES.map(|name| dir.join(name));
    let exists = |path| files.read(path) != Ok(None);
    if knows_v3 && (exists(&v3) || (renders_v3 && !exists(&v2))) { v3 } else { v2 }
}

/// Whether the process is k3s with its built-in kubelet, and not one of the tools that the same program serves as.
pub(crate) fn is_node(process: &Process) -> bool {
    let has_role = |role| process.has_word(role) || process.program().ends_with(role);
    process.is_distribution("k3s") && (has_role("server") || has_role("agent"))
}

pub(crate) fn config_files(k3s: &Process, files: &Draft) -> Vec<PathBuf> {
    let main = k3s.path_flag(&["config", "c"]).unwrap_or_else(|| "/etc/rancher/k3s/config.yaml".into());
    let drop_ins = files.walk(&main.with_added_extension("d")).unwrap_or_default();
    [vec![main], drop_ins].concat()
}

/// The runtime of the built-in kubelet.
pub(crate) fn endpoint(k3s: &Process, processes: &[Process], files: &Draft) -> String {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "kebab-case")]
    struct Config {
        container_runtime_endpoint: Option<String>,
        docker: bool,
    }

    if processes.iter().any(|child| child.parent == k3s.pid && child.program() == "containerd") {
        return SOCKET.into();
    }
    let configs: Vec<Config> = config_files(k3s, files).iter().filter_map(|path| yaml(&files.peek(path)?)).collect();
    if k3s.has_word("--docker") || configs.iter().any(|config| config.docker) {
        return "/run/k3s/cri-dockerd/cri-dockerd.sock".into();
    }
    let configured = configs.iter().rev().find_map(|config| config.container_runtime_endpoint.as_deref());
    k3s.flag(&[ENDPOINT_FLAG]).or(configured).unwrap_or(SOCKET).into()
}

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    let dir = parent(&runtime.config);
    let etc = Path::new("/etc/rancher").join(if runtime.flavor == Flavor::Rke2 { "rke2" } else { "k3s" });
    let drop_ins = draft.walk(&etc.join("config.yaml.d")).unwrap_or_default();
    let templated = Templated {
        rendered: &dir.join(RENDERED),
        templates: &TEMPLATES.map(|name| dir.join(name)),
        leftovers: &containerd::leftovers(dir, &["config-v3.toml.d", "config.toml.d"]),
        settings: &[vec![etc.join("config.yaml"), etc.join("registries.yaml")], drop_ins].concat(),
    };
    templated.change(draft, wanted, |draft, base, placement| {
        let path = template(draft, dir, base.release.0 > 1, base.version > 2);
        let mut registration = placement.registration;
        // A template that is newer than the last start can be for another version than the rendered file.
        let text = draft.read(&path)?.unwrap_or_default();
        let table = if path.ends_with(TEMPLATES[0]) { V3 } else { V2 };
        if String::from_utf8_lossy(&text).contains("template \"base\"") && (table == V3) != (base.version > 2) {
            registration = containerd::handler_tables(table, wanted.handlers, base);
        }
        registration.append(draft, &path, &format!("{BASE_TEMPLATE}\n"))
    })
}
