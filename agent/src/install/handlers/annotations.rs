//! Which of a pod's annotations reach a shim.
//!
//! Kata itself checks only those of the hypervisor. Through the others a pod could weaken its guest or, before
//! Kata 4, choose the shim's config file.

use std::collections::BTreeMap;

use sandbar_api::{ENABLED_IN_CONFIG, Handler};
use sandbar_runtime_config::glob_matches;
use toml_edit::DocumentMut;

const OF_HYPERVISOR: &str = "io.katacontainers.config.hypervisor.";

/// The handler's patterns, in the container runtime's form. `base` gives the shipped config, if it is on the host.
pub fn allowed(handler: &Handler, base: impl Fn() -> Option<String>) -> Vec<String> {
    let expand = |pattern: &String| {
        if pattern == ENABLED_IN_CONFIG { enabled(&[base(), handler.config.clone()]) } else { vec![pattern.clone()] }
    };
    handler.pod_annotations.iter().flatten().flat_map(expand).collect()
}

pub fn may_reach_kata(key: &str, allowed: &[String]) -> bool {
    !key.starts_with("io.katacontainers.") || allowed.iter().any(|pattern| glob_matches(pattern, key))
}

/// As in Kata, a later file's list replaces an earlier one's.
fn enabled(configs: &[Option<String>]) -> Vec<String> {
    let mut lists = BTreeMap::new();
    for config in configs.iter().flatten().filter_map(|text| text.parse::<DocumentMut>().ok()) {
        let hypervisors = config.get("hypervisor").and_then(|item| item.as_table_like());
        for (name, settings) in hypervisors.iter().flat_map(|table| table.iter()) {
            if let Some(list) = settings.get("enable_annotations").and_then(|item| item.as_array()) {
                lists.insert(name.to_owned(), list.iter().filter_map(|it| it.as_str().map(glob)).collect::<Vec<_>>());
            }
        }
    }
    let mut patterns: Vec<String> = lists.into_values().flatten().collect();
    patterns.sort();
    patterns.dedup();
    patterns
}

/// An entry may be a regular expression, which no glob can follow. Kata then narrows the wildcard by itself.
fn glob(entry: &str) -> String {
    let is_plain = entry.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    format!("{OF_HYPERVISOR}{}", if is_plain { entry } else { "*" })
}
