//! Sandboxes on a simulated node. Their containers start through the real launcher.

use std::path::{Path, PathBuf};

use sandbar_agent::install::launch::Launch;
use sandbar_agent::model::Sandbox;
use sandbar_api::PodName;
use serde_json::json;

use crate::machine::CONFIG;
use crate::{Machine, lock};

const DIR: &str = "/var/lib/sandbar";
const SHIM: &str = "containerd-shim-runsc-v1";

/// What a container runs: its handler's directory in some version, and the shim's content if an archive holds that.
pub(crate) type Version = (PathBuf, Option<String>);

impl Machine {
    /// Those that run already go on, and the others start now.
    pub fn set_sandboxes(&self, pods: &[&str]) {
        self.list_sandboxes(pods);
        self.start_containers();
    }

    /// Ends the oldest sandbox, and starts new ones until so many run. Unlike the above, it leaves the others alone.
    pub fn turn_over_sandboxes(&self, count: usize) {
        let mut pods = self.state().sandboxes.iter().skip(1).map(|sandbox| sandbox.pod.to_string()).collect::<Vec<_>>();
        let (kept, made) = (pods.len(), self.state().sandboxes_made);
        pods.extend((kept..count).map(|index| format!("tenants/workload-{made}-{index}")));
        self.list_sandboxes(&pods.iter().map(String::as_str).collect::<Vec<_>>());
        let new = self.state().sandboxes[kept..].to_vec();
        for Sandbox { id, pod, handler, .. } in new {
            self.launch(&handler, &id, &pod).expect("a sandbox to start");
        }
    }

    pub(crate) fn list_sandboxes(&self, pods: &[&str]) {
        let mut state = self.state();
        state.sandboxes.retain(|sandbox| pods.contains(&&*sandbox.pod.to_string()));
        for pod in pods.iter().map(|&pod| PodName::from(pod)) {
            if state.sandboxes.iter().all(|sandbox| sandbox.pod != pod) {
                state.sandboxes_made += 1;
                // The real time, as the host's files have it.
                let (id, created) = (format!("sandbox{}", state.sandboxes_made), jiff::Timestamp::now());
                state.sandboxes.push(Sandbox { uid: id.clone(), id, pod, created, handler: "runsc".into() });
            }
        }
    }

    /// One in each sandbox, and gives each one's `configVersion`.
    pub fn start_containers(&self) -> Vec<String> {
        let sandboxes = self.state().sandboxes.clone();
        let start = |Sandbox { id, pod, handler, .. }: &Sandbox| {
            let dir = self.launch(handler, id, pod).expect("a container to start in a running sandbox");
            let shim = self.root.resolve(&dir.join(SHIM)).ok().filter(|it| it.starts_with(DIR));
            let version = (dir.clone(), shim.and_then(|shim| self.read(&shim)));
            let first = self.state().versions.entry(id.clone()).or_insert_with(|| version.clone()).clone();
            assert_eq!(version, first, "{pod} has containers of two versions");
            dir.iter().nth_back(1).expect("a version").to_string_lossy().into_owned()
        };
        sandboxes.iter().map(start).collect()
    }

    /// What must hold for users' pods at every moment.
    pub(crate) fn assert_pods_are_safe(&self) {
        if !self.state().versions.is_empty() {
            self.start_containers();
        }
        let (active, state) = (self.active("runsc"), self.state());
        let is_proven = |dir: &PathBuf| state.may_serve_unproven || state.proven.contains(dir);
        assert!(active.iter().all(is_proven), "new sandboxes get {active:?}, which no probe has passed on");
    }

    /// The handler's directory for a container of this sandbox.
    pub(crate) fn launch(&self, handler: &str, sandbox: &str, pod: &PodName) -> Option<PathBuf> {
        let registered = registered(handler);
        if !self.is_launcher(&registered) {
            return self.root.resolve(registered.parent()?).ok();
        }
        let annotations = json!({
            "io.kubernetes.cri.sandbox-id": sandbox,
            "io.kubernetes.cri.sandbox-namespace": pod.namespace,
            "io.kubernetes.cri.sandbox-name": pod.name,
        });
        // In the benchmark, a probe and a tenant's sandbox start on threads of their own.
        let _bundle = lock(&self.bundle);
        self.write("/bundle/config.json", json!({"annotations": annotations}).to_string());
        let shim = Launch::of(&registered)?.prepare(&self.root, Path::new("/bundle"), Some("container"));
        self.root.remove(Path::new("/bundle")).expect("a writable root");
        Some(shim.ok()?.parent()?.to_owned())
    }

    fn is_launcher(&self, program: &Path) -> bool {
        self.read(program).is_some_and(|content| content == crate::system::AGENT)
    }

    /// The handler's directory that a user's new sandbox would get.
    pub(crate) fn active(&self, handler: &str) -> Option<PathBuf> {
        let link = if self.is_launcher(&registered(handler)) { "active" } else { "current" };
        let dir = self.root.resolve(&Path::new(DIR).join(link).join(handler)).ok();
        dir.filter(|dir| self.root.is_dir(dir) && dir.starts_with(Path::new(DIR).join("versions")))
    }

    /// Whether a user's new sandbox would start.
    pub fn can_run(&self, handler: &str) -> bool {
        self.active(handler).is_some_and(|dir| self.works(handler, &dir))
    }

    /// A shim or a config with the word `broken` in it does not.
    pub(crate) fn works(&self, handler: &str, dir: &Path) -> bool {
        let is_sound = |name: &str| self.read(&dir.join(name)).is_some_and(|content| !content.contains("broken"));
        let plugins = self.state().proxy_plugins.clone();
        let is_in_use = |plugin: &&String| {
            self.read(Path::new(CONFIG)).is_some_and(|it| it.contains(&format!("snapshotter = \"{plugin}\"")))
        };
        plugins.iter().filter(is_in_use).all(|it| self.is_listening(&sandbar_runtime_config::snapshotter_socket(it)))
            && self.served().is_some_and(|served| served.contains(handler))
            && is_sound(SHIM)
            && is_sound("config.toml")
    }
}

fn registered(handler: &str) -> PathBuf {
    Path::new(DIR).join("current").join(handler).join(SHIM)
}
