//! Works out edits to the configuration of container runtimes and shims.
#![allow(dead_code, unused_variables)]
mod files;
mod refusal;
pub use files::{DirEntry, Files};
pub use refusal::Refusal;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub command: Vec<String>,
    pub exe: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub unit: Option<String>,
}
pub fn is_relevant(comm: &str) -> bool {
    matches!(comm, "kubelet" | "containerd")
}
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub socket: Option<PathBuf>,
    pub unit: Option<String>,
    pub config: Option<PathBuf>,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flavor {
    Containerd,
    CriO,
    K3s,
    Rke2,
    K0s,
    MicroK8s,
}
impl std::fmt::Display for Flavor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub flavor: Flavor,
    pub unit: String,
    pub socket: PathBuf,
    pub config: PathBuf,
    pub binary: Option<PathBuf>,
}
impl Runtime {
    pub fn restarts_itself(&self) -> bool {
        self.flavor == Flavor::K0s
    }
    pub fn is_crio(&self) -> bool {
        self.flavor == Flavor::CriO
    }
    pub fn check_command(&self) -> Option<Vec<String>> {
        None
    }
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detected {
    pub runtime: Runtime,
    pub pid: i32,
}
pub fn detect(processes: &[Process], files: &dyn Files, overrides: &Overrides) -> Result<Detected, Refusal> {
    Err(Refusal::not_found("no container runtime is known"))
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShimKind {
    Kata,
    GVisor,
    Custom,
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handler {
    pub name: String,
    pub kind: ShimKind,
    pub runtime_type: String,
    pub shim: PathBuf,
    pub config: Option<PathBuf>,
    pub pod_annotations: Vec<String>,
    pub snapshotter: Option<String>,
}
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    pub handlers: &'a [Handler],
    pub own_dir: &'a Path,
    pub shipped_files: &'a [PathBuf],
    pub version: &'a str,
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub path: PathBuf,
    pub content: Option<Vec<u8>>,
}
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub edits: Vec<Edit>,
    pub registered: Vec<String>,
    pub watch: Vec<PathBuf>,
    pub systemd_cgroup: bool,
}
pub fn plan(runtime: &Runtime, files: &dyn Files, wanted: &Wanted) -> Result<Plan, Refusal> {
    Err(Refusal::unsupported("no container runtime is known"))
}
pub fn masked_diff(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    String::new()
}
#[derive(Clone, Copy, Debug)]
pub struct ShimConfig<'a> {
    pub kind: ShimKind,
    pub base: Option<&'a str>,
    pub overlay: Option<&'a str>,
    pub dir: &'a Path,
    pub shim: &'a Path,
    pub kata_prefix: Option<&'a Path>,
    pub systemd_cgroup: bool,
    pub crio: bool,
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShimFile {
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub executable: bool,
}
pub const SHIM_CONFIG_FILE: &str = "config.toml";
pub fn render_shim_config(config: &ShimConfig) -> Result<Vec<ShimFile>, Refusal> {
    Err(Refusal::invalid("no shim is known"))
}
