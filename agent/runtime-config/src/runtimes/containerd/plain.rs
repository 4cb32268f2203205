//! containerd on its own. The distributions that embed it use the parts.

use std::path::{Path, PathBuf};

use super::file::{HANDLER_TABLES, V2};
use super::handlers::handler_tables;
use super::imports::{self, survey};
use super::model::Config;
use super::placement::{Freedom, Placement};
use super::redirect::{self, copy_of};
use crate::edit::{self, DROP_IN_STEM, Draft};
use crate::runtimes::common::Sighting;
use crate::runtimes::unit::unit_drop_in;
use crate::toml::Table;
use crate::types::{Error, Files, Flavor, Plan, Release, Result, Runtime, Wanted, parent, socket_path};

pub(crate) const SOCKET: &str = "/run/containerd/containerd.sock";
const CONFIG: &str = "/etc/containerd/config.toml";
/// Stands in for an unknown version where nothing is to be added.
const ANY_RELEASE: Release = Release(2, 3, 0);

pub(crate) fn recognise(seen: &Sighting) -> Option<Runtime> {
    // Not the daemon: a check of its configuration, a hook, or a shim reporting an event.
    if ["config", "publish", "oci-hook"].iter().any(|command| seen.process.has_word(command)) {
        return None;
    }
    let config = config_flag(seen).map_or_else(|| CONFIG.into(), redirect::original_of);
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
    let exists = |path: &Path| !matches!(files.read(path), Ok(None));
    let config = Some(copy_of(&runtime.config)).filter(|copy| exists(copy)).unwrap_or(runtime.config.clone());
    // The daemon does without the default file, but the dump of containerd 1 fails if it is missing.
    if config == Path::new(CONFIG) && !exists(&config) {
        return None;
    }
    Some([binary, "--config", config.to_str()?, "config", "dump"].map(String::from).into())
}

pub(crate) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    let (main, release) = (&runtime.config, release(wanted)?);
    let (copy, drop_in) = (copy_of(main), unit_drop_in(&runtime.unit));
    let is_redirected = draft.peek(&drop_in).is_some_and(|text| Some(text) == redirect::drop_in(draft, runtime));
    let current = Config::load(draft, if is_redirected { &copy } else { main }, release);
    let others = [leftovers(parent(main), &["", "conf.d", "config.d"]), vec![copy.clone()]].concat();
    let registered = strip(draft, main, release, wanted, &others)?;
    draft.set(&copy, None);
    draft.set(&drop_in, None);
    let base = Config::load(draft, main, release);
    let mut plan = base.as_ref().map(|base| base.findings(draft, wanted)).unwrap_or_default();
    plan.others.files = survey(draft, main, release);

    if wanted.handlers.is_empty() {
        // What is broken already may stay so, but we must not be what breaks it.
        if current.is_ok_and(|current| current.check_default_handler(draft).is_ok()) {
            base?.check_default_handler(draft)?;
        }
    } else {
        let base = base?;
        let current = current.ok().filter(|_| registered.iter().all(|name| wanted.has(name)));
        let is_in_place = |current: &Config| {
            current.is_only_added(&base, &handler_tables(base.handler_table(), wanted.handlers, &base))
        };
        let is_done = match add(draft, &base, wanted, Freedom::All) {
            Ok(target) => current.is_some_and(|current| current.acts_like(&target)),
            Err(error) if draft.host().is_writable(main) => return Err(error),
            Err(error) => {
                let is_done = current.as_ref().is_some_and(is_in_place);
                if !is_done {
                    add_to_copy(runtime, draft, &base, wanted).ok_or(error)?;
                }
                is_done
            }
        };
        if is_done {
            draft.discard_changes();
        }
    }
    Ok(Plan { registered, ..plan })
}

fn add(draft: &mut Draft, base: &Config, wanted: &Wanted, freedom: Freedom) -> Result<Config> {
    Placement::choose(draft, base, wanted, freedom)?.apply(draft)?;
    Config::load(draft, &base.main, base.release)
}

fn add_to_copy(runtime: &Runtime, draft: &mut Draft, base: &Config, wanted: &Wanted) -> Option<()> {
    let copy = copy_of(&base.main);
    draft.set(&copy, draft.peek(&base.main));
    draft.set(&unit_drop_in(&runtime.unit), Some(redirect::drop_in(draft, runtime)?));
    // A relative import means something else there.
    let copied = Config::load(draft, &copy, base.release).ok().filter(|copied| copied.acts_like(base))?;
    add(draft, &copied, wanted, Freedom::AppendAgain).ok().map(drop)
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
) -> Result<Vec<String>> {
    let paths = [&survey(draft, main, release), others].concat();
    let registered = edit::strip_all(draft, &paths, HANDLER_TABLES, wanted.own_dir)?;
    for path in &paths {
        edit::strip_imports(draft, path, &|draft, entry| imports::is_spent(draft, path, entry, release));
    }
    Ok(registered)
}
