//! A handler in containerd's words.

use super::file::V3;
use super::model::Config;
use crate::edit::Registration;
use crate::toml::{Node, Table};
use crate::types::{Handler, Release, ShimKind};

const RUNSC_TYPE: &str = "io.containerd.runsc.v1";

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
    registration
}

fn settings(handler: &Handler, base: &Config) -> Table {
    let mut table = Table::default();
    // These releases read `runtime_path` and then drop it, but take a path as the type.
    if base.release < Release(1, 6, 21) || base.release == Release(1, 7, 0) {
        table.set(&["runtime_type"], &*handler.shim);
    } else {
        table.set(&["runtime_type"], &*handler.runtime_type);
    }
    table.set(&["runtime_path"], &*handler.shim);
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
    } else if handler.kind == ShimKind::Custom && base.systemd_cgroup() {
        // The shims of runc and runwasi learn the cgroup driver here; others ignore it.
        table.set(&["options", "SystemdCgroup"], true);
    }
    table
}
