//! containerd on its own. The distributions that embed it use the parts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::imports::{self, survey};
use super::model::{Config, HANDLER_TABLES, V2};
use super::placement::{Freedom, Placement};
use crate::edit::{self, DROP_IN_STEM, Draft};
use crate::runtimes::common::{Findings, Sighting};
use crate::toml::Table;
use crate::types::{Error, Files, Flavor, Release, Result, Runtime, Wanted, parent, socket_path};

pub(crate) const SOCKET: &str = "/run/containerd/containerd.sock";
const CONFIG: &str = "/etc/containerd/config.toml";
/// Stands in for an unknown version where nothing is to be added.
const ANY_RELEASE: Release = Release(2, 3, 0);

pub(crate) fn recognise(seen: &Sighting) -> Option<Runtime> {
    // Not the daemon: a check of its configuration, a hook, or a shim reporting an event.
    if ["config", "publish", "oci-hook"].iter().any(|command| seen.process.has_word(command)) {
        return None;
    }
    let config = config_flag(seen).unwrap_or_else(|| CONFIG.into());
    Some(seen.runtime(Flavor::Containerd, socket(seen, &config, SOCKET), config))
}

pub(crate) fn config_flag(seen: &Sighting) -> Option<PathBuf> {
    seen.process.path_flag(&["config", "c"])
}

pub(crate) fn socket(seen: &Sighting, config: &Path, default: &str) -> PathBuf {
    seen.process.path_flag(&["address", "a"]).unwrap_or_else(|| {
        let settings = rough_settings(seen.files, config);
        let address = settings.text(&["plugins", "io.containerd.server.v1.grpc", "address"]);
        socket_path(address.or(settings.text(&["grpc", "address"])).unwrap_or(default))
    })
}

pub(crate) fn serves_cri(runtime: &Runtime, files: &Draft) -> bool {
    let settings = rough_settings(files, &runtime.config);
    !settings.texts(&["disabled_plugins"]).iter().any(|plugin| ["cri", V2[1]].contains(plugin))
}

/// The runtime must be found even while its files are broken, or they could not be mended.
fn rough_settings(files: &Draft, config: &Path) -> Table {
    files.outline(survey(files, config, ANY_RELEASE))
}

pub(crate) fn check_command(binary: &str, runtime: &Runtime, files: &dyn Files) -> Option<Vec<String>> {
    // The daemon does without the default file, but the dump of containerd 1 fails if it is missing.
    if runtime.config == Path::new(CONFIG) && matches!(files.read(&runtime.config), Ok(None)) {
        return None;
    }
    Some([binary, "--config", runtime.config.to_str()?, "config", "dump"].map(String::from).into())
}

pub(crate) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Findings> {
    let (main, release) = (&runtime.config, release(wanted)?);
    let current = Config::load(draft, main, release);
    let registered = strip(draft, main, release, wanted, &leftovers(parent(main), &["", "conf.d", "config.d"]))?;
    let base = Config::load(draft, main, release);
    let systemd_cgroup = base.as_ref().is_ok_and(Config::systemd_cgroup);

    if wanted.handlers.is_empty() {
        // What is broken already may stay so, but we must not be what breaks it.
        if current.is_ok_and(|current| current.check_default_handler(draft).is_ok()) {
            base?.check_default_handler(draft)?;
        }
    } else {
        Placement::choose(draft, &base?, wanted, Freedom::All)?.apply(draft)?;
        let target = Config::load(draft, main, release)?;
        if registered.iter().all(|name| wanted.has(name)) && current.is_ok_and(|current| current.acts_like(&target)) {
            draft.discard_changes();
        }
    }
    Ok(Findings { registered, systemd_cgroup })
}

pub(crate) fn release(wanted: &Wanted) -> Result<Release> {
    match Release::parse(wanted.version) {
        known if wanted.handlers.is_empty() => Ok(known.unwrap_or(ANY_RELEASE)),
        Some(release) if release >= Release(1, 6, 0) => Ok(release),
        _ => Err(Error::RuntimeUnsupported(format!(
            "containerd reports version '{}', and handlers need a known release, 1.6 or later; upgrade it",
            wanted.version
        ))),
    }
}

/// Where a drop-in of ours may lie after someone has removed the import that led to it.
pub(crate) fn leftovers(dir: &Path, subdirs: &[&str]) -> Vec<PathBuf> {
    let path = |subdir: &&str| match *subdir {
        "" => dir.join(format!("{DROP_IN_STEM}.toml")),
        _ => dir.join(subdir).join(format!("50-{DROP_IN_STEM}.toml")),
    };
    subdirs.iter().map(path).collect()
}

/// Takes all that is ours out of the main file, those it imports, and the others.
pub(crate) fn strip(
    draft: &mut Draft,
    main: &Path,
    release: Release,
    wanted: &Wanted,
    others: &[PathBuf],
) -> Result<BTreeSet<String>> {
    let paths = [&survey(draft, main, release), others].concat();
    let registered = edit::strip_all(draft, &paths, HANDLER_TABLES, wanted.own_dir)?;
    for path in &paths {
        edit::strip_imports(draft, path, &|draft, entry| imports::is_spent(draft, path, entry, release));
    }
    Ok(registered)
}
