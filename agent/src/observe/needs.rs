//! Which handlers this host can run, from the host itself. Nothing here changes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandbar_api::{
    FrozenExtension, Handler, KVM, NVIDIA_DRIVER, Need, Reason, Snapshotter, SnapshotterType, Target, text,
};

use super::hardware::{self, start_of};
use crate::host::{Host, QUERY_TIMEOUT};
use crate::install::{handlers, modules, snapshotters};
use crate::model::{Error, ObservedRuntime, Result, State, narrowed, pool_version, resolve};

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
        let modules = needs.iter().filter_map(|it| if let Need::Module(name) = it { Some(name) } else { None });
        let to_load: Vec<_> =
            modules.filter(|it| !modules::is_loaded(host, it) && !modules::is_listed(host, it)).collect();
        // A module that is yet to be loaded may bring a device.
        let may_come = |device: &String| {
            let is_disk = snapshotter.is_some_and(|it| it.device.as_ref() == Some(device));
            !is_disk && to_load.iter().any(|module| !device.starts_with(KVM) || module.starts_with("kvm"))
        };
        for need in &needs {
            let checked = match need {
                Need::Module(name) if !to_load.contains(&name) => Ok(()),
                Need::Device(device) if may_come(device) => Ok(()),
                Need::KnownNvidiaDriver => self.check_driver(extension, handler),
                _ => self.known.entry(need.clone()).or_insert_with(|| hardware::check(host, need)).clone(),
            };
            if matches!(need, Need::PeerPodAdaptor(_)) {
                self.look_again(20);
            }
            checked.map_err(|mut error| {
                let flags = needs.iter().filter(|it| matches!((need, it), (Need::Device(_), Need::CpuFlag(_))));
                let lacks = flags.filter_map(|it| hardware::check(host, it).err());
                error.message.extend(lacks.map(|it| format!(", and {}", it.message)));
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
