//! Whether this host can run a target, from the host itself. Nothing here changes it.

use std::path::{Path, PathBuf};

use nix::sys::statvfs::FsFlags;
use sandbar_api::{Needs, Reason, X86_VIRTUALIZATION};
use sandbar_runtime_config::Runtime;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::install::{launcher, method, modules};
use crate::model::layout::STATE_DIR;
use crate::model::{Error, Resolved, Result, State};

pub const KVM: &str = "/dev/kvm";
const LEAST_FREE_MIB: u64 = 64;

/// `modules_loaded` is false until our kernel modules are.
pub fn check(host: Host, state: &State, resolved: &Resolved, modules_loaded: bool) -> Result<()> {
    for extension in &resolved.extensions {
        let checked =
            needs(host, &extension.requires, modules_loaded).and_then(|()| method(extension.method).check_host(host));
        checked.map_err(|error| error.within(format_args!("extension {}", extension.name)))?;
    }
    let dir = &host.layout.dir;
    if resolved.is_enabled() && host.root.file_system(dir).is_some_and(|it| it.flags().contains(FsFlags::ST_NOEXEC)) {
        let message = format!(
            "{} is on a noexec mount; set agent.installDir to another place, such as /var/lib/toolbox/sandbar on \
             Container-Optimized OS",
            dir.display()
        );
        return Err(Error::new(Reason::InstallDirNotExecutable, message));
    }
    let is_new = state.last_good.is_none() && state.change.is_none() && !launcher::is_installed(host);
    match (is_new && resolved.is_enabled() && dir != Path::new(STATE_DIR)).then(|| others_file(host)).flatten() {
        Some(path) => {
            let message =
                format!("{} is not sandbar's; set agent.installDir to a directory of its own", path.display());
            Err(Error::new(Reason::InstallDirInUse, message))
        }
        None => Ok(()),
    }
}

fn others_file(host: Host) -> Option<PathBuf> {
    let layout = host.layout;
    let entries = |dir: PathBuf| host.root.names(&dir).unwrap_or_default().into_iter().map(move |name| dir.join(name));
    let expected =
        [layout.payloads(), layout.versions(), layout.launch(), layout.guard_program(), layout.dir.join("lost+found")];
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    (entries(layout.dir.clone()).filter(|path| !expected.contains(path)))
        .chain(entries(layout.payloads()).filter(|path| layout.payload_entry(path).is_none()))
        .chain(entries(layout.versions()).filter(|path| layout.version_at(&path.with_extension("")).is_none()))
        .find(|path| !is_hidden(path))
}

fn needs(host: Host, needs: &Needs, modules_loaded: bool) -> Result<()> {
    let unloaded: Vec<&String> =
        needs.kernel_modules.iter().filter(|it| !modules_loaded && !modules::is_loaded(host, it)).collect();
    // A module that is yet to be loaded may bring a device.
    let can_tell = |device: &str| unloaded.iter().all(|module| device == KVM && !module.starts_with("kvm"));
    let applies = |flags: &&String| *flags != X86_VIRTUALIZATION || host.facts.architecture == "amd64";
    let lacks = |flags: &&String| !flags.split('|').any(|flag| host.facts.cpu_flags.contains(flag));
    let lacking = needs.cpu_flags.iter().filter(applies).find(lacks);
    let no_flag = lacking.map(|flags| format!("the processor has no flag {}", flags.replace('|', " or ")));

    for device in needs.devices.iter().filter(|device| can_tell(device)) {
        if let Err(error) = host.system.open_device(Path::new(device)) {
            let also = no_flag.map(|flag| format!(", and {flag}")).unwrap_or_default();
            return Err(Error::new(Reason::DeviceMissing, format!("{device} does not open: {error}{also}")));
        }
    }
    if let Some(message) = no_flag {
        return Err(Error::new(Reason::CpuFlagMissing, message));
    }
    for module in unloaded {
        if !host.system.run(&["modprobe", "--dry-run", module], QUERY_TIMEOUT).is_ok_and(|it| it.success) {
            let message = format!("modprobe finds no module {module} for kernel {}", host.facts.kernel);
            return Err(Error::new(Reason::KernelModuleMissing, message));
        }
    }
    Ok(())
}

pub fn check_space(host: Host) -> Result<()> {
    let dir = &host.layout.dir;
    let free = host.root.file_system(dir).map(|it| it.blocks_available().saturating_mul(it.fragment_size()) >> 20);
    if free.is_some_and(|free| free < LEAST_FREE_MIB) {
        let message = format!("the disk of {} has less than {LEAST_FREE_MIB} MiB free; free some", dir.display());
        return Err(Error::new(Reason::InsufficientSpace, message));
    }
    Ok(())
}

pub fn check_snapshotters(host: Host, runtime: &Runtime, resolved: &Resolved) -> Result<()> {
    for (_, handler) in resolved.handlers().filter(|_| !runtime.is_crio()) {
        let Some(wanted) = &handler.snapshotter else { continue };
        let working = host.system.snapshotters(&runtime.socket).map_err(|error| {
            Error::new(Reason::RuntimeUnavailable, format!("containerd does not list its snapshotters: {error}"))
        })?;
        if !working.contains(wanted) {
            let message = format!("handler {} needs the snapshotter {wanted}; set it up on the node", handler.name);
            return Err(Error::new(Reason::RuntimeUnsupported, message));
        }
    }
    Ok(())
}
