//! Where the node's pods get their images, and how much disk the kubelet wants free.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::kubelet;
use crate::edit::{Draft, glob};
use crate::runtimes::{containerd, k3s, yaml};
use crate::toml::{Node, Table};
use crate::types::{Files, Flavor, Process, Release, Runtime, flag, parent};

const PLUGINS: [&str; 3] = ["cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"];
const HAS_DEFAULT_PATH: Release = Release(2, 2, 0);
const PROVIDER_FLAGS: [&str; 2] = ["image-credential-provider-config", "image-credential-provider-bin-dir"];
const DEFAULT_THRESHOLDS: [(&str, &str); 4] = [
    ("nodefs.available", "10%"),
    ("imagefs.available", "15%"),
    ("nodefs.inodesFree", "5%"),
    ("imagefs.inodesFree", "5%"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Kubelet {
    pub pid: Option<i32>,
    pub root_dir: PathBuf,
    /// The credential providers' config, and the directory of their programs.
    pub providers: Option<[PathBuf; 2]>,
    /// Its hard and soft eviction thresholds, each a signal such as `nodefs.available` and a value such as `10%`.
    pub thresholds: Vec<(String, String)>,
    /// How long it waits for a container to be made, as written, such as `2m`.
    pub runtime_request_timeout: String,
}

/// containerd's `registry` table, as its files have it now. It may hold passwords. `None` for CRI-O.
pub fn registry_settings(runtime: &Runtime, version: &str, files: &dyn Files) -> Option<Value> {
    let (files, release) = (Draft::new(files), Release::parse(version).unwrap_or(HAS_DEFAULT_PATH));
    let rendered = |name| containerd::survey(&files, &parent(&runtime.config).join(name), release);
    let settings = files.outline(match runtime.flavor {
        Flavor::CriO => return None,
        Flavor::Containerd => containerd::survey(&files, &runtime.config, release),
        Flavor::K3s | Flavor::Rke2 => rendered("config.toml"),
        Flavor::MicroK8s => rendered("containerd.toml"),
        Flavor::K0s => glob::expand(&files, &runtime.config.join("*.toml")).unwrap_or_default(),
    });
    let mut registry = Table::default();
    for table in PLUGINS.iter().filter_map(|plugin| settings.table(&["plugins", plugin, "registry"])) {
        registry.merge(table.clone());
    }
    let is_unset = |key| registry.get(&[key]).is_none_or(Node::is_zero);
    if release >= HAS_DEFAULT_PATH && is_unset("config_path") && is_unset("mirrors") {
        registry.set(&["config_path"], Node::from("/etc/containerd/certs.d:/etc/docker/certs.d"));
    }
    Some(to_json(&Node::Table(registry)))
}

fn to_json(node: &Node) -> Value {
    match node {
        Node::Table(table) => table.0.iter().map(|(key, node)| (key.clone(), to_json(node))).collect(),
        Node::Array(items) => items.iter().map(to_json).collect(),
        Node::Text(text) | Node::Other(text) => json!(text),
        Node::Bool(flag) => json!(flag),
        Node::Integer(number) => json!(number),
    }
}

/// With the kubelet's defaults for whatever cannot be found.
pub fn kubelet_settings(runtime: Option<&Runtime>, processes: &[Process], files: &dyn Files) -> Kubelet {
    let (files, process) = (Draft::new(files), kubelet::own(processes));
    let words = process.map(|process| arguments(process, runtime, &files)).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let cwd = process.and_then(|process| process.cwd.as_deref()).unwrap_or(Path::new("/"));
    let path = |name| flag(&words, &[name]).filter(|value| !value.is_empty()).map(|value| cwd.join(value));

    let drop_ins = path("config-dir").and_then(|dir| files.walk(&dir).ok()).into_iter().flatten();
    let paths = path("config").into_iter().chain(drop_ins.filter(|it| it.extension().is_some_and(|end| end == "conf")));
    let configs: Vec<_> = paths.filter_map(|path| yaml::<Value>(&files.peek(&path)?)).collect();
    let thresholds = |name, field| -> Option<Map<String, Value>> {
        let Some(list) = flag(&words, &[name]) else {
            let maps = configs.iter().filter_map(|config| config[field].as_object().cloned());
            return maps.reduce(|earlier, later| earlier.into_iter().chain(later).collect());
        };
        let pairs = list.split(',').filter_map(|pair| pair.split_once('<'));
        Some(pairs.map(|(signal, value)| (signal.trim().to_owned(), json!(value))).collect())
    };
    // Naming one hard threshold drops the defaults of all.
    let given = thresholds("eviction-hard", "evictionHard");
    let merges = configs.iter().rev().find_map(|config| config["mergeDefaultEvictionSettings"].as_bool()) == Some(true);
    let defaults = DEFAULT_THRESHOLDS.iter().filter(|_| given.is_none() || merges);
    let mut hard: Map<_, _> = defaults.map(|(signal, value)| ((*signal).to_owned(), json!(value))).collect();
    hard.extend(given.into_iter().flatten());
    let all = hard.into_iter().chain(thresholds("eviction-soft", "evictionSoft").into_iter().flatten());
    let timeout = || configs.iter().rev().find_map(|config| config["runtimeRequestTimeout"].as_str());
    let timeout = flag(&words, &["runtime-request-timeout"]).or_else(timeout).filter(|it| *it != "0s");
    Kubelet {
        runtime_request_timeout: timeout.unwrap_or("2m").to_owned(),
        pid: process.map(|process| process.pid),
        root_dir: path("root-dir").unwrap_or_else(|| "/var/lib/kubelet".into()),
        providers: path(PROVIDER_FLAGS[0]).zip(path(PROVIDER_FLAGS[1])).map(Into::into),
        thresholds: all.filter_map(|(signal, value)| Some((signal, value.as_str()?.to_owned()))).collect(),
    }
}

/// The flags that the kubelet has, or would have if it were a process of its own.
fn arguments(process: &Process, runtime: Option<&Runtime>, files: &Draft) -> Vec<String> {
    if process.program() == "kubelite" {
        return kubelet::kubelite_arguments(process, files).unwrap_or_default();
    } else if !k3s::is_node(process) {
        return process.command.clone();
    }
    let home = "/var/lib/rancher/credentialprovider";
    let mut words =
        vec![format!("{}={home}/config.yaml", PROVIDER_FLAGS[0]), format!("{}={home}/bin", PROVIDER_FLAGS[1])];
    let own_files = runtime.filter(|it| it.flavor == Flavor::K3s).map(|it| parent(parent(&it.config)));
    words.extend(own_files.map(|dir| format!("config-dir={}", dir.join("kubelet.conf.d").display())));
    for config in k3s::config_files(process, files).iter().filter_map(|path| yaml::<Value>(&files.peek(path)?)) {
        words.extend(PROVIDER_FLAGS.iter().filter_map(|name| Some(format!("{name}={}", config[name].as_str()?))));
        for given in [&config["kubelet-arg"], &config["kubelet-arg+"]] {
            let values = given.as_array().into_iter().flatten().chain([given]);
            words.extend(values.filter_map(Value::as_str).map(str::to_owned));
        }
    }
    words.iter().map(|word| format!("--{}", word.trim_start_matches('-'))).collect()
}
