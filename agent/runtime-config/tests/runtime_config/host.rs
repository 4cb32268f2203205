//! A host's files, and the steps that the agent takes on them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use sandbar_runtime_config::{
    DirEntry, Edit, Error, Files, Flavor, Handler, Plan, Planner, Runtime, ShimKind, Wanted, plan,
};

pub const MAIN: &str = "/etc/containerd/config.toml";
pub const SELINUX: &str = "/sys/fs/selinux/enforce";
pub const UNIT: &str = "/usr/lib/systemd/system/runtime.service";
pub const UNIT_DROP_IN: &str = "/etc/systemd/system/runtime.service.d/90-sandbar.conf";
pub const DROP_IN: &str = "/etc/containerd/conf.d/50-sandbar-handlers.toml";
pub const IMPORTS: &str = "imports = [\"/etc/containerd/conf.d/*.toml\"]\n";
pub const CRI_1: &str = "plugins.cri";
pub const CRI_2: &str = "plugins.\"io.containerd.grpc.v1.cri\"";
pub const CRI_3: &str = "plugins.\"io.containerd.cri.v1.runtime\"";

/// The tables of a runc that uses the systemd cgroup driver.
pub fn runc(cri: &str) -> String {
    format!(
        "[{cri}.containerd.runtimes.runc]\n  runtime_type = \"io.containerd.runc.v2\"\n\
         [{cri}.containerd.runtimes.runc.options]\n  SystemdCgroup = true\n"
    )
}

/// A main file, with `top` between its version and its tables.
pub fn config(version: u8, top: &str) -> String {
    format!("version = {version}\n{top}\n{}", runc(if version == 2 { CRI_2 } else { CRI_3 }))
}

pub fn foreign_handler(cri: &str, name: &str) -> String {
    format!("[{cri}.containerd.runtimes.{name}]\n  runtime_type = \"io.containerd.other.v1\"\n")
}

/// The variant's name, and the message.
pub fn show(error: &Error) -> String {
    format!("{}: {error}", format!("{error:?}").split(['(', ' ']).next().unwrap())
}

fn handler(name: &str, kind: ShimKind, shim_version: &str, pod_annotation: &str) -> Handler {
    let dir = Path::new("/opt/sandbar/handlers").join(name);
    Handler {
        name: name.into(),
        kind,
        runtime_type: format!("io.containerd.{name}.{shim_version}"),
        shim: dir.join(format!("containerd-shim-{name}-{shim_version}")),
        config: (kind != ShimKind::Custom).then(|| dir.join("config.toml")),
        pod_annotations: vec![pod_annotation.into()],
        inline_config: Vec::new(),
        options: BTreeMap::new(),
        snapshotter: None,
        own_snapshotter: None,
        guest_pull: false,
    }
}

pub fn kata() -> Handler {
    handler("kata", ShimKind::Kata, "v2", "io.katacontainers.*")
}

pub fn runsc() -> Handler {
    handler("runsc", ShimKind::GVisor, "v1", "dev.gvisor.*")
}

pub fn wasm() -> Handler {
    handler("wasm", ShimKind::Custom, "v2", "io.kubernetes.cri-o.Devices")
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disk(pub BTreeMap<PathBuf, Vec<u8>>);

impl Disk {
    pub fn of(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|(path, text)| (path.into(), text.as_bytes().into())).collect())
    }
}

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        if !self.list(path)?.is_empty() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(self.0.get(path).cloned())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let entry = |path: &PathBuf| {
            let mut below = path.strip_prefix(dir).ok()?.iter();
            Some(DirEntry { name: below.next()?.to_str()?.into(), is_dir: below.next().is_some() })
        };
        let mut entries: Vec<_> = self.0.keys().filter_map(entry).collect();
        entries.dedup();
        Ok(entries)
    }

    fn check_trusted(&self, path: &Path) -> io::Result<()> {
        if path.starts_with("/home") { Err(io::Error::other("/home belongs to uid 1000")) } else { Ok(()) }
    }

    /// A file named `read-only` stands for a mount.
    fn is_writable(&self, path: &Path) -> bool {
        !path.ancestors().any(|dir| self.0.contains_key(&dir.join("read-only")))
    }

    /// A file that begins with `-> ` stands for a link.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let target = self.0.get(path).and_then(|content| str::from_utf8(content).ok()?.strip_prefix("-> "));
        let path = target.map_or(path, Path::new);
        Ok(path.strip_prefix("/var/run").map_or(path.into(), |rest| Path::new("/run").join(rest)))
    }
}

#[derive(Clone, Debug)]
pub struct Host {
    pub runtime: Runtime,
    pub version: &'static str,
    pub disk: Disk,
    pub shipped: Vec<PathBuf>,
}

impl Host {
    pub fn new(flavor: Flavor, config: &str, version: &'static str) -> Self {
        let runtime = Runtime {
            flavor,
            unit: "runtime.service".into(),
            socket: "/run/runtime.sock".into(),
            config: config.into(),
            binary: None,
            drop_in_dir: None,
        };
        Self { runtime, version, disk: Disk::default(), shipped: Vec::new() }
    }

    pub fn containerd(version: &'static str, main: impl AsRef<[u8]>) -> Self {
        Self::new(Flavor::Containerd, MAIN, version).with(MAIN, main)
    }

    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.disk.0.insert(path.into(), content.as_ref().into());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        self.disk.0.remove(Path::new(path)).unwrap();
        self
    }

    pub fn edited(self, path: &str, change: impl FnOnce(String) -> String) -> Self {
        let text = change(self.text(path));
        assert_ne!(text, self.text(path), "the edit changes nothing");
        self.with(path, text)
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.disk.0[Path::new(path)]).into()
    }

    pub fn plan(&self, handlers: &[Handler]) -> Result<Plan, Error> {
        let own_dir = Path::new("/opt/sandbar/handlers");
        let wanted = Wanted { handlers, own_dir, shipped_files: &self.shipped, version: self.version };
        let fresh = plan(&self.runtime, &self.disk, &wanted);
        // One planner sees all of a test's hosts and edits, and must never give a plan that is out of date.
        thread_local!(static PLANNER: RefCell<Planner> = RefCell::default());
        let nothing = Wanted { handlers: &[], ..wanted };
        PLANNER.with_borrow_mut(|planner| {
            let mut planning = planner.over(&self.disk);
            assert_eq!(planning.plan(&self.runtime, &nothing), plan(&self.runtime, &self.disk, &nothing));
            assert_eq!(planning.plan(&self.runtime, &wanted), fresh);
        });
        fresh
    }

    pub fn apply(&mut self, edit: &Edit) {
        match &edit.content {
            Some(content) => self.disk.0.insert(edit.path.clone(), content.clone()),
            None => self.disk.0.remove(&edit.path),
        };
    }

    /// The host with just these handlers, after which a second plan must be empty.
    #[track_caller]
    pub fn having(&self, handlers: &[Handler]) -> Self {
        let mut host = self.clone();
        self.plan(handlers).unwrap().edits.iter().for_each(|edit| host.apply(edit));
        let second = host.plan(handlers).unwrap();
        assert!(second.edits.is_empty(), "not settled:\n{}", host.listing());
        let mut names: Vec<_> = handlers.iter().map(|handler| handler.name.clone()).collect();
        names.sort();
        assert_eq!(second.registered, names);
        host
    }

    /// The host with Kata, which must change just these files, and give the same bytes back when disabled.
    #[track_caller]
    pub fn round_trip(&self, changed: &[&str]) -> Self {
        let edits = self.plan(&[kata()]).unwrap().edits;
        assert_eq!(edits.iter().map(|edit| edit.path.to_str().unwrap()).collect::<Vec<_>>(), changed);
        let enabled = self.having(&[kata()]);
        enabled.having(&[]).assert_same(self);
        enabled
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self) {
        assert_eq!(self.listing(), other.listing());
        assert_eq!(self.disk, other.disk);
    }

    #[track_caller]
    pub fn assert_refuses(&self, handlers: &[Handler], variant: &str, words: &[&str]) {
        let shown = show(&self.plan(handlers).unwrap_err());
        assert!(shown.starts_with(variant) && words.iter().all(|word| shown.contains(word)), "{shown}");
    }

    #[track_caller]
    pub fn assert_unsafe(&self, words: &[&str]) {
        self.assert_refuses(&[kata()], "ConfigUnsafe", words);
    }

    #[track_caller]
    pub fn assert_conflict(&self, place: &str) {
        self.assert_refuses(&[kata()], "HandlerConflict", &[place, "kata"]);
        assert_eq!(self.plan(&[]).unwrap().edits, []);
    }

    pub fn listing(&self) -> String {
        let files = self.disk.0.iter();
        let files = files.map(|(path, bytes)| format!("==> {}\n{}", path.display(), String::from_utf8_lossy(bytes)));
        files.collect::<Vec<_>>().join("\n")
    }
}
