//! One simulated host, and its container runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_agent::host::Root;
use sandbar_agent::install::guard;
use sandbar_agent::model::{PodView, Sandbox};
use tempfile::TempDir;
use toml_edit::DocumentMut;

use crate::faults::{Effect, Fault, Faults};
use crate::os::Os;
use crate::{files, lock};

pub(crate) const CONFIG: &str = "/etc/containerd/config.toml";
const GUARD: &str = "/var/lib/sandbar/sandbar-guard";

/// The default is the real time.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Mutex<Timestamp>>>);

pub struct Machine {
    pub(crate) dir: TempDir,
    /// The test's own way in, with no faults.
    pub root: Root,
    pub(crate) clock: Clock,
    pub(crate) faults: Arc<Mutex<Faults>>,
    pub(crate) bundle: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own, and tests combine them")]
pub(crate) struct State {
    pub version: &'static str,
    pub boots: u32,
    pub starts: u32,
    /// `None` while the container runtime is down.
    pub served: Option<BTreeSet<String>>,
    /// Those that it loaded at its start.
    pub proxy_plugins: BTreeSet<String>,
    pub sockets: BTreeSet<PathBuf>,
    pub sandboxes: Vec<Sandbox>,
    pub sandboxes_made: usize,
    /// Of each sandbox's first container, by its id.
    pub versions: BTreeMap<String, crate::sandboxes::Version>,
    /// The handlers' directories that a probe has passed on.
    pub proven: BTreeSet<PathBuf>,
    pub may_serve_unproven: bool,
    pub probes: usize,
    pub lists: BTreeSet<&'static str>,
    /// Bound to the node, with no sandbox yet.
    pub pending: Vec<PodView>,
    pub obstacle: Option<crate::Obstacle>,
    /// When the unit that builds the guest's image ends, and whether it succeeds.
    pub guest_image: Option<(Timestamp, bool)>,
    /// Keys of its Node that admission lets nobody add or remove.
    pub frozen_keys: Vec<String>,
    pub has_no_bus: bool,
    pub guard_runs: bool,
    pub rebooting: bool,
    pub allergic: bool,
    pub start_takes: Duration,
    pub answers_from: Timestamp,
    pub kubelet_back_at: Timestamp,
    pub early_pods: usize,
    pub activation_takes: Duration,
    pub active_from: Timestamp,
    pub kill_mode: Option<&'static str>,
    pub dies_of_probes: bool,
    pub loses_deployments: bool,
    pub os: Os,
}

impl Clock {
    pub fn standing_at(time: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(time))))
    }

    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |time| *lock(time))
    }

    pub fn pass(&self, duration: Duration) {
        match &self.0 {
            Some(time) => *lock(time) += duration,
            None => std::thread::sleep(duration),
        }
    }
}

impl Machine {
    /// `containerd` is a version such as `1.7.27`. With 2.x, sandbar's edit spans two files.
    pub fn new(containerd: &'static str, clock: Clock) -> Self {
        let machine = Self::with(State { version: containerd, ..State::default() }, clock);
        let (format, cri) = if containerd.starts_with('1') { (2, "grpc.v1.cri") } else { (3, "cri.v1.runtime") };
        let imports = if format == 2 { "" } else { "imports = [\"/etc/containerd/conf.d/*.toml\"]\n" };
        let runc = format!("[plugins.\"io.containerd.{cri}\".containerd.runtimes.runc]");
        machine
            .write(CONFIG, format!("version = {format}\n{imports}{runc}\nruntime_type = \"io.containerd.runc.v2\"\n"));
        for path in ["/usr/bin/systemd-sysext", "/usr/bin/rpm-ostree", "/var/lib/other", "/run/ostree-booted"] {
            machine.write(path, "");
        }
        machine.boot(true);
        machine
    }

    fn with(state: State, clock: Clock) -> Self {
        // Every write is synced, which only memory does quickly.
        let dir = tempfile::tempdir_in("/dev/shm").ok().filter(|dir| is_usable(&Root::new(dir.path())));
        let dir = dir.unwrap_or_else(|| tempfile::tempdir().expect("a temporary directory"));
        let (faults, bundle) = (Arc::default(), Mutex::default());
        Self { root: Root::new(dir.path()), dir, clock, faults, bundle, state: Mutex::new(state) }
    }

    pub(crate) fn duplicate(&self, clock: Clock) -> Self {
        let copy = Self::with(self.state().clone(), clock);
        files::copy(self.dir.path(), copy.dir.path()).expect("room for a copy");
        copy
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The agent's way in.
    pub fn faulty_root(&self) -> Root {
        let (faults, root) = (Arc::clone(&self.faults), self.root.clone());
        self.root.clone().with_hook(Arc::new(move |path| {
            let write = Effect::HostWrite(path.to_owned());
            let is_half_done = lock(&faults).effects.last() == Some(&write) && root.has_temporary(path);
            lock(&faults).before(if is_half_done { Effect::Rename } else { write })
        }))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.root.write(Path::new(path), content.as_ref(), 0o755).expect("room for a file");
    }

    pub(crate) fn read(&self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.root.read(path).ok()??).into_owned())
    }

    /// The agent's effects so far.
    pub fn effects(&self) -> Vec<Effect> {
        lock(&self.faults).effects.clone()
    }

    pub(crate) fn before(&self, effect: &'static str) {
        // Only host writes fail with an error.
        let _ = lock(&self.faults).before(Effect::Other(effect));
    }

    /// Lets `effects` more pass first.
    pub fn plan_fault(&self, effects: usize, fault: Fault) {
        let mut faults = lock(&self.faults);
        faults.planned = Some((faults.effects.len() + effects, fault));
    }

    /// From now on its container runtime does not start with any handler but runc.
    pub fn become_allergic(&self) {
        self.state().allergic = true;
    }

    /// From now on its container runtime answers only so long after each start.
    pub fn become_slow(&self, start_takes: Duration) {
        self.state().start_takes = start_takes;
    }

    /// From now on its container runtime's unit becomes active only so long after a restart, as RKE2's does.
    pub fn activate_slowly(&self, takes: Duration) {
        self.state().activation_takes = takes;
    }

    /// As an edit of the unit and a reload of systemd do.
    pub fn set_kill_mode(&self, mode: &'static str) {
        self.state().kill_mode = Some(mode);
    }

    /// From now on a probe pod ends its container runtime.
    pub fn die_of_probes(&self) {
        self.state().dies_of_probes = true;
    }

    /// Whether it boots into the old deployment, whatever is staged.
    pub fn lose_deployments(&self, loses: bool) {
        self.state().loses_deployments = loses;
    }

    /// Someone else has asked for a reboot.
    pub fn begin_shutdown(&self) {
        self.state().rebooting = true;
    }

    pub fn heal(&self) {
        self.state().allergic = false;
        let mut faults = lock(&self.faults);
        (faults.planned, faults.lasting) = (None, None);
    }

    /// A boot that is not `clean` loses a staged deployment.
    pub(crate) fn boot(&self, clean: bool) {
        for path in ["/run/reboot-required", "/run/sandbar"] {
            self.root.remove(Path::new(path)).expect("a writable /run");
        }
        let mut state = self.state();
        let clean = clean && !state.loses_deployments;
        state.os.boot(self, clean);
        state.sandboxes.clear();
        state.sockets.clear();
        (state.boots, state.rebooting) = (state.boots + 1, false);
        state.guard_runs = self.has_guard_files();
        drop(state);
        let _ = self.start_runtime();
    }

    pub(crate) fn start_runtime(&self) -> io::Result<()> {
        self.start_wanted_snapshotters();
        let (served, proxy_plugins) = (self.load_config(), self.proxy_plugins());
        let mut state = self.state();
        state.proxy_plugins = proxy_plugins;
        (state.starts, state.served) = (state.starts + 1, served);
        state.answers_from = self.clock.now() + state.start_takes;
        state.kubelet_back_at = self.clock.now() + crate::probes::kubelet_reconnects_after(state.start_takes);
        state.served.as_ref().map(drop).ok_or_else(|| io::Error::other("the unit failed to start"))
    }

    /// The handlers in the config on disk, or `None` if the container runtime would not start on it.
    /// A handler named `poison` stands for any edit that only the runtime itself can tell is bad.
    pub fn load_config(&self) -> Option<BTreeSet<String>> {
        let main: DocumentMut = self.read(Path::new(CONFIG))?.parse().ok()?;
        let drop_ins = Path::new("/etc/containerd/conf.d");
        let names = self.root.names(drop_ins).ok()?;
        let names = names.iter().filter(|name| main.contains_key("imports") && name.rsplit('.').next() == Some("toml"));
        let mut files = names.map(|name| self.read(&drop_ins.join(name))?.parse().ok()).collect::<Option<Vec<_>>>()?;
        files.push(main);
        let plugins = files.iter().filter_map(|file: &DocumentMut| file.get("plugins")?.as_table_like());
        let cri = plugins.flat_map(toml_edit::TableLike::iter);
        let runtimes = cri.filter_map(|(_, plugin)| plugin.get("containerd")?.get("runtimes")?.as_table_like());
        let handlers: BTreeSet<String> = runtimes.flat_map(|it| it.iter().map(|(name, _)| name.to_owned())).collect();
        let fatal = handlers.contains("poison") || (self.state().allergic && handlers.len() > 1);
        (!fatal).then_some(handlers)
    }

    /// The handlers of the live container runtime.
    pub fn served(&self) -> Option<BTreeSet<String>> {
        let state = self.state();
        state.served.clone().filter(|_| state.answers_from <= self.clock.now())
    }

    /// Pods of the RuntimeClass `runsc` that are bound to the node and have no sandbox.
    pub fn set_pending_pods(&self, pods: &[&str]) {
        self.state().pending = pods.iter().map(|&name| pod(name.into(), "runsc")).collect();
    }

    /// One more pod. If it tolerates a cordon, its controller makes it again here.
    pub fn bind_pod(&self, pod: &serde_json::Value) {
        self.state().pending.push(pod.into());
    }

    pub fn bound_pods(&self) -> Vec<String> {
        self.state().pending.iter().map(|pod| pod.name.name.clone()).collect()
    }

    /// The resources that the agent has listed since the last call.
    pub fn take_lists(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.state().lists).into_iter().collect()
    }

    pub fn freeze_keys(&self, keys: &[&str]) {
        self.state().frozen_keys = keys.iter().map(|&key| key.to_owned()).collect();
    }

    /// As the Machine Config Operator does: it drops what is staged, and reboots into a deployment of its own.
    pub fn update_os(&self) {
        let mut state = self.state();
        (state.os.staged, state.os.updates, state.rebooting) = (None, state.os.updates + 1, true);
    }

    /// From now on systemd cannot be reached.
    pub fn lose_bus(&self) {
        self.state().has_no_bus = true;
    }

    /// Someone else restarts the container runtime.
    pub fn restart_runtime(&self) {
        let _ = self.start_runtime();
    }

    /// It runs now, and would after a power cut.
    pub fn guard_is_armed(&self) -> bool {
        self.state().guard_runs && self.has_guard_files()
    }

    pub(crate) fn has_guard_files(&self) -> bool {
        [GUARD, guard::FILE, guard::AT_BOOT].iter().all(|path| self.root.is_file(Path::new(path)))
    }

    /// How often the container runtime was started.
    pub fn starts(&self) -> u32 {
        self.state().starts
    }

    /// Every file, and what the next boot would bring.
    pub fn snapshot(&self) -> BTreeMap<String, String> {
        let mut entries = BTreeMap::from([("staged".to_owned(), format!("{:?}", self.state().os.staged))]);
        files::list(self.dir.path(), self.dir.path(), &mut entries).expect("readable files");
        entries
    }
}

pub(crate) fn pod(name: sandbar_api::PodName, runtime_class: &str) -> PodView {
    PodView { name, controller: Some("Job".into()), runtime_class: Some(runtime_class.into()), ..PodView::default() }
}

/// A container's `/dev/shm` is small and allows no programs, and the agent would call such a host ineligible.
fn is_usable(root: &Root) -> bool {
    const NO_EXEC: u64 = 8;
    root.file_system(Path::new("/"))
        .is_some_and(|it| it.flags().bits() & NO_EXEC == 0 && it.blocks_available() * it.fragment_size() > 1 << 30)
}
