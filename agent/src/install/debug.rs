//! Debug logs of the sandbox runtimes, for a while. The launcher gives new containers a copy of their handler's files
//! with debugging on, so no version changes and nothing restarts.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sandbar_api::{PodName, kata};
use sandbar_runtime_config::SHIM_CONFIG_FILE;
use toml_edit::{DocumentMut, value};

use super::{pins, tree};
use crate::host::Root;
use crate::model::{Entry, Result, Tree};

/// A link whose target is the time, so that debugging also ends with no agent.
const UNTIL: &str = "/run/sandbar-debug";
/// runsc logs to files only.
const LOGS: &str = "/var/log/sandbar-debug";
const LOG_TAIL: u64 = 1 << 20;

pub fn is_on(root: &Root, now: Timestamp) -> bool {
    until(root).is_some_and(|until| now < until)
}

fn until(root: &Root) -> Option<Timestamp> {
    root.link_target(Path::new(UNTIL))?.to_str()?.parse().ok()
}

/// The end takes the logs with it.
pub fn set(root: &Root, wanted: Option<Timestamp>) -> Result<()> {
    let paths = [UNTIL, LOGS].map(Path::new);
    match wanted {
        None => paths.into_iter().filter(|path| root.exists(path)).try_for_each(|path| root.remove(path)),
        Some(time) if until(root) != wanted => {
            root.make_dirs(Path::new(LOGS))?;
            root.make_private(Path::new(LOGS));
            root.link(Path::new(UNTIL), Path::new(&time.to_string()))
        }
        Some(_) => Ok(()),
    }
}

/// runsc reads `%` in a path as a variable.
fn log_file(pod: &PodName) -> PathBuf {
    let name = format!("{}_{}", pod.namespace, pod.name);
    let plain: String = name.chars().filter(|it| it.is_ascii_alphanumeric() || "_-.".contains(*it)).take(250).collect();
    Path::new(LOGS).join(plain + ".log")
}

/// The last lines that runsc has logged about the pod.
pub fn log_of(root: &Root, pod: &PodName) -> Vec<String> {
    let mut bytes = Vec::new();
    let _ = root.open(&log_file(pod)).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL)))?;
        file.take(LOG_TAIL).read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
}

/// Copies a handler's directory into a container's bundle, with debugging on. Nothing for a shim that is not known.
pub fn copy(root: &Root, handler_dir: &Path, bundle: &Path, pod: &PodName) -> Option<PathBuf> {
    let (dir, shim) = (bundle.join("sandbar-debug"), pins::shim_in(root, handler_dir)?);
    let mut config: DocumentMut = root.read_text(&handler_dir.join(SHIM_CONFIG_FILE)).ok()??.parse().ok()?;
    let (name, content) = if shim.ends_with("containerd-shim-runsc-v1") {
        let flags = &mut config["runsc_config"];
        (flags["debug"], flags["debug-log"]) = (value("true"), value(log_file(pod).to_str()?));
        // The others are run for every look at a container's state or usage.
        flags["debug-command"] = value("create,start,boot,gofer");
        (SHIM_CONFIG_FILE, config)
    } else if shim.ends_with(kata::SHIM) {
        let mut overlay: DocumentMut = "runtime.enable_debug = true\nagent.kata.enable_debug = true\n".parse().ok()?;
        for (hypervisor, _) in config.get("hypervisor")?.as_table_like()?.iter() {
            overlay["hypervisor"][hypervisor]["enable_debug"] = value(true);
        }
        ("config.d/90-debug.toml", overlay)
    } else {
        return None;
    };
    let moved = |(path, entry): (PathBuf, Entry)| Some((dir.join(path.strip_prefix(handler_dir).ok()?), entry));
    let mut entries: std::collections::BTreeMap<_, _> =
        tree::read(root, handler_dir).ok()?.into_iter().filter_map(moved).collect();
    entries.insert(dir.join(name), Entry::File { content: content.to_string().into(), mode: 0o644 });
    tree::add(root, &Tree { dir: dir.clone(), entries }).ok().map(|()| dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debugging_ends_by_the_clock_and_leaves_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let (root, [before, end]) = (Root::new(dir.path()), [9, 10].map(|it| Timestamp::from_second(it).unwrap()));
        set(&root, Some(end)).unwrap();
        assert_eq!([is_on(&root, before), is_on(&root, end)], [true, false]);
        root.write(&log_file(&"a/b".into()), b"booted\n".as_slice(), 0o644).unwrap();
        assert_eq!(log_of(&root, &"a/b".into()), ["booted"]);
        set(&root, None).unwrap();
        assert!(!root.exists(Path::new(UNTIL)) && !root.exists(Path::new(LOGS)));
        assert_eq!(log_file(&"../%ID%/x".into()), Path::new(LOGS).join(".._IDx.log"));
    }

    #[test]
    fn katas_copy_keeps_the_users_config_and_adds_to_it() {
        let dir = tempfile::tempdir().unwrap();
        let (root, handler) = (Root::new(dir.path()), Path::new("/srv/versions/a/kata"));
        root.write(&handler.join(SHIM_CONFIG_FILE), b"[hypervisor.clh]\npath = 'a'".as_slice(), 0o644).unwrap();
        root.write(&handler.join("config.d/50-extension.toml"), b"a = 1".as_slice(), 0o644).unwrap();
        root.link(&handler.join(kata::SHIM), Path::new("/opt/shim")).unwrap();
        let copy = copy(&root, handler, Path::new("/run/bundle"), &"a/b".into()).unwrap();
        assert_eq!(root.link_target(&copy.join(kata::SHIM)).unwrap(), Path::new("/opt/shim"));
        assert_eq!(root.names(&copy.join("config.d")).unwrap(), ["50-extension.toml", "90-debug.toml"]);
        let added: DocumentMut =
            root.read_text(&copy.join("config.d/90-debug.toml")).unwrap().unwrap().parse().unwrap();
        assert_eq!(added["hypervisor"]["clh"]["enable_debug"].as_bool(), Some(true));
    }
}
