//! What containerd makes of a host's files, worked out apart from the crate's own model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, TableLike};

use crate::host::{Host, MAIN};

/// Values by dotted key. The CRI plugin's keys begin with `CRI`, whatever its name in the files.
pub type Settings = BTreeMap<String, String>;

pub const HANDLERS: &str = "CRI.containerd.runtimes.";
const PLUGINS: [&str; 3] = ["cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"];

/// Panics if containerd would not load the files, or would serve no CRI.
pub fn effective(host: &Host) -> Settings {
    let files = load(host);
    let is_old = host.version.starts_with("1.");
    let version = files.iter().filter_map(|file| file.get("version")?.as_integer()).next_back();
    let plugin = match version {
        None | Some(1) if is_old => PLUGINS[0],
        Some(2) => PLUGINS[1],
        _ => PLUGINS[2],
    };
    let mut settings = Settings::new();
    for mut file in files {
        if let Some(cri) = file.get_mut("plugins").and_then(|plugins| plugins.as_table_like_mut()?.remove(plugin)) {
            if is_old {
                settings.retain(|key, _| !key.starts_with("CRI."));
            }
            flatten("CRI.", cri.as_table_like().unwrap(), &mut settings);
        }
        file.retain(|key, _| !["version", "imports"].contains(&key));
        flatten("", file.as_table(), &mut settings);
    }
    if !is_old || !settings.keys().any(|key| key.starts_with(HANDLERS)) {
        settings.entry(format!("{HANDLERS}runc.runtime_type")).or_insert("io.containerd.runc.v2".into());
    }
    let default = settings.get("CRI.containerd.default_runtime_name").map_or("runc", String::as_str);
    assert!(settings.contains_key(&format!("{HANDLERS}{default}.runtime_type")), "no default:\n{}", host.listing());
    settings.retain(|key, value| !["", "0", "false"].contains(&value.as_str()) && !key.ends_with(".sandbox_mode"));
    settings
}

#[track_caller]
pub fn assert_only_added(before: &Host, after: &Host, names: &[&str]) {
    let mut settings = effective(after);
    for name in names {
        assert!(settings.contains_key(&format!("{HANDLERS}{name}.runtime_path")), "no {name}:\n{}", after.listing());
        settings.retain(|key, _| !key.starts_with(&format!("{HANDLERS}{name}.")));
    }
    assert_eq!(settings, effective(before), "\n{}", after.listing());
}

fn load(host: &Host) -> Vec<DocumentMut> {
    let mut paths = Vec::from_iter(host.disk.0.contains_key(Path::new(MAIN)).then(|| PathBuf::from(MAIN)));
    let mut files = Vec::new();
    while let Some(path) = paths.get(files.len()).cloned() {
        let text = host.text(path.to_str().unwrap());
        let file: DocumentMut = text.parse().unwrap_or_else(|error| panic!("{error}\n{}", host.listing()));
        for entry in file.get("imports").and_then(Item::as_array).into_iter().flatten() {
            let entry = path.with_file_name(entry.as_str().unwrap());
            match entry.to_str().unwrap().split_once('*') {
                None => paths.push(entry),
                Some((start, end)) => {
                    let all = host.disk.0.keys().map(|path| path.to_str().unwrap());
                    paths.extend(all.filter(|path| path.starts_with(start) && path.ends_with(end)).map(PathBuf::from));
                }
            }
        }
        files.push(file);
    }
    files
}

fn flatten(prefix: &str, table: &dyn TableLike, settings: &mut Settings) {
    for (key, item) in table.iter() {
        if let Some(inner) = item.as_table_like() {
            flatten(&format!("{prefix}{key}."), inner, settings);
        } else {
            let spelling = || item.as_value().unwrap().clone().decorated("", "").to_string();
            settings.insert(format!("{prefix}{key}"), item.as_str().map_or_else(spelling, String::from));
        }
    }
}
