//! k0s, which merges a directory of drop-ins into containerd's configuration and restarts it when one changes.

use std::path::{Path, PathBuf};

use super::common::Sighting;
use super::containerd::{self, Config, HANDLER_TABLES, V2, V3};
use super::unit::{self, unit_drop_in};
use crate::edit::{self, DROP_IN_STEM, Draft, glob};
use crate::types::{Error, Flavor, Plan, Result, Runtime, Wanted};

const SOCKET: &str = "/run/k0s/containerd.sock";
const MAIN: &str = "/etc/k0s/containerd.toml";
const DROP_INS: &str = "/etc/k0s/containerd.d";

pub(super) fn recognise(seen: &Sighting) -> Option<Runtime> {
    let main = containerd::config_flag(seen).unwrap_or_else(|| MAIN.into());
    if !seen.parent.is_some_and(|parent| parent.is_distribution("k0s"))
        && !seen.process.has_word("--config=/etc/k0s/containerd.toml")
    {
        return None;
    }
    let socket = containerd::socket(seen, &main, SOCKET);
    // Once its administrator has taken the main file over, k0s only starts containerd, as systemd would.
    Some(if main != Path::new(MAIN) || is_managed(seen.files, &main) {
        seen.runtime(Flavor::K0s, socket, DROP_INS.into())
    } else {
        seen.runtime(Flavor::Containerd, socket, main)
    })
}

fn is_managed(files: &Draft, main: &Path) -> bool {
    files
        .peek(main)
        .is_none_or(|bytes| String::from_utf8_lossy(&bytes).lines().any(|line| line.starts_with("# k0s_managed=true")))
}

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    let (dir, release) = (&runtime.config, containerd::release(wanted)?);
    let drop_ins = |draft: &Draft| -> Result<Vec<PathBuf>> { glob::expand(draft, &dir.join("*.toml")) };
    let load = |draft: &Draft| Config::load_patches(draft, dir, &drop_ins(draft)?, release);

    let registered = edit::strip_all(draft, &drop_ins(draft).unwrap_or_default(), HANDLER_TABLES, wanted.own_dir)?;
    let base = load(draft);
    // No edit is ever pending, since k0s loads each at once.
    let plan = Plan { registered, systemd_cgroup: base.as_ref().is_ok_and(Config::systemd_cgroup), ..Plan::default() };
    let drop_in = unit_drop_in(&runtime.unit);
    draft.set(&drop_in, None);
    if wanted.handlers.is_empty() {
        if let Some(base) = base.ok().filter(|_| !plan.registered.is_empty()) {
            base.check_default_handler(draft)?;
        }
        return Ok(plan);
    }

    let base = base?;
    let main = dir.with_file_name("containerd.toml");
    if !is_managed(draft, &main) {
        let cause = "the file is no longer marked as managed by k0s, so drop-ins are ignored; restore the mark";
        return Err(Error::unsafe_config(&main, Some(1), cause));
    }
    edit::check_conflicts(draft, &base.paths(), HANDLER_TABLES, wanted)?;
    base.check_unlabelled(draft, wanted)?;
    containerd::check_snapshotters(draft, wanted.handlers, &base)?;
    if wanted.has("runc") {
        return Err(Error::conflict(&main, None, "runc"));
    }
    // The k0s that ships containerd 2 exits if a drop-in is in an older version.
    let (version, table) = if release.0 == 1 { (2, V2) } else { (3, V3) };
    let registration = containerd::handler_tables(table, wanted.handlers, &base);
    let path = dir.join(format!("50-{DROP_IN_STEM}.toml"));
    registration.append(draft, &path, &format!("version = {version}\n"))?;
    // On its own, the drop-in is not worth the restart that any edit is taken to need.
    if version == 2 && (draft.original(&drop_in)?.is_some() || draft.original(&path)? != draft.peek(&path)) {
        draft.set(&drop_in, remove_when_outdated(draft, runtime, &path));
    }

    let target = load(draft)?;
    target.check_default_handler(draft)?;
    if !target.is_only_added(&base, &registration) {
        let cause = "another drop-in would undo part of this one; remove that part";
        return Err(Error::unsafe_config(&path, None, cause));
    }
    Ok(Plan { node_wide: base.node_wide(wanted), ..plan })
}

/// k0s 1.36 does not start beside a file that 1.35 can use, and then no agent runs that could rewrite it.
fn remove_when_outdated(files: &Draft, runtime: &Runtime, ours: &Path) -> Option<Vec<u8>> {
    let command = unit::exec_start(files, &runtime.unit)?;
    let (k0s, ours) = (unit::plain(Path::new(command.split_whitespace().next()?))?, unit::plain(ours)?);
    let script = format!(
        "case $$({k0s} version) in v1.2?.*|v1.3[0-5].*) ;; *) ! grep -q \"^version = 2\" {ours} || rm {ours} ;; esac"
    );
    Some(unit::drop_in_text(
        "k0s 1.36 refuses handlers in the older format",
        &format!("ExecStartPre=-/bin/sh -c '{script}'"),
    ))
}
