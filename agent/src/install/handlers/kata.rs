//! Kata's release and package layouts, and what the usual handler names mean.

use std::path::{Path, PathBuf};

use sandbar_api::kata::{CONFIGS, RUST, Variant};
pub use sandbar_api::kata::{PREFIX, SHIM};

use crate::host::Root;

/// What the handler itself says.
pub struct Given {
    pub shim: Option<PathBuf>,
    pub config: Option<PathBuf>,
}

/// A shim and the directory of the configs that it understands.
struct Build {
    shim: PathBuf,
    configs: PathBuf,
    rust: bool,
}

/// Where a release's `/opt/kata` is. kata-deploy's image has it one level down, and `tar -C /opt kata` one up.
pub fn release_dir(root: &Root, files: &Path) -> Option<PathBuf> {
    let bare = (files != Path::new("/")).then_some("kata").filter(|dir| root.is_dir(&files.join(dir)));
    ["opt/kata", "opt/kata-artifacts/opt/kata"]
        .into_iter()
        .chain(bare)
        .map(|dir| files.join(dir))
        .find(|dir| root.exists(dir))
}

/// The shim and the shipped config for a handler.
pub fn choose(
    root: &Root,
    files: &Path,
    release: Option<&Path>,
    name: &str,
    given: &Given,
) -> Option<(PathBuf, PathBuf)> {
    let Variant { name: variant, rust: named_rust, hypervisor } = Variant::of_handler(name);

    let is_rust = |path: &PathBuf| path.iter().any(|part| part == RUST);
    let mut builds = builds(files, release);
    match given.shim.as_ref().map(is_rust).or(given.config.as_ref().map(is_rust).filter(|rust| *rust)) {
        Some(rust) => builds.retain(|build| build.rust == rust),
        None if named_rust => builds.retain(|build| build.rust),
        None if hypervisor.is_none() && release.is_some_and(|dir| defaults_to_rust(root, dir)) => {
            builds.sort_by_key(|build| !build.rust);
        }
        None => {}
    }

    // A name that asks for a hypervisor, or for a confidential variant of one, never gets another.
    // The exact name in any build beats its alias, since releases have had one for each shim.
    let exact = format!("-{variant}");
    let rounds = match hypervisor {
        Some(it) => vec![vec![exact], vec![format!("-{}", variant.replacen(it.name, it.alias, 1))]],
        None => vec![vec![exact, String::new(), "-qemu".to_owned()]],
    };
    rounds.iter().flat_map(|suffixes| builds.iter().map(move |build| (suffixes, build))).find_map(
        |(suffixes, build)| {
            let shim = given.shim.clone().or_else(|| Some(build.shim.clone()).filter(|shim| root.is_program(shim)))?;
            // The packages have one config, which is QEMU's.
            let packaged = (variant == "qemu" && build.configs.ends_with("defaults")).then(String::new);
            let suffixes = suffixes.iter().flat_map(|it| [format!("{it}-{RUST}"), it.clone()]).chain(packaged);
            let mut configs = suffixes.map(|suffix| build.configs.join(format!("configuration{suffix}.toml")));
            Some((shim, given.config.clone().or_else(|| configs.find(|config| root.is_file(config)))?))
        },
    )
}

/// Packages come first, since a release on the host may be kata-deploy's.
fn builds(files: &Path, release: Option<&Path>) -> Vec<Build> {
    let (usr, configs) = (files.join("usr"), CONFIGS);
    let go = |prefix: &Path, configs: &str| Build {
        shim: prefix.join("bin").join(SHIM),
        configs: prefix.join(configs),
        rust: false,
    };
    let mut builds = vec![go(&usr, "share/kata-containers/defaults"), go(&usr, configs)];
    if let Some(dir) = release {
        let rust =
            Build { shim: dir.join(RUST).join("bin").join(SHIM), configs: dir.join(configs).join(RUST), rust: true };
        builds.extend([go(dir, configs), rust]);
    }
    builds
}

fn defaults_to_rust(root: &Root, release: &Path) -> bool {
    let version = root.read_text(&release.join("VERSION")).ok().flatten().unwrap_or_default();
    version.split('.').next().and_then(|major| major.trim().parse::<u32>().ok()).is_some_and(|major| major >= 4)
}
