//! Finds a handler's shim and shipped config among an extension's files.

use std::path::{Path, PathBuf};

use sandbar_api::Reason;
use sandbar_api::{Handler, Runtime};

use super::{kata, near_miss};
use crate::host::Root;
use crate::model::{Error, Result};

/// Where a shim that is given by its name alone may be.
pub const PROGRAM_DIRS: [&str; 6] = ["", "usr/local/bin", "usr/bin", "bin", "opt/bin", "usr/local/sbin"];

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub shim: PathBuf,
    pub base_config: Option<PathBuf>,
    /// Where an archive's `/opt/kata` really is.
    pub kata_prefix: Option<PathBuf>,
}

/// `files` is a payload's directory, or `/` for what is installed in the OS.
pub fn files(root: &Root, files: &Path, runtime: Runtime, handler: &Handler) -> Result<Found> {
    below(root, files, runtime, handler).or_else(|error| {
        if files == Path::new("/") || error.reason != Reason::ShimNotFound {
            return Err(error);
        }
        // Many archives have all their files in one folder.
        let found = near_miss::only_folder(root, files).and_then(|folder| below(root, &folder, runtime, handler).ok());
        found.ok_or_else(|| Error { message: near_miss::explain(root, files, handler, &error.message), ..error })
    })
}

/// Fails if the node cannot run the shim, or the `runsc` beside it.
pub fn check_programs(root: &Root, found: &Found, runtime: Runtime, arch: &str) -> Result<()> {
    let runsc = (runtime == Runtime::GVisor).then(|| found.shim.with_file_name("runsc"));
    [&found.shim].into_iter().chain(&runsc).try_for_each(|path| {
        let Some(why) = root.open(path).ok().and_then(|file| sandbar_payload::why_unrunnable(file, arch)) else {
            return Ok(());
        };
        let name = path.file_name().unwrap_or_default().display();
        Err(Error::new(Reason::ShimNotFound, format!("{name} is {why}; use a build for linux/{arch}")))
    })
}

fn below(root: &Root, files: &Path, runtime: Runtime, handler: &Handler) -> Result<Found> {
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

    let field = if handler.oci_runtime.is_some() { "ociRuntime" } else { "shim" };
    let find_shim = |shim: &str| {
        let found = places(shim, &PROGRAM_DIRS).into_iter().find(|path| root.is_program(path));
        found.ok_or_else(|| missing(format!("there is no program {shim} {place}; correct `{field}` or the source")))
    };
    let find_config = |config: &String| {
        let found = places(config, &[""]).into_iter().find(|path| root.is_file(path));
        found.ok_or_else(|| missing(format!("there is no file {config} {place}; correct `baseConfig` or the source")))
    };
    let shim = handler.program().map(find_shim).transpose()?;
    let base_config = handler.base_config.as_ref().map(find_config).transpose()?;

    let (shim, base_config) = match shim {
        Some(shim) if runtime != Runtime::Kata => (shim, base_config),
        shim => {
            let given = kata::Given { shim, config: base_config };
            let chosen = kata::choose(root, files, release.as_deref(), &handler.name, &given);
            // Packages ship no config for peer pods, and one needs no file of the release.
            let is_whole = handler.is_remote(runtime) && handler.config.is_some();
            let own = given.shim.filter(|_| is_whole).map(|shim| (shim, None));
            chosen.map(|(shim, config)| (shim, Some(config))).or(own).ok_or_else(|| {
                missing(format!("no Kata shim and config {place} fit this name; set `shim` and `baseConfig`"))
            })?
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

    const CLH: [&str; 2] = [
        "share/defaults/kata-containers/configuration-clh.toml",
        "share/defaults/kata-containers/runtime-rs/configuration-cloud-hypervisor.toml",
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
        let early = [&GO[..], &RUST[..1], &CLH].concat();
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
            (&early, "kata-clh", GO[0], CLH[0]),
            (&early, "kata-cloud-hypervisor", RUST[0], CLH[1]),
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

    /// The shim, or why there is none, in a payload of these programs. One that ends in `!` is not executable.
    fn in_payload(runtime: Runtime, paths: &[&str]) -> String {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        for path in paths {
            let (path, mode) = path.strip_suffix('!').map_or((*path, 0o755), |path| (path, 0o644));
            root.write(&Path::new("/p").join(path), b"#!".as_slice(), mode).unwrap();
        }
        let shim = (runtime == Runtime::GVisor).then(|| "containerd-shim-runsc-v1".into());
        let found = files(&root, Path::new("/p"), runtime, &Handler { shim, ..named("kata") });
        found.map_or_else(|error| error.message, |found| found.shim.display().to_string())
    }

    #[test]
    fn a_top_level_folder_works_and_a_near_miss_is_named() {
        let under = |prefix: &str| GO.map(|path| format!("{prefix}/{path}"));
        for prefix in ["kata-static-3.20/opt/kata", "kata"] {
            let paths = under(prefix);
            assert_eq!(in_payload(Runtime::Kata, &paths.each_ref().map(String::as_str)), format!("/p/{}", paths[0]));
        }
        for (paths, said) in [
            (&["v1/runsc", "v1/containerd-shim-runsc-v1"][..], "/p/v1/containerd-shim-runsc-v1"),
            (&["v1/bin/runsc", "v1/bin/containerd-shim-runsc-v1", "._v1!"], "/p/v1/bin/containerd-shim-runsc-v1"),
            (&["x86_64/containerd-shim-runsc-v1", "aarch64/containerd-shim-runsc-v1"], "It has aarch64/containerd-"),
            (&["a/b/c/containerd-shim-runsc-v1", "a/README"], "It has a/b/c/containerd-shim-runsc-v1"),
            (&["runsc", "containerd-shim-runsc-v1!"], "containerd-shim-runsc-v1, which is not executable"),
            (&["containerd-shim-runsc-v1-linux-amd64"], "It has containerd-shim-runsc-v1-linux-amd64"),
            (&["a/containerd-shim-runsc-v1", "b/runsc"], "It has a/containerd-shim-runsc-v1"),
            (&["gvisor.tar.gz!"], "It holds gvisor.tar.gz"),
        ] {
            assert!(in_payload(Runtime::GVisor, paths).contains(said), "{}", in_payload(Runtime::GVisor, paths));
        }
    }

    #[test]
    fn only_peer_pods_need_no_shipped_config() {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        root.write(Path::new("/usr/bin/shim"), b"".as_slice(), 0o755).unwrap();
        for (name, is_found) in [("kata-remote", true), ("kata-qemu", false)] {
            let handler = Handler { shim: Some("/usr/bin/shim".into()), config: Some(String::new()), ..named(name) };
            assert_eq!(files(&root, Path::new("/"), Runtime::Kata, &handler).is_ok(), is_found);
        }
    }

    #[test]
    fn the_rpm_layout_is_known() {
        let rpm = ["bin/containerd-shim-kata-v2", "share/kata-containers/defaults/configuration.toml"];
        assert_eq!(chosen("/", "/usr", &rpm, named("kata")).unwrap(), (rpm[0].into(), rpm[1].into()));
    }
}
