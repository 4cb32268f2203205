//! Which handlers this host can run, from the host itself. Nothing here changes it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandbar_api::{
    FrozenExtension, Handler, KVM, NVIDIA_DRIVER, Need, Reason, RequiredFile, Snapshotter, SnapshotterType, Target,
    X86_VIRTUALIZATION, text,
};
use sandbar_runtime_config::glob_matches;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::install::{handlers, modules, snapshotters};
use crate::model::{Error, ObservedRuntime, Result, State, narrowed, pool_version, resolve};

const MOST_MATCHES: usize = 1024;
/// Older ones lack `--sort`, which containerd passes.
const LEAST_MKFS_EROFS: [u32; 3] = [1, 8, 2];

/// What programs have said of themselves, for as long as they are not replaced.
pub(super) type Answers = BTreeMap<PathBuf, (SystemTime, Option<String>)>;

pub(super) struct Needs<'a> {
    host: Host<'a>,
    runtime: &'a ObservedRuntime,
    answers: &'a mut Answers,
    /// Handlers share most of their needs.
    known: BTreeMap<Need, Result<()>>,
    storage: BTreeMap<Snapshotter, Result<()>>,
    /// When to look again.
    pub recheck: Option<Duration>,
}

impl<'a> Needs<'a> {
    pub fn new(host: Host<'a>, runtime: &'a ObservedRuntime, answers: &'a mut Answers) -> Self {
        Self { host, runtime, answers, known: BTreeMap::new(), storage: BTreeMap::new(), recheck: None }
    }

    /// What this node makes of the pool's target, and what it lacks for the rest.
    ///
    /// A handler that it has at this version stays, so that a driver that loads late restarts no container runtime.
    pub fn narrow(&mut self, target: &Target, state: &State) -> (Target, BTreeMap<String, Error>) {
        let lacks = self.lacks(target);
        let is_same = |it: &&Target| pool_version(&it.config_version) == target.config_version;
        let changing = state.change.as_ref().map(|it| &it.target).filter(is_same);
        let installed = state.last_good.as_ref().map(|it| &it.target).filter(is_same);
        let mut kept = target.handler_names();
        kept.retain(|name| lacks.get(name).is_none_or(Error::is_transient));
        let has_all = |it: &&Target| kept.is_subset(&it.handler_names());
        let target = match changing.or(installed.filter(has_all)) {
            Some(same) => {
                let names = same.handler_names();
                let is_used = |it: &FrozenExtension| {
                    same.extensions.iter().any(|own| own.name == it.name)
                        || it.handlers.iter().any(|it| names.contains(&it.name))
                };
                Target {
                    config_version: same.config_version.clone(),
                    ..narrowed(target, is_used, |name| names.contains(name))
                }
            }
            // The node is ineligible for all of it.
            None if kept.is_empty() => target.clone(),
            None => {
                kept.extend(installed.iter().flat_map(|it| it.handler_names()));
                // Only its own runsc can tell when a driver will do.
                let needs_files = |it: &Handler| {
                    kept.contains(&it.name)
                        || lacks.get(&it.name).is_some_and(|it| it.reason == Reason::DriverUnsupported)
                };
                let is_used = |it: &FrozenExtension| it.handlers.iter().any(needs_files);
                narrowed(target, is_used, |name| kept.contains(name))
            }
        };
        (target, lacks)
    }

    /// The first thing that each handler lacks.
    pub fn lacks(&mut self, target: &Target) -> BTreeMap<String, Error> {
        let mut lacks = BTreeMap::new();
        for extension in &target.extensions {
            for handler in &extension.handlers {
                if let Err(error) = self.check(extension, handler) {
                    self.look_again(if error.is_transient() { 5 } else { 60 });
                    lacks.insert(handler.name.clone(), Error { message: text::printable(&error.message), ..error });
                }
            }
        }
        lacks
    }

    fn look_again(&mut self, seconds: u64) {
        self.recheck = self.recheck.into_iter().chain([Duration::from_secs(seconds)]).min();
    }

    fn check(&mut self, extension: &FrozenExtension, handler: &Handler) -> Result<()> {
        let (host, snapshotter) = (self.host, extension.snapshotter_of(handler));
        let mut needs = extension.needs_of(handler);
        needs.extend(snapshotter.into_iter().flat_map(snapshotters::needs));
        let is_to_load = |it: &Need| matches!(it, Need::Module(it) if !modules::is_loaded(host, it) && !modules::is_listed(host, it));
        let to_load: Vec<&Need> = needs.iter().filter(|it| is_to_load(it)).collect();
        let is_kvm = |it: &&Need| matches!(it, Need::Module(name) if name.starts_with("kvm"));
        for need in &needs {
            let checked = match need {
                Need::Module(_) if !to_load.contains(&need) => Ok(()),
                // A module that is yet to be loaded may bring a device.
                Need::Device(it) if it.starts_with(KVM) && to_load.iter().any(is_kvm) => Ok(()),
                Need::Device(it)
                    if !it.starts_with(KVM)
                        && !to_load.is_empty()
                        && snapshotter.is_none_or(|own| own.device.as_ref() != Some(it)) =>
                {
                    Ok(())
                }
                Need::KnownNvidiaDriver => self.check_driver(extension, handler),
                _ => self.known.entry(need.clone()).or_insert_with(|| check(host, need)).clone(),
            };
            if matches!(need, Need::PeerPodAdaptor(_)) {
                self.look_again(20);
            }
            checked.map_err(|mut error| {
                let flags = needs.iter().filter(|it| matches!((need, it), (Need::Device(_), Need::CpuFlag(_))));
                error
                    .message
                    .extend(flags.filter_map(|it| check(host, it).err()).map(|it| format!(", and {}", it.message)));
                error
            })?;
        }
        snapshotter.map_or(Ok(()), |it| {
            self.check_snapshotter(it).map_err(|error| error.within(format_args!("snapshotter {}", it.name)))
        })
    }

    fn check_snapshotter(&mut self, snapshotter: &Snapshotter) -> Result<()> {
        let (host, kind) = (self.host, snapshotters::registration(self.host.layout, snapshotter).kind);
        let runtime = self.runtime.runtime.as_ref().zip(self.runtime.version.as_ref());
        if let Some(objection) = runtime.and_then(|(runtime, version)| kind.objection(runtime, version)) {
            return Err(Error::new(Reason::RuntimeUnsupported, objection));
        }
        for (program, package) in snapshotters::programs(snapshotter) {
            let missing = || Error::new(Reason::FileMissing, format!("the node has no {program}; install {package}"));
            let path = host.find_program(program).ok_or_else(missing)?;
            let said = (snapshotter.type_ == SnapshotterType::Erofs).then(|| self.ask(&path, &["--version"])).flatten();
            let version = said.iter().flat_map(|it| it.split_whitespace()).find(|it| it.starts_with(char::is_numeric));
            let numbers = |it: &str| it.split(['.', '-']).map_while(|it| it.parse().ok()).collect::<Vec<u32>>();
            if let Some(version) = version.filter(|it| numbers(it)[..] < LEAST_MKFS_EROFS[..]) {
                let message = format!("{program} is {version}, and containerd needs 1.8.2; upgrade {package}");
                return Err(Error::new(Reason::FileMissing, message));
            }
        }
        self.storage
            .entry(snapshotter.clone())
            .or_insert_with(|| snapshotters::check_storage(host, snapshotter))
            .clone()
    }

    /// With any other driver, every sandbox of the handler dies at its start. It passes until runsc is there to ask.
    fn check_driver(&mut self, extension: &FrozenExtension, handler: &Handler) -> Result<()> {
        let resolved = resolve(
            &Target { extensions: vec![extension.clone()], ..Target::disabled() },
            self.host.facts,
            self.host.layout,
        );
        let runsc = resolved.extensions.first().and_then(|it| handlers::runsc(self.host, it, handler));
        let known = runsc.and_then(|runsc| self.ask(&runsc, &["nvproxy", "list-supported-drivers"]));
        let is_version = |word: &&str| word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.');
        let loaded = start_of(self.host, Path::new(NVIDIA_DRIVER)).unwrap_or_default();
        let (Some(known), Some(loaded)) = (known, loaded.split_whitespace().find(is_version)) else { return Ok(()) };
        let known: Vec<&str> = known.split_whitespace().filter(is_version).collect();
        if known.contains(&loaded) {
            return Ok(());
        }
        let newest_first: Vec<_> = known.into_iter().rev().collect();
        let message =
            format!("the NVIDIA driver is {loaded}, and this runsc knows {}", text::some_of(&newest_first, 8));
        Err(Error::new(Reason::DriverUnsupported, message))
    }

    fn ask(&mut self, program: &Path, arguments: &[&str]) -> Option<String> {
        let (host, modified) = (self.host, self.host.root.metadata(program)?.modified().ok()?);
        self.answers.retain(|path, (then, _)| if path == program { *then == modified } else { host.root.exists(path) });
        let ask = || {
            let output = host.system.run(&[&[&*program.to_string_lossy()], arguments].concat(), QUERY_TIMEOUT).ok();
            (modified, output.filter(|it| it.success).map(|it| it.stdout))
        };
        self.answers.entry(program.to_owned()).or_insert_with(ask).1.clone()
    }
}

fn check(host: Host, need: &Need) -> Result<()> {
    let facts = host.facts;
    let (reason, lack) = match need {
        Need::Arch(any) => (
            Reason::ArchitectureUnsupported,
            (!any.contains(&facts.architecture))
                .then(|| format!("it needs {}, and the node is {}", any.join(" or "), facts.architecture)),
        ),
        Need::Device(any) => {
            let errors: Option<Vec<_>> =
                any.split('|').map(|it| host.system.open_device(Path::new(it)).err()).collect();
            (
                Reason::DeviceMissing,
                errors.and_then(|all| Some(format!("{} does not open: {}", any.replace('|', " or "), all.first()?))),
            )
        }
        Need::CpuFlag(any) => {
            let applies = any != X86_VIRTUALIZATION || facts.architecture == "amd64";
            let lacks = applies && !any.split('|').any(|flag| facts.cpu_flags.contains(flag));
            (Reason::CpuFlagMissing, lacks.then(|| format!("the processor has no flag {}", any.replace('|', " or "))))
        }
        Need::Module(name) => {
            let is_found = host.system.run(&["modprobe", "--dry-run", name], QUERY_TIMEOUT).is_ok_and(|it| it.success);
            (
                Reason::KernelModuleMissing,
                (!is_found).then(|| format!("modprobe finds no module {name} for kernel {}", facts.kernel)),
            )
        }
        Need::File(file) => (Reason::FileMissing, lack_of_file(host, file)),
        Need::VfioGpu => (Reason::DeviceMissing, lack_of_gpu(host).map(str::to_owned)),
        Need::KnownNvidiaDriver => (Reason::DriverUnsupported, None),
        Need::PeerPodAdaptor(socket) => (
            Reason::WaitingForDependency,
            (!host.system.is_listening(Path::new(socket)))
                .then(|| format!("cloud-api-adaptor does not answer at {socket}")),
        ),
    };
    lack.map_or(Ok(()), |lack| Err(Error::new(reason, lack)))
}

/// No message quotes a file, which may hold a secret.
fn lack_of_file(host: Host, RequiredFile { path, contains }: &RequiredFile) -> Option<String> {
    let found = matches(host, path);
    let holds = |file: &PathBuf, any: &String| {
        start_of(host, file).is_some_and(|text| any.split('|').any(|it| text.contains(it)))
    };
    match contains {
        _ if found.is_empty() => Some(format!("{path} does not exist")),
        Some(any) if !found.iter().any(|file| holds(file, any)) => {
            Some(format!("{path} does not hold {}", any.replace('|', " or ")))
        }
        _ => None,
    }
}

fn lack_of_gpu(host: Host) -> Option<&'static str> {
    let mut gpus = matches(host, "/sys/bus/pci/devices/*");
    gpus.retain(|device| start_of(host, &device.join("vendor")).is_some_and(|vendor| vendor.trim() == "0x10de"));
    let is_bound =
        |gpu: &PathBuf| host.root.link_target(&gpu.join("driver")).is_some_and(|it| it.ends_with("vfio-pci"));
    match () {
        () if gpus.is_empty() => Some("the node has no NVIDIA GPU"),
        () if matches(host, "/sys/kernel/iommu_groups/*").is_empty() => {
            Some("the IOMMU is off; turn it on in the firmware and the kernel's command line")
        }
        () if !gpus.iter().any(is_bound) => {
            Some("no NVIDIA GPU is bound to vfio-pci; NVIDIA's GPU operator does that for vm-passthrough")
        }
        () => None,
    }
}

fn matches(host: Host, pattern: &str) -> Vec<PathBuf> {
    let mut found = pattern.split('/').fold(vec![PathBuf::from("/")], |dirs, part| {
        let within = |dir: &PathBuf| {
            let names = if part.contains(['*', '?']) {
                host.root.names(dir).unwrap_or_default()
            } else {
                vec![part.to_owned()]
            };
            names
                .into_iter()
                .filter(|name| name == part || glob_matches(part, name))
                .map(|name| dir.join(name))
                .collect::<Vec<_>>()
        };
        dirs.iter().flat_map(within).take(MOST_MATCHES).collect()
    });
    found.retain(|path| host.root.metadata(path).is_some());
    found
}

fn start_of(host: Host, file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    host.root.open(file).ok()?.take(64 << 10).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
