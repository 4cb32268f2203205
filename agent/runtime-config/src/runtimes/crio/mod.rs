//! CRI-O, which reads its main file and then every file below its drop-in directory, whatever the name.

mod handlers;
mod storage;

use std::path::{Path, PathBuf};

use super::common::{Sighting, check_unlabelled};
use crate::edit::{self, DROP_IN_STEM, Draft, Registration};
use crate::toml::{self, Node, Table};
use crate::types::{Error, Flavor, OthersConfig, Plan, Result, Runtime, ShimKind, Wanted, socket_path};

const SOCKET: &str = "/var/run/crio/crio.sock";
const CONFIG: &str = "/etc/crio/crio.conf";
const DROP_INS: &str = "/etc/crio/crio.conf.d";
const HANDLERS: &[&str] = &["crio", "runtime", "runtimes"];
const DEFAULT_NAME: &[&str] = &["crio", "runtime", "default_runtime"];
const SELINUX: &[&str] = &["crio", "runtime", "selinux"];
const CGROUP_MANAGER: &[&str] = &["crio", "runtime", "cgroup_manager"];
/// CRI-O takes these in any case.
const SETTINGS: [&str; 3] = [DEFAULT_NAME[2], SELINUX[2], CGROUP_MANAGER[2]];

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

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    let storage_file = drop_in_dir(runtime).join(storage::FILE);
    draft.set(&storage_file, None);
    let registered = edit::strip_all(draft, &paths(runtime, draft).unwrap_or_default(), &[HANDLERS], wanted.own_dir)?;
    let files = paths(runtime, draft).unwrap_or_default();
    let mut settings = draft.outline(&files);
    settings.respell(&SETTINGS, str::eq_ignore_ascii_case);
    let is_dropped = |name: &str| {
        registered.iter().any(|ours| ours == name) && !wanted.has(name) && !settings.keys(HANDLERS).any(|it| it == name)
    };
    if settings.text(DEFAULT_NAME).is_some_and(is_dropped) {
        let cause = "the default handler would not be defined, so CRI-O would not start; set default_runtime to a \
                     handler that stays";
        return Err(draft.refuse(&files, DEFAULT_NAME, cause));
    }
    // Unless told otherwise, CRI-O labels containers wherever the host has SELinux.
    if settings.get(SELINUX) != Some(&Node::Bool(false)) {
        check_unlabelled(draft, wanted, &files, SELINUX)?;
    }
    if !wanted.handlers.is_empty() {
        register(runtime, draft, wanted)?;
    }
    let has_kata = wanted.has_kind(ShimKind::Kata);
    Ok(Plan {
        registered,
        systemd_cgroup: settings.text(CGROUP_MANAGER) != Some("cgroupfs"),
        shared_mount: has_kata.then(|| storage::keep_shared(draft, &settings, &storage_file)).flatten(),
        others: OthersConfig { meaning: settings.without_empty_tables().inline_pairs(&[]), files, fatal: None },
        ..Plan::default()
    })
}

fn register(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<()> {
    let mut expected = load(runtime, draft)?;
    edit::check_conflicts(draft, &paths(runtime, draft)?, &[HANDLERS], wanted)?;
    let table_of = |name| expected.table(&[HANDLERS, &[name]].concat());
    let default = expected.text(DEFAULT_NAME).into_iter().chain(["crun", "runc"]).find_map(table_of).cloned();
    let mut handlers = Table::default();
    for handler in wanted.handlers {
        if matches!(&*handler.name, "runc" | "crun") {
            return Err(Error::conflict(&runtime.config, None, &handler.name));
        }
        handlers.set(&[&handler.name], handlers::settings(handler, wanted.version, default.as_ref())?);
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
