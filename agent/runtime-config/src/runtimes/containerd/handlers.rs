//! A handler in containerd's words.

use super::file::V3;
use super::model::Config;
use super::snapshotters;
use crate::edit::Registration;
use crate::toml::{self, Node, Table};
use crate::types::{Handler, Release, ShimKind};

const RUNSC_TYPE: &str = "io.containerd.runsc.v1";
/// The keys of a handler's own table. Any other option is its shim's.
const OF_ENTRY: [&str; 10] = [
    "base_runtime_spec",
    "cgroup_writable",
    "cni_conf_dir",
    "cni_max_conf_num",
    "container_annotations",
    "io_type",
    "privileged_without_host_devices",
    "privileged_without_host_devices_all_devices_allowed",
    "sandbox_mode",
    "sandboxer",
];

pub(in crate::runtimes) fn handler_tables(
    table: &'static [&'static str],
    handlers: &[Handler],
    base: &Config,
) -> Registration {
    let mut registration = Registration::new(table, Table::default());
    for handler in handlers {
        registration.handlers.set(&[&handler.name], settings(handler, base));
        if let Some(snapshotter) = handler.snapshotter.as_deref().filter(|name| table == V3 && !name.is_empty()) {
            registration.platforms.set(&[&handler.name, "snapshotter"], snapshotter);
        }
    }
    registration.settings = snapshotters::settings(handlers, base);
    registration
}

fn settings(handler: &Handler, base: &Config) -> Table {
    let mut table = Table::default();
    table.set(&["runtime_type"], &*handler.runtime_type);
    if handler.kind == ShimKind::Oci {
        table.set(&["options", "BinaryName"], &*handler.shim);
        // Apart from runc's state, which has another format.
        table.set(&["options", "Root"], &*format!("/run/containerd/sandbar-{}", handler.name));
    } else {
        table.set(&["runtime_path"], &*handler.shim);
        // These releases read `runtime_path` and then drop it, but take a path as the type.
        if base.release < Release(1, 6, 21) || base.release == Release(1, 7, 0) {
            table.set(&["runtime_type"], &*handler.shim);
        }
    }
    if !handler.pod_annotations.is_empty() {
        table.set(&["pod_annotations"], Node::texts(&handler.pod_annotations));
    }
    if let Some(snapshotter) = &handler.snapshotter {
        table.set(&["snapshotter"], &**snapshotter);
    }
    if handler.kind == ShimKind::Kata {
        table.set(&["privileged_without_host_devices"], true);
        // A guest that shares no file system with the host needs these to hand back a termination message.
        table.set(&["container_annotations"], Node::texts(["io.kubernetes.container.terminationMessage*"]));
    }
    if let Some(config) = &handler.config {
        table.set(&["options", "ConfigPath"], &**config);
        if handler.kind == ShimKind::GVisor || handler.runtime_type == RUNSC_TYPE {
            table.set(&["options", "TypeUrl"], "io.containerd.runsc.v1.options");
        }
    } else if base.systemd_cgroup() || !handler.inline_config.is_empty() || !handler.options.is_empty() {
        // The shims of runc and runwasi learn the cgroup driver here, and runwasi refuses options that lack it.
        table.set(&["options", "SystemdCgroup"], base.systemd_cgroup());
    }
    for config in handler.inline_config.iter().filter_map(|text| toml::parse(text).ok()) {
        table.set(&["options"], config);
    }
    for (key, value) in handler.options.iter().filter_map(|(key, value)| Some((&**key, Node::from_json(value)?))) {
        let path = ["options", key];
        table.set(&path[usize::from(OF_ENTRY.contains(&key))..], value);
    }
    table
}
