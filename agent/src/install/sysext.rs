//! System extensions: a link to each payload in systemd-sysext's directory.
//!
//! One bad image fails the merge of all, so ours are looked into before they are linked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbar_api::{Disruption, Reason};
use sandbar_payload::Shape;
use sandbar_runtime_config::Files;

use super::method::Method;
use crate::host::{Host, QUERY_TIMEOUT, Store};
use crate::model::{Error, Event, OsState, ResolvedExtension, Result, State};

const LINKS: &str = "/var/lib/extensions";
const SEARCHED: [&str; 3] = ["/etc/extensions", "/run/extensions", LINKS];
const RELEASES: &str = "usr/lib/extension-release.d";
const RELEASE_PREFIX: &str = "extension-release.";
/// In a payload's directory: the name that the extension must be linked under.
const NAME_FILE: &str = "sysext-name";
const AT_BOOT: &str = "systemd/system/sysinit.target.wants/systemd-sysext.service";
const UNIT: &str = "/usr/lib/systemd/system/systemd-sysext.service";
/// Runs in a mount namespace of its own, so no mount outlives it. A partitioned image needs systemd-dissect.
const LIST_IMAGE: &str = r#"{ mount -o ro,loop,nodev,noexec "$1" "$2" || systemd-dissect -r --mount "$1" "$2"; } &&
    cd "$2" && for path in usr/lib/os-release usr/lib/extension-release.d/*; do [ ! -e "$path" ] || echo "$path"; done"#;

pub struct Sysext;

impl Method for Sysext {
    fn shape(&self) -> Shape {
        Shape::Sysext
    }

    fn check_host(&self, host: Host) -> Result<()> {
        let missing = || Error::new(Reason::MethodUnsupported, "the host has no systemd-sysext; use `archive`");
        host.has_program("systemd-sysext").then_some(()).ok_or_else(missing)
    }

    fn check_staged(&self, host: Host, dir: &Path) -> Result<()> {
        let name = name_from(&telling_paths(host, &dir.join("files"))?)?;
        host.root.write(&dir.join(NAME_FILE), name.as_bytes(), 0o644)
    }

    fn os_state(&self, host: Host, state: &State, extensions: &[&ResolvedExtension]) -> Result<OsState> {
        let (wanted, ours) = (wanted_links(host, extensions)?, our_links(host)?);
        let usable = wanted.iter().all(|(link, to)| ours.get(link) == Some(to) && is_merged(host, link));
        let live = usable && wanted == ours && !state.sysext_unmerged;
        if live {
            return Ok(OsState::SETTLED);
        }
        let others = others_images(host, &ours)?;
        if let Some(taken) = others.iter().find(|other| wanted.keys().any(|link| name_of(link) == name_of(other))) {
            let message = format!("{} is someone else's extension of the same name; remove it", taken.display());
            return Err(Error::new(Reason::InstallFailed, message));
        }
        // A refresh takes every extension away for a moment, and one may hold the container runtime.
        let cost = if others.is_empty() { Disruption::None } else { Disruption::RuntimeRestart };
        Ok(OsState { usable, live, arranged: false, cost, ..OsState::SETTLED })
    }

    fn change_os(&self, host: Host, store: &mut Store, extensions: &[&ResolvedExtension]) -> Result<()> {
        let (root, wanted) = (host.root, wanted_links(host, extensions)?);
        store.commit(Event::SysextMerged(false))?;
        root.discard_temporary(&Path::new(LINKS).join("link"))?;
        our_links(host)?.keys().filter(|link| !wanted.contains_key(*link)).try_for_each(|link| root.remove(link))?;
        for (link, payload) in &wanted {
            store.track_parents(link)?;
            root.link(link, payload)?;
        }
        refresh(host)?;
        if let Some(link) = wanted.keys().find(|link| !is_merged(host, link)) {
            let message = format!(
                "systemd-sysext left {} out; its extension-release file must match the host's ID and version, or say \
                 ID=_any",
                name_of(link)
            );
            return Err(Error::new(Reason::InstallFailed, message));
        }
        merge_at_boot(host, store, !wanted.is_empty())?;
        store.commit(Event::SysextMerged(true))
    }
}

/// From 255 on, a refresh reloads systemd if an extension asks for it, over a socket that does not work from a pod.
fn refresh(host: Host) -> Result<()> {
    let run = |words: &[&str]| {
        host.run(Reason::InstallFailed, &[&["systemd-sysext"], words].concat(), Duration::from_mins(3))
    };
    if !run(&["--help"])?.contains("--no-reload") {
        return run(&["refresh"]).map(drop);
    }
    let was_asked = asks_for_reload(host);
    run(&["refresh", "--no-reload"])?;
    if was_asked || asks_for_reload(host) {
        let failed = |error| Error::new(Reason::InstallFailed, format!("cannot reload systemd: {error}"));
        host.system.reload().map_err(failed)?;
    }
    Ok(())
}

/// Whether a merged extension does.
fn asks_for_reload(host: Host) -> bool {
    let dir = Path::new("/").join(RELEASES);
    let names = host.root.names(&dir).unwrap_or_default();
    let mut releases = names.iter().filter_map(|name| Files::read(host.root, &dir.join(name)).ok()?);
    releases.any(|release| String::from_utf8_lossy(&release).contains("EXTENSION_RELOAD_MANAGER="))
}

/// Those of an image's paths that decide whether it merges.
fn telling_paths(host: Host, files: &Path) -> Result<Vec<String>> {
    let image = files.join("image.raw");
    if host.root.is_file(&image) {
        let (image, files) = (image.to_string_lossy(), files.to_string_lossy());
        let command = ["unshare", "--mount", "sh", "-c", LIST_IMAGE, "sh", &image, &files];
        let listed = host.run(Reason::ArchiveInvalid, &command, QUERY_TIMEOUT).map_err(|error| Error {
            message: "the sysext image does not mount; it is damaged, or the kernel lacks its file system".to_owned(),
            ..error
        })?;
        return Ok(listed.lines().map(str::to_owned).collect());
    }
    let releases = host.root.names(&files.join(RELEASES))?.into_iter().map(|name| format!("{RELEASES}/{name}"));
    let os_release = Some("usr/lib/os-release".to_owned()).filter(|path| host.root.exists(&files.join(path)));
    Ok(releases.chain(os_release).collect())
}

fn name_from(paths: &[String]) -> Result<String> {
    let invalid = |message: &str| Err(Error::new(Reason::ArchiveInvalid, message));
    let prefix = format!("{RELEASES}/{RELEASE_PREFIX}");
    let names: Vec<&str> = paths.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
    let is_plain = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    match names[..] {
        _ if paths.iter().any(|path| path == "usr/lib/os-release") => {
            invalid("a sysext must not hold usr/lib/os-release; remove it")
        }
        [name] if is_plain(name) => Ok(name.to_owned()),
        _ => invalid("a sysext needs exactly one usr/lib/extension-release.d/extension-release.NAME; add or rename it"),
    }
}

/// Each link's path and what it points to.
fn wanted_links(host: Host, extensions: &[&ResolvedExtension]) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let mut links = BTreeMap::new();
    for payload in extensions.iter().filter_map(|extension| extension.payload.as_ref()) {
        let name = match host.root.read_text(&payload.dir.join(NAME_FILE))? {
            Some(name) => name,
            None => name_from(&telling_paths(host, &payload.files())?)?,
        };
        let image = payload.files().join("image.raw");
        let (entry, to) =
            if host.root.is_file(&image) { (format!("{name}.raw"), image) } else { (name, payload.files()) };
        if let Some(other) = links.insert(Path::new(LINKS).join(&entry), to.clone())
            && other != to
        {
            return Err(Error::new(Reason::InstallFailed, format!("two extensions bring a sysext named {entry}")));
        }
    }
    Ok(links)
}

fn images_in(host: Host, dir: &str) -> Result<Vec<PathBuf>> {
    let names = host.root.names(Path::new(dir))?.into_iter().filter(|name| !name.starts_with('.'));
    Ok(names.map(|name| Path::new(dir).join(name)).collect())
}

fn our_links(host: Host) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let links = images_in(host, LINKS)?.into_iter().filter_map(|link| Some((host.root.link_target(&link)?, link)));
    Ok(links.filter(|(to, _)| to.starts_with(host.layout.payloads())).map(|(to, link)| (link, to)).collect())
}

fn others_images(host: Host, ours: &BTreeMap<PathBuf, PathBuf>) -> Result<Vec<PathBuf>> {
    let all = SEARCHED.iter().map(|dir| images_in(host, dir)).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().filter(|image| !ours.contains_key(image)).collect())
}

fn name_of(image: &Path) -> &str {
    let entry = image.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    entry.strip_suffix(".raw").unwrap_or(entry)
}

fn is_merged(host: Host, link: &Path) -> bool {
    host.root.exists(&Path::new("/").join(RELEASES).join(format!("{RELEASE_PREFIX}{}", name_of(link))))
}

/// Enables systemd-sysext.service where it is not, and takes back only that.
fn merge_at_boot(host: Host, store: &mut Store, wanted: bool) -> Result<()> {
    let (root, link) = (host.root, Path::new("/etc").join(AT_BOOT));
    if !wanted && store.state().created.contains(&link) {
        return root.remove(&link);
    }
    if wanted && !root.exists(&link) && !root.exists(&Path::new("/usr/lib").join(AT_BOOT)) {
        store.track_parents(&link)?;
        store.commit(Event::Created(vec![link.clone()]))?;
        root.link(&link, Path::new(UNIT))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_that_would_fail_the_merge_is_refused() {
        let name = |paths: &[&str]| name_from(&paths.iter().map(|&path| path.to_owned()).collect::<Vec<_>>());
        let release = "usr/lib/extension-release.d/extension-release.kata-containers";
        assert_eq!(name(&[release]).unwrap(), "kata-containers");
        assert!(name(&[release, "usr/lib/os-release"]).unwrap_err().message.contains("os-release"));
        assert!(name(&[]).is_err() && name(&["usr/lib/extension-release.d/extension-release..."]).is_err());
    }
}
