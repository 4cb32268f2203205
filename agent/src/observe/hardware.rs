//! Whether the host has one thing that a handler needs.

use std::io::Read;
use std::path::{Path, PathBuf};

use sandbar_api::{Need, Reason, RequiredFile, X86_VIRTUALIZATION};
use sandbar_runtime_config::glob_matches;

use crate::host::{Host, QUERY_TIMEOUT};
use crate::model::{Error, Result};

const MOST_MATCHES: usize = 1024;

/// A module passes if it could be loaded. A driver's version needs a program to ask, and passes here.
pub(super) fn check(host: Host, need: &Need) -> Result<()> {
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

pub(super) fn start_of(host: Host, file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    host.root.open(file).ok()?.take(64 << 10).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
