//! A handler in CRI-O's words. It drops one that it does not like, and starts as if all were well.

use crate::toml::{Node, Table};
use crate::types::{Error, Handler, Release, Result, ShimKind, SnapshotterKind, file_name};

/// The newest CRI-O 1.x whose annotations are all below.
const NEWEST: u32 = 37;
/// What `allowed_annotations` may hold, by the first CRI-O 1.x to know it.
const ANNOTATIONS: [(u32, &str); 7] = [
    (
        0,
        "io.kubernetes.cri-o.userns-mode io.kubernetes.cri-o.cgroup2-mount-hierarchy-rw \
         io.kubernetes.cri-o.UnifiedCgroup io.kubernetes.cri-o.ShmSize io.kubernetes.cri-o.Devices \
         io.kubernetes.cri-o.TrySkipVolumeSELinuxLabel cpu-load-balancing.crio.io cpu-quota.crio.io \
         irq-load-balancing.crio.io",
    ),
    (26, "cpu-c-states.crio.io cpu-freq-governor.crio.io io.kubernetes.cri-o.seccompNotifierAction"),
    (
        28,
        "io.kubernetes.cri-o.umask io.kubernetes.cri-o.PodLinuxOverhead io.kubernetes.cri-o.PodLinuxResources \
         io.kubernetes.cri-o.LinkLogs",
    ),
    (29, "cpu-shared.crio.io"),
    (30, "seccomp-profile.kubernetes.cri-o.io io.kubernetes.cri-o.DisableFIPS"),
    (
        35,
        "io.kubernetes.cri-o.Spoofed io.kubernetes.cri-o.PlatformRuntimePath cgroup2-mount-hierarchy-rw.crio.io \
         devices.crio.io disable-fips.crio.io link-logs.crio.io platform-runtime-path.crio.io \
         pod-linux-overhead.crio.io pod-linux-resources.crio.io seccomp-notifier-action.crio.io \
         seccomp-profile.crio.io shm-size.crio.io spoofed.crio.io try-skip-volume-selinux-label.crio.io \
         umask.crio.io unified-cgroup.crio.io userns-mode.crio.io",
    ),
    (36, "skip-gomaxprocs.crio.io"),
];

/// `default` is the table of the default handler.
pub(super) fn settings(handler: &Handler, version: &str, default: Option<&Table>) -> Result<Table> {
    let minor = Release::parse(version).filter(|release| release.0 == 1).map_or(u32::MAX, |release| release.1);
    // CRI-O hands a shim the pod's annotations anyway. This list is for its own, and takes no patterns.
    let is_crios = |name: &&String| (name.contains(".cri-o.") || name.ends_with(".crio.io")) && !name.contains('*');
    let allowed: Vec<_> = handler.pod_annotations.iter().filter(is_crios).collect();
    if let Some(cause) = objection(handler, minor).or_else(|| allowed.iter().find_map(|name| unknown(name, minor))) {
        return Err(Error::RuntimeUnsupported(format!("handler {}: {cause}", handler.name)));
    }

    let mut table = Table::default();
    table.set(&["runtime_type"], if handler.kind == ShimKind::Oci { "oci" } else { "vm" });
    table.set(&["runtime_path"], &*handler.shim);
    if let Some(config) = &handler.config {
        table.set(&["runtime_config_path"], &**config);
    }
    match handler.kind {
        ShimKind::Kata => {
            table.set(&["runtime_root"], "/run/vc");
            table.set(&["privileged_without_host_devices"], true);
        }
        ShimKind::GVisor => table.set(&["runtime_root"], "/run/runsc"),
        ShimKind::Custom => {}
        ShimKind::Oci => {
            table.set(&["runtime_root"], &*format!("/run/sandbar-{}", handler.name));
            // CRI-O's packages keep conmon off the PATH, and name it for each handler.
            let monitor = default.into_iter().flat_map(|it| &it.0).filter(|(key, _)| key.starts_with("monitor_"));
            monitor.for_each(|(key, value)| table.set(&[key], value.clone()));
        }
    }
    if pulls_in_guest(handler) {
        table.set(&["runtime_pull_image"], true);
    }
    if !allowed.is_empty() {
        table.set(&["allowed_annotations"], Node::texts(allowed));
    }
    table.0.extend(handler.options.iter().filter_map(|(key, value)| Some((key.clone(), Node::from_json(value)?))));
    Ok(table)
}

fn pulls_in_guest(handler: &Handler) -> bool {
    handler.guest_pull || handler.own_snapshotter.iter().any(|it| matches!(it.kind, SnapshotterKind::Nydus { .. }))
}

fn objection(handler: &Handler, minor: u32) -> Option<String> {
    let shim = file_name(&handler.shim);
    let is_shim = handler.kind != ShimKind::Oci;
    let cause = if is_shim && !shim.starts_with("containerd-shim-") {
        "CRI-O runs only shims named containerd-shim-NAME; rename the shim"
    } else if is_shim && minor < 37 && !shim.ends_with("-v2") {
        "before 1.37, CRI-O runs only shims named containerd-shim-NAME-v2; upgrade CRI-O"
    } else if minor < 29 && pulls_in_guest(handler) {
        "before 1.29, CRI-O cannot leave a pull to the guest; upgrade CRI-O"
    } else if handler.snapshotter.is_some() && !pulls_in_guest(handler) {
        "CRI-O has no snapshotters; remove snapshotter, or keep this node out of the pool"
    } else {
        return None;
    };
    Some(cause.into())
}

fn unknown(name: &str, minor: u32) -> Option<String> {
    match ANNOTATIONS.iter().find(|(_, names)| names.split(' ').any(|known| known == name)) {
        Some((since, _)) => (minor < *since)
            .then(|| format!("CRI-O knows the annotation {name} from 1.{since}; upgrade it, or edit podAnnotations")),
        None => (minor <= NEWEST)
            .then(|| format!("CRI-O knows no annotation {name}, and would drop the handler; correct podAnnotations")),
    }
}
