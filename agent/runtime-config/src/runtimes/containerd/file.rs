//! containerd's files, each read as containerd would read it.

use std::path::{Path, PathBuf};

use super::imports;
use crate::edit::{Draft, HandlerTables, MAX_FILES, too_many_files};
use crate::toml::{self, Node, Table};
use crate::types::{Error, Release, Result};

/// The table of handlers, by the version of the configuration. Version 4 has that of version 3.
pub(super) const V1: &[&str] = &["plugins", "cri", "containerd", "runtimes"];
pub(in crate::runtimes) const V2: &[&str] = &["plugins", "io.containerd.grpc.v1.cri", "containerd", "runtimes"];
pub(in crate::runtimes) const V3: &[&str] = &["plugins", "io.containerd.cri.v1.runtime", "containerd", "runtimes"];
pub(in crate::runtimes) const HANDLER_TABLES: HandlerTables = &[V1, V2, V3];

pub(super) const MIGRATES_EACH_FILE: Release = Release(2, 3, 0);
/// The settings that are looked at. containerd takes other spellings for them.
const SETTINGS: [&str; 6] =
    ["SystemdCgroup", "systemd_cgroup", "default_runtime_name", "enable_selinux", "config_path", "options"];

pub(super) struct File {
    pub path: PathBuf,
    pub tree: Table,
    /// 1 if the file states none.
    pub version: i64,
}

impl File {
    pub(super) fn refuse(&self, draft: &Draft, key: &[&str], cause: impl std::fmt::Display) -> Error {
        draft.refuse(std::slice::from_ref(&self.path), key, cause)
    }
}

pub(super) fn read_all(draft: &Draft, main: &Path, release: Release) -> Result<Vec<File>> {
    let mut files = Vec::from_iter(read(draft, main, release)?);
    let mut next = 0;
    while let Some(file) = files.get(next) {
        let mut imported: Vec<File> = Vec::new();
        for (index, entry) in file.tree.texts(&["imports"]).into_iter().enumerate() {
            for path in imports::resolve(draft, &file.path, entry, release)? {
                if files.len() + imported.len() >= MAX_FILES || index >= MAX_FILES {
                    return Err(too_many_files(main));
                }
                if !files.iter().chain(&imported).any(|known| known.path == path) {
                    let cause = format_args!(
                        "entry {} of imports leads to a missing file, so containerd would not start again; remove the \
                         entry or restore the file",
                        index + 1
                    );
                    imported.push(read(draft, &path, release)?.ok_or_else(|| file.refuse(draft, &["imports"], cause))?);
                }
            }
        }
        files.append(&mut imported);
        next += 1;
    }
    if (MIGRATES_EACH_FILE..=Release(2, 3, 4)).contains(&release) {
        let root = files.iter().map(|file| file.version).find(|&version| version > 1).unwrap_or(1);
        if let Some(newer) = files.iter().find(|file| file.version > root) {
            let cause = "its version is higher than the main file's, which this containerd refuses; make them the same";
            return Err(newer.refuse(draft, &["version"], cause));
        }
    }
    Ok(files)
}

pub(super) fn read(draft: &Draft, path: &Path, release: Release) -> Result<Option<File>> {
    let Some(bytes) = draft.read(path)? else { return Ok(None) };
    let parse = if release.0 == 1 { toml::parse_leniently } else { toml::parse_strictly };
    let mut tree = parse(&bytes).map_err(|error| error.stops(path, "containerd"))?;
    tree.respell(&SETTINGS, if release.0 == 1 { is_same_to_containerd_1 } else { str::eq_ignore_ascii_case });
    let mut file = File { path: path.into(), tree, version: 1 };

    let newest = match release {
        Release(1, ..) => 2,
        Release(2, 0..=2, _) => 3,
        _ => 4,
    };
    match file.tree.get(&["version"]) {
        None => {}
        Some(&Node::Integer(version)) if (0..=newest).contains(&version) => file.version = version.max(1),
        Some(_) => {
            let Release(major, minor, _) = release;
            let cause = format_args!(
                "with containerd {major}.{minor}, version must be a number from 1 to {newest}; correct the file, or \
                 upgrade containerd and sandbar"
            );
            return Err(file.refuse(draft, &["version"], cause));
        }
    }
    for key in ["imports", "disabled_plugins", "required_plugins"] {
        if file.tree.get(&[key]).is_some_and(|list| *list != Node::texts(file.tree.texts(&[key]))) {
            return Err(file.refuse(draft, &[key], format_args!("{key} must be an array of strings; correct it")));
        }
    }
    for key in HANDLER_TABLES.iter().flat_map(|table| (1..=table.len()).map(|length| &table[..length])) {
        if file.tree.get(key).is_some() && file.tree.table(key).is_none() {
            return Err(file.refuse(draft, key, format_args!("{} must be a table; correct it", key.join("."))));
        }
    }
    Ok(Some(file))
}

fn is_same_to_containerd_1(name: &str, key: &str) -> bool {
    [name.to_lowercase(), name.to_uppercase(), name[..1].to_lowercase() + &name[1..]].iter().any(|form| form == key)
}

/// Short names such as `cri` belong to version 1.
pub(super) fn check_plugin_names(draft: &Draft, file: &File, version: i64, release: Release) -> Result<()> {
    let (version, dots) = if release.0 == 1 { (version, 3) } else { (file.version, 1) };
    let is_short = |name: &&str| version > 1 && name.matches('.').count() < dots;
    let cause = "a plugin has a short name, which containerd refuses after version 1; write its full name";
    for key in ["disabled_plugins", "required_plugins"] {
        if file.tree.texts(&[key]).iter().any(is_short) {
            return Err(file.refuse(draft, &[key], cause));
        }
    }
    match file.tree.keys(&["plugins"]).find(is_short) {
        Some(name) if release.0 == 1 => Err(file.refuse(draft, &["plugins", name], cause)),
        _ => Ok(()),
    }
}
