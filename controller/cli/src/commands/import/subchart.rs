//! Finds kata-deploy's values, which may be under a key of another chart's.

use anyhow::{Result, bail};
use serde_json::Value;

use super::settings::{Settings, is_unset};
use crate::commands::bundle::Notes;

/// Top-level keys that few other charts have.
const TELLING: [&str; 6] =
    ["shims", "defaultShim", "k8sDistribution", "customRuntimes", "runtimeClasses", "startupTaints"];
/// The chart's other top-level keys, in any of its versions, and Helm's own.
const ORDINARY: &str = "affinity containerd debug deploymentMode devkit enabled env fullnameOverride global health image \
                        imagePullPolicy imagePullSecrets job kubectlImage logLevel monitor nameOverride \
                        node-feature-discovery nodeFeatureRules nodeSelector podAnnotations podLabels priorityClassName \
                        resources selinux snapshotter tolerations updateStrategy verification";

pub fn is_known(key: &str) -> bool {
    TELLING.contains(&key) || ORDINARY.split_whitespace().any(|known| known == key)
}

pub fn locate<'a>(all: Settings<'a>, key: Option<&str>, notes: &mut Notes) -> Result<Settings<'a>> {
    let mut found = Vec::new();
    search(all.peek(&[]), &[], &mut found);
    let has_own = all.keys(&[]).iter().any(|key| is_known(key) && key != "global");
    let chosen = match (key, &found[..]) {
        (Some("."), _) | (None, []) => return Ok(all),
        (Some(key), _) => key.to_owned(),
        (None, [only]) if !has_own => only.clone(),
        (None, _) => {
            let places = found.iter().map(String::as_str).chain(has_own.then_some("."));
            let flags: Vec<_> = places.map(|place| format!("--key {place}")).collect();
            bail!("kata-deploy's values could be in more than one place; give {}", flags.join(" or "))
        }
    };
    let path: Vec<_> = chosen.split('.').collect();
    if !all.peek(&path).is_object() {
        bail!("the input has no values under {chosen}; correct --key");
    }
    if all.peek(&path)["enabled"] == false {
        return Err(all.mistake(&path, "this subchart is turned off, so there is nothing to carry over"));
    }
    notes.to_check.push(all.note(&path, "these were read as kata-deploy's values, and the rest as other charts'"));
    let mut own = all.under(&path);
    own.take(&["enabled"]);
    own.take(&["global"]);
    Ok(own)
}

/// The innermost keys that are named after Kata, or that hold what only its chart has.
fn search(values: &Value, path: &[&str], found: &mut Vec<String>) {
    for (key, value) in values.as_object().into_iter().flatten().filter(|(key, it)| !is_known(key) && it.is_object()) {
        let (path, before) = ([path, &[key.as_str()]].concat(), found.len());
        search(value, &path, found);
        let is_telling = TELLING.iter().any(|key| !is_unset(&value[key])) || !value["env"]["shims"].is_null();
        if found.len() == before && (is_telling || key.to_lowercase().contains("kata")) {
            found.push(path.join("."));
        }
    }
}
