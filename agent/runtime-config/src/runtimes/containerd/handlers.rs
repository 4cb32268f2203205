//! A handler in containerd's words.

use super::V3;
use crate::edit::Registration;
use crate::plan::Handler;
use crate::shim::ShimKind;
use crate::toml::{Node, Table};

const RUNSC_TYPE: &str = "io.containerd.runsc.v1";

pub(in crate::runtimes) fn handler_tables(
    table: &'static [&'static str],
    handlers: &[Handler],
    systemd_cgroup: bool,
) -> Registration {
    let mut registration = Registration::new(table, Table::default());
    for handler in handlers {
        registration.handlers.set(&[&handler.name], settings(handler, systemd_cgroup));
        if let Some(snapshotter) = handler.snapshotter.as_deref().filter(|name| table == V3 && !name.is_empty()) {
            registration.platforms.set(&[&handler.name, "snapshotter"], snapshotter);
        }
    }
    registration
}

fn settings(handler: &Handler, systemd_cgroup: bool) -> Table {
    let mut table = Table::default();
    table.set(&["runtime_type"], &*handler.runtime_type);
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
    } else if handler.kind == ShimKind::Custom && systemd_cgroup {
        // The shims of runc and runwasi learn the cgroup driver here; others ignore it.
        table.set(&["options", "SystemdCgroup"], true);
    }
    table
}
