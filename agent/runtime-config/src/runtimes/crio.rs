//! CRI-O, which reads its main file and then every file below its drop-in directory, whatever the name.

use std::path::{Path, PathBuf};

use super::common::{Findings, Sighting};
use crate::edit::{self, DROP_IN_STEM, Draft, Registration};
use crate::toml::{self, Node, Table};
use crate::types::{Error, Flavor, Handler, Release, Result, Runtime, ShimKind, Wanted, file_name, socket_path};

const SOCKET: &str = "/var/run/crio/crio.sock";
const CONFIG: &str = "/etc/crio/crio.conf";
const DROP_INS: &str = "/etc/crio/crio.conf.d";
const HANDLERS: &[&str] = &["crio", "runtime", "runtimes"];
const DEFAULT_NAME: &[&str] = &["crio", "runtime", "default_runtime"];
const SELINUX: &[&str] = &["crio", "runtime", "selinux"];

pub(super) fn recognise(seen: &Sighting) -> Option<Runtime> {
    // Not the daemon, but one of its tools.
    if ["check", "config", "status", "version", "wipe"].iter().any(|command| seen.process.has_word(command)) {
        return None;
    }
    let config = seen.process.path_flag(&["config", "c"]).unwrap_or_else(|| CONFIG.into());
    let dir = seen.process.path_flag(&["config-dir", "d"]).unwrap_or_else(|| DROP_INS.into());
    let mut runtime = seen.runtime(Flavor::CriO, SOCKET.into(), config);
    runtime.drop_in_dir = (dir != drop_in_dir(&runtime)).then_some(dir);
    let settings = seen.files.outline(paths(&runtime, seen.files).unwrap_or_default());
    if let Some(socket) = seen.process.flag(&["listen"]).or(settings.text(&["crio", "api", "listen"])) {
        runtime.socket = socket_path(socket);
    }
    Some(runtime)
}

pub(crate) fn check_command(binary: &str, runtime: &Runtime) -> Option<Vec<String>> {
    // CRI-O passes over a missing main file only if no flag names it.
    let config = if runtime.config == Path::new(CONFIG) { vec![] } else { vec!["--config", runtime.config.to_str()?] };
    let dir = drop_in_dir(runtime);
    Some(
        [&[binary], &config[..], &["--config-dir", dir.to_str()?, "config"]]
            .concat()
            .into_iter()
            .map(String::from)
            .collect(),
    )
}

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Findings> {
    let registered = edit::strip_all(draft, &paths(runtime, draft).unwrap_or_default(), &[HANDLERS], wanted.own_dir)?;
    if !wanted.handlers.is_empty() {
        register(runtime, draft, wanted)?;
    }
    let paths = paths(runtime, draft).unwrap_or_default();
    let settings = draft.outline(&paths);
    let is_dropped = |name| registered.contains(name) && !settings.keys(HANDLERS).any(|defined| defined == name);
    if settings.text(DEFAULT_NAME).is_some_and(is_dropped) {
        let cause = "the default handler would not be defined, so CRI-O would not start; set default_runtime to a \
                     handler that stays";
        return Err(draft.refuse(&paths, DEFAULT_NAME, cause));
    }
    let systemd_cgroup = settings.text(&["crio", "runtime", "cgroup_manager"]) != Some("cgroupfs");
    Ok(Findings { registered, systemd_cgroup })
}

fn register(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<()> {
    let mut expected = load(runtime, draft)?;
    edit::check_conflicts(draft, &paths(runtime, draft)?, &[HANDLERS], wanted)?;
    let mut handlers = Table::default();
    for handler in wanted.handlers {
        if matches!(&*handler.name, "runc" | "crun") {
            return Err(Error::conflict(&runtime.config, None, &handler.name));
        }
        check_supported(handler, wanted.version)?;
        if handler.kind == ShimKind::GVisor && expected.is_true(SELINUX) {
            let cause = "gVisor cannot run while CRI-O labels containers for SELinux; set selinux to false";
            return Err(draft.refuse(&paths(runtime, draft)?, SELINUX, cause));
        }
        handlers.set(&[&handler.name], settings(handler));
        expected.remove(&[HANDLERS, &[&handler.name]].concat());
    }
    expected.set(HANDLERS, handlers.clone());

    // Ours must come after a file of our package that defines the same handler.
    let registration = Registration::new(HANDLERS, handlers);
    let dir = drop_in_dir(runtime);
    for order in ["99", "zz"] {
        let mut trial = draft.clone();
        registration.append(&mut trial, &dir.join(format!("{order}-{DROP_IN_STEM}.conf")), "")?;
        if load(runtime, &trial).is_ok_and(|target| target == expected) {
            *draft = trial;
            return Ok(());
        }
    }
    Err(Error::unsafe_config(&dir, None, "a file that sorts last would override sandbar's drop-in; rename it"))
}

fn drop_in_dir(runtime: &Runtime) -> PathBuf {
    runtime.drop_in_dir.clone().unwrap_or_else(|| runtime.config.with_added_extension("d"))
}

fn paths(runtime: &Runtime, files: &Draft) -> Result<Vec<PathBuf>> {
    Ok([vec![runtime.config.clone()], files.walk(&drop_in_dir(runtime))?].concat())
}

fn load(runtime: &Runtime, files: &Draft) -> Result<Table> {
    let mut merged = Table::default();
    for path in paths(runtime, files)? {
        let tree = toml::parse_leniently(&files.read(&path)?.unwrap_or_default())
            .map_err(|error| error.stops(&path, "CRI-O"))?;
        // A later definition of a handler replaces the earlier one whole.
        for name in tree.keys(HANDLERS) {
            merged.remove(&[HANDLERS, &[name]].concat());
        }
        merged.merge(tree);
    }
    Ok(merged)
}

/// CRI-O drops a handler that it does not like, and starts as if all were well.
fn check_supported(handler: &Handler, version: &str) -> Result<()> {
    let shim = file_name(&handler.shim);
    let is_old = Release::parse(version).is_some_and(|release| release < Release(1, 37, 0));
    let cause = if !shim.starts_with("containerd-shim-") {
        "CRI-O runs only shims named containerd-shim-NAME; rename the shim"
    } else if is_old && !shim.ends_with("-v2") {
        "before 1.37, CRI-O runs only shims named containerd-shim-NAME-v2; upgrade CRI-O"
    } else if handler.snapshotter.is_some() {
        "CRI-O has no snapshotters; remove snapshotter, or keep this node out of the pool"
    } else {
        return Ok(());
    };
    Err(Error::RuntimeUnsupported(format!("handler {}: {cause}", handler.name)))
}

fn settings(handler: &Handler) -> Table {
    let mut table = Table::default();
    table.set(&["runtime_type"], "vm");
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
    }
    // CRI-O hands a shim the pod's annotations anyway. This list is for its own, and it refuses any other there.
    let is_crios = |name: &&String| name.starts_with("io.kubernetes.cri-o.") && !name.contains('*');
    let allowed = Node::texts(handler.pod_annotations.iter().filter(is_crios));
    if !allowed.is_zero() {
        table.set(&["allowed_annotations"], allowed);
    }
    table
}
