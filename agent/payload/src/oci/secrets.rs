//! Finding a registry's logins in pull secrets.

use std::cmp::Reverse;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::reference::{Reference, canonical};
use crate::net::basic;

const LARGEST_SECRET: u64 = 1 << 20;
const DEEPEST: usize = 3;

#[derive(Default)]
pub struct Logins {
    /// Values for an `Authorization` header, the most specific match first.
    pub matching: Vec<String>,
    /// A file that could not be used, to name if no login works.
    pub unusable: Option<PathBuf>,
}

pub fn find(pull_secrets: &[PathBuf], image: &Reference) -> Logins {
    let mut files = Vec::new();
    for path in pull_secrets {
        collect(path, DEEPEST, &mut files);
    }
    let mut logins = Logins::default();
    let mut found = Vec::new();
    for file in files {
        let config = read(&file);
        // The older .dockercfg has its registries at the top.
        let Some(entries) = config.as_ref().and_then(|config| config.get("auths").unwrap_or(config).as_object()) else {
            logins.unusable.get_or_insert(file);
            continue;
        };
        found.extend(entries.iter().filter_map(|(key, entry)| specificity(key, image).zip(login(entry))));
    }
    found.sort_by_key(|(specificity, _)| Reverse(*specificity));
    logins.matching = found.into_iter().map(|(_, login)| login).collect();
    logins.matching.dedup();
    logins
}

fn collect(path: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    if path.is_file() {
        files.push(path.to_owned());
    } else if let (Some(depth), Ok(entries)) = (depth.checked_sub(1), fs::read_dir(path)) {
        // A mounted Secret shows each file again under names that start with two dots.
        let visible = entries.flatten().filter(|entry| !entry.file_name().as_bytes().starts_with(b".."));
        let mut children: Vec<_> = visible.map(|entry| entry.path()).collect();
        children.sort();
        for child in children {
            collect(&child, depth, files);
        }
    }
}

fn read(file: &Path) -> Option<Value> {
    fs::metadata(file).ok().filter(|stat| stat.len() <= LARGEST_SECRET)?;
    serde_json::from_str(fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}')).ok()
}

fn login(entry: &Value) -> Option<String> {
    let field = |name| entry.get(name).and_then(Value::as_str).filter(|value| !value.is_empty());
    let encoded = field("auth").map(|auth| auth.replace(['=', ' ', '\r', '\n'], ""));
    match encoded.and_then(|auth| BASE64_STANDARD_NO_PAD.decode(auth).ok()) {
        // `echo user:password | base64` leaves a newline.
        Some(pair) => Some(basic(pair.strip_suffix(b"\n").unwrap_or(&pair))),
        None => Some(basic(format!("{}:{}", field("username")?, field("password")?).as_bytes())),
    }
}

/// How closely a key such as `https://*.example.com/team` fits the image, if it does.
fn specificity(key: &str, image: &Reference) -> Option<(usize, bool)> {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = format!("{}/", path.trim_end_matches('/'));
    let path = ["v1/", "v2/", "/"].iter().find_map(|prefix| path.strip_prefix(prefix)).unwrap_or(&path);
    let host = canonical(host);
    let labels = |host: &str| host.trim_end_matches(":443").replace(':', ".:").split('.').map(str::to_owned).collect();
    let (patterns, names): (Vec<_>, Vec<_>) = (labels(&host), labels(&image.registry));
    let fits = patterns.len() == names.len()
        && patterns.iter().zip(&names).all(|(pattern, name)| match pattern.split_once('*') {
            Some((head, tail)) => {
                !name.starts_with(':') && name.strip_prefix(head).is_some_and(|rest| rest.ends_with(tail))
            }
            None => pattern == name,
        });
    (fits && format!("{}/", image.repository).starts_with(path)).then(|| (path.len(), !host.contains('*')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        for (key, image, fits) in [
            ("https://index.docker.io/v1/", "alpine", true),
            ("docker.io", "team/kata", true),
            ("registry.example", "registry.example/a", true),
            ("registry.example", "registry.example:5000/a", false),
            ("registry.example", "registry.example.evil/a", false),
            ("https://registry.example:5000/v2/", "registry.example:5000/a", true),
            ("registry.example/team", "registry.example/team/a", true),
            ("registry.example/team", "registry.example/teammate/a", false),
            ("*.example", "registry.example/a", true),
            ("*.example", "a.registry.example/a", false),
            ("registry.*", "registry:5000/a", false),
        ] {
            let image = Reference::parse(&format!("{image}@sha256:{}", "0".repeat(64))).unwrap();
            assert_eq!(specificity(key, &image).is_some(), fits, "{key} for {}", image.registry);
        }
    }
}
