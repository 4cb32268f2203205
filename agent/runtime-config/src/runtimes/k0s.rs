//! k0s, which merges a directory of drop-ins into containerd's configuration and restarts it when one changes.

use std::path::{Path, PathBuf};

use super::common::{Findings, Sighting};
use super::containerd::{self, Config, HANDLER_TABLES, V2, V3};
use crate::edit::{self, DROP_IN_STEM, Draft, glob};
use crate::types::{Error, Flavor, Result, Runtime, Wanted};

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

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Findings> {
    let (dir, release) = (&runtime.config, containerd::release(wanted)?);
    let drop_ins = |draft: &Draft| -> Result<Vec<PathBuf>> { glob::expand(draft, &dir.join("*.toml")) };
    let load = |draft: &Draft| Config::load_patches(draft, dir, &drop_ins(draft)?, release);

    let registered = edit::strip_all(draft, &drop_ins(draft).unwrap_or_default(), HANDLER_TABLES, wanted.own_dir)?;
    let base = load(draft);
    let systemd_cgroup = base.as_ref().is_ok_and(Config::systemd_cgroup);
    if wanted.handlers.is_empty() {
        if let Some(base) = base.ok().filter(|_| !registered.is_empty()) {
            base.check_default_handler(draft)?;
        }
        return Ok(Findings { registered, systemd_cgroup });
    }

    let base = base?;
    let main = dir.with_file_name("containerd.toml");
    if !is_managed(draft, &main) {
        let cause = "the file is no longer marked as managed by k0s, so drop-ins are ignored; restore the mark";
        return Err(Error::unsafe_config(&main, Some(1), cause));
    }
    edit::check_conflicts(draft, &base.paths(), HANDLER_TABLES, wanted)?;
    if wanted.has("runc") {
        return Err(Error::conflict(&main, None, "runc"));
    }
    // The k0s that ships containerd 2 exits if a drop-in is in an older version.
    let (version, table) = if release.0 == 1 { (2, V2) } else { (3, V3) };
    let registration = containerd::handler_tables(table, wanted.handlers, &base);
    let path = dir.join(format!("50-{DROP_IN_STEM}.toml"));
    registration.append(draft, &path, &format!("version = {version}\n"))?;

    let target = load(draft)?;
    target.check_default_handler(draft)?;
    if !target.is_only_added(&base, &registration) {
        let cause = "another drop-in would undo part of this one; remove that part";
        return Err(Error::unsafe_config(&path, None, cause));
    }
    Ok(Findings { registered, systemd_cgroup })
}
