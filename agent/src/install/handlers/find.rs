//! Finds a handler's shim and shipped config among an extension's files.

use std::path::{Path, PathBuf};

use sandbar_api::Reason;
use sandbar_api::{Handler, Runtime};

use super::kata;
use crate::host::Root;
use crate::model::{Error, Result};

/// Where a shim that is given by its name alone may be.
const PROGRAM_DIRS: [&str; 6] = ["", "usr/local/bin", "usr/bin", "bin", "opt/bin", "usr/local/sbin"];

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub shim: PathBuf,
    pub base_config: Option<PathBuf>,
    /// Where an archive's `/opt/kata` really is.
    pub kata_prefix: Option<PathBuf>,
}

/// `files` is a payload's directory, or `/` for what is installed in the OS.
pub fn files(root: &Root, files: &Path, runtime: Runtime, handler: &Handler) -> Result<Found> {
    let release = kata::release_dir(root, files).filter(|_| runtime == Runtime::Kata);
    let kata_prefix = release.clone().filter(|dir| dir != Path::new(kata::PREFIX));
    let places = |written: &str, dirs: &[&str]| -> Vec<PathBuf> {
        let written = Path::new(written);
        match (&kata_prefix, written.strip_prefix(kata::PREFIX)) {
            (Some(prefix), Ok(rest)) => vec![prefix.join(rest)],
            _ if written.is_absolute() => vec![written.to_owned()],
            _ => dirs.iter().map(|dir| files.join(dir)).chain(release.clone()).map(|dir| dir.join(written)).collect(),
        }
    };
    let place = if files == Path::new("/") { "on the host" } else { "in the payload" };
    let missing = |what: String| Error::new(Reason::ShimNotFound, what);

    let find_shim = |shim: &String| {
        let found = places(shim, &PROGRAM_DIRS).into_iter().find(|path| root.is_program(path));
        found.ok_or_else(|| missing(format!("there is no program {shim} {place}; correct `shim` or the source")))
    };
    let find_config = |config: &String| {
        let found = places(config, &[""]).into_iter().find(|path| root.is_file(path));
        found.ok_or_else(|| missing(format!("there is no file {config} {place}; correct `baseConfig` or the source")))
    };
    let shim = handler.shim.as_ref().map(find_shim).transpose()?;
    let base_config = handler.base_config.as_ref().map(find_config).transpose()?;

    let (shim, base_config) = match shim {
        Some(shim) if runtime != Runtime::Kata => (shim, base_config),
        shim => {
            let given = kata::Given { shim, config: base_config };
            let (shim, config) =
                kata::choose(root, files, release.as_deref(), &handler.name, &given).ok_or_else(|| {
                    missing(format!("no Kata shim and config {place} fit this name; set `shim` and `baseConfig`"))
                })?;
            (shim, Some(config))
        }
    };
    let names_runsc =
        handler.base_config.is_some() || handler.config.as_ref().is_some_and(|it| it.contains("binary_name"));
    if runtime == Runtime::GVisor && !names_runsc && !root.is_program(&shim.with_file_name("runsc")) {
        return Err(missing(format!(
            "there is no runsc beside the shim {place}; add it, or set binary_name in `config`"
        )));
    }
    // The container runtime runs these as root.
    let runsc = (runtime == Runtime::GVisor).then(|| shim.with_file_name("runsc"));
    for path in [&shim].into_iter().chain(&runsc).chain(&base_config) {
        root.check_trusted(path).map_err(|cause| missing(format!("{} cannot be trusted: {cause}", path.display())))?;
    }
    Ok(Found { shim, base_config, kata_prefix })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GO: [&str; 4] = [
        "bin/containerd-shim-kata-v2",
        "share/defaults/kata-containers/configuration.toml",
        "share/defaults/kata-containers/configuration-qemu.toml",
        "share/defaults/kata-containers/configuration-fc.toml",
    ];
    const RUST: [&str; 4] = [
        "runtime-rs/bin/containerd-shim-kata-v2",
        "share/defaults/kata-containers/runtime-rs/configuration-qemu-runtime-rs.toml",
        "share/defaults/kata-containers/runtime-rs/configuration-clh-runtime-rs.toml",
        "share/defaults/kata-containers/runtime-rs/configuration-dragonball.toml",
    ];

    /// The shim and the config that a handler gets from these files, which lie under `prefix`.
    fn chosen(files_root: &str, prefix: &str, paths: &[&str], handler: Handler) -> Result<(String, String)> {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        for path in paths {
            root.write(&Path::new(prefix).join(path), b"4.0.0".as_slice(), 0o755).unwrap();
        }
        let found = files(&root, Path::new(files_root), Runtime::Kata, &{ handler })?;
        assert_eq!(found.kata_prefix, (files_root != "/").then(|| prefix.into()));
        let short = |path: PathBuf| path.strip_prefix(prefix).unwrap().to_str().unwrap().to_owned();
        Ok((short(found.shim), short(found.base_config.unwrap())))
    }

    fn named(name: &str) -> Handler {
        Handler { name: name.to_owned(), ..Handler::default() }
    }

    #[test]
    fn kata_handlers_get_the_shim_and_config_that_their_names_mean() {
        let (three, four) = ([GO, RUST].concat(), [&GO[..], &RUST, &["VERSION"]].concat());
        for (release, name, shim, config) in [
            (&three[..], "kata", GO[0], GO[1]),
            (&three, "kata-qemu", GO[0], GO[2]),
            (&three, "kata-fc", GO[0], GO[3]),
            (&three, "kata-dragonball", RUST[0], RUST[3]),
            (&three, "kata-qemu-runtime-rs", RUST[0], RUST[1]),
            (&four, "kata", RUST[0], RUST[1]),
            (&four, "kata-qemu", GO[0], GO[2]),
            (&RUST, "kata-qemu", RUST[0], RUST[1]),
            (&RUST, "kata-clh", RUST[0], RUST[2]),
            (&RUST, "untrusted", RUST[0], RUST[1]),
        ] {
            assert_eq!(
                chosen("/p", "/p/opt/kata", release, named(name)).unwrap(),
                (shim.into(), config.into()),
                "{name}"
            );
        }
    }

    #[test]
    fn a_named_hypervisor_is_never_swapped_for_another() {
        for name in ["kata-fc", "kata-qemu-snp"] {
            assert!(chosen("/p", "/p/opt/kata", &RUST, named(name)).unwrap_err().reason == Reason::ShimNotFound);
        }
    }

    #[test]
    fn written_paths_follow_the_release_and_pick_its_shim() {
        let handler = Handler { base_config: Some(format!("/opt/kata/{}", RUST[3])), ..named("kata-qemu") };
        let found = chosen("/p", "/p/opt/kata-artifacts/opt/kata", &[GO, RUST].concat(), handler).unwrap();
        assert_eq!(found, (RUST[0].into(), RUST[3].into()));
    }

    #[test]
    fn a_shim_that_others_can_change_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        root.write(Path::new("/opt/bin/shim"), b"".as_slice(), 0o777).unwrap();
        let handler = Handler { shim: Some("shim".into()), ..named("custom") };
        let error = files(&root, Path::new("/"), Runtime::Custom, &handler).unwrap_err();
        assert!(error.message.contains("chmod go-w /opt/bin/shim"), "{error}");
    }

    #[test]
    fn the_rpm_layout_is_known() {
        let rpm = ["bin/containerd-shim-kata-v2", "share/kata-containers/defaults/configuration.toml"];
        assert_eq!(chosen("/", "/usr", &rpm, named("kata")).unwrap(), (rpm[0].into(), rpm[1].into()));
    }
}
