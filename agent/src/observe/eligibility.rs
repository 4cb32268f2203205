//! Whether this host can run a target, from the host itself. Nothing here changes it.

use std::path::Path;

use nix::sys::statvfs::FsFlags;
use sandbar_api::reasons::node as reason;
use sandbar_api::{Needs, Target, X86_VIRTUALIZATION};
use sandbar_runtime_config::Runtime;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::install::{Part, modules};
use crate::problem::{Problem, Result};

pub const KVM: &str = "/dev/kvm";
const LEAST_FREE_MIB: u64 = 64;

/// `modules_loaded` is false until our kernel modules are.
pub fn check(host: Host, parts: &[Part], modules_loaded: bool) -> Result<()> {
    for part in parts {
        let checked = needs(host, &part.extension.requires, modules_loaded).and_then(|()| part.method.check_host(host));
        checked
            .map_err(|it| Problem { message: format!("extension {}: {}", part.extension.name, it.message), ..it })?;
    }
    let dir = &host.layout.dir;
    if !parts.is_empty() && host.root.file_system(dir).is_some_and(|it| it.flags().contains(FsFlags::ST_NOEXEC)) {
        let message = format!("{} is on a noexec mount; set agent.installDir to another place", dir.display());
        return Err(Problem::new(reason::INSTALL_DIR_NOT_EXECUTABLE, message));
    }
    Ok(())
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
            return Err(Problem::new(reason::DEVICE_MISSING, format!("{device} does not open: {error}{also}")));
        }
    }
    if let Some(message) = no_flag {
        return Err(Problem::new(reason::CPU_FLAG_MISSING, message));
    }
    for module in unloaded {
        if !host.system.run(&["modprobe", "--dry-run", module], QUERY_TIMEOUT).is_ok_and(|it| it.success) {
            let message = format!("modprobe finds no module {module} for kernel {}", host.facts.kernel);
            return Err(Problem::new(reason::KERNEL_MODULE_MISSING, message));
        }
    }
    Ok(())
}

pub fn check_space(host: Host) -> Result<()> {
    let dir = &host.layout.dir;
    let free = host.root.file_system(dir).map(|it| it.blocks_available().saturating_mul(it.fragment_size()) >> 20);
    if free.is_some_and(|free| free < LEAST_FREE_MIB) {
        let message = format!("the disk of {} has less than {LEAST_FREE_MIB} MiB free; free some", dir.display());
        return Err(Problem::new(reason::INSUFFICIENT_SPACE, message));
    }
    Ok(())
}

pub fn check_snapshotters(host: Host, runtime: &Runtime, target: &Target) -> Result<()> {
    for handler in target.handlers().filter(|_| !runtime.is_crio()) {
        let Some(wanted) = &handler.snapshotter else { continue };
        let working = host.system.snapshotters(&runtime.socket).map_err(|error| {
            Problem::new(reason::RUNTIME_UNAVAILABLE, format!("containerd does not list its snapshotters: {error}"))
        })?;
        if !working.contains(wanted) {
            let message = format!("handler {} needs the snapshotter {wanted}; set it up on the node", handler.name);
            return Err(Problem::new(reason::RUNTIME_UNSUPPORTED, message));
        }
    }
    Ok(())
}
