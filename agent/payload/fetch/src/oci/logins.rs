//! Finding a registry's logins.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::reference::{Name, canonical};
use crate::error::quoted;
use crate::net::basic;

const LARGEST_SECRET: u64 = 1 << 20;
const DEEPEST: usize = 3;

#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    /// A user and a password, as the value of an `Authorization` header.
    Basic(String),
    /// An OAuth refresh token, for the registry's token service.
    IdentityToken(String),
}

impl Login {
    /// Reads an entry of Docker's `auths`. containerd and credential providers use the same fields.
    pub fn parse(entry: &Value) -> Option<Self> {
        let field = |name: &str| {
            let (_, value) = entry.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            value.as_str().filter(|value| !value.is_empty())
        };
        if let Some(token) = field("identitytoken") {
            return Some(Self::IdentityToken(token.to_owned()));
        }
        let encoded = field("auth").map(|auth| auth.replace(['=', ' ', '\r', '\n'], ""));
        Some(Self::Basic(match encoded.and_then(|auth| BASE64_STANDARD_NO_PAD.decode(auth).ok()) {
            // `echo user:password | base64` leaves a newline.
            Some(pair) => basic(pair.strip_suffix(b"\n").unwrap_or(&pair)),
            None => basic(format!("{}:{}", field("username")?, field("password")?).as_bytes()),
        }))
    }
}

/// Logins, each for the images that its pattern matches.
#[derive(Default)]
pub struct Keyring {
    entries: Vec<(String, Login)>,
    /// Why some may be missing, with the remedy. It is told if no login works.
    pub fault: Option<String>,
}

impl Keyring {
    pub(super) fn of_pull_secrets(pull_secrets: &[PathBuf]) -> Self {
        let (mut keyring, mut files) = (Self::default(), Vec::new());
        for path in pull_secrets {
            collect(path, DEEPEST, &mut files);
        }
        for file in files {
            let fits = fs::metadata(&file).is_ok_and(|stat| stat.len() <= LARGEST_SECRET);
            keyring.add_config(&file, &fits.then(|| fs::read(&file).ok()).flatten().unwrap_or_default());
        }
        keyring
    }

    /// Adds a file like Docker's `config.json`. The older `.dockercfg` has its registries at the top.
    pub fn add_config(&mut self, path: &Path, content: &[u8]) {
        match serde_json::from_str::<Value>(String::from_utf8_lossy(content).trim_start_matches('\u{feff}')) {
            Ok(config) if config.is_object() => self.add_all(config.get("auths").unwrap_or(&config)),
            _ => drop(self.fault.get_or_insert(format!("{} is not valid JSON; correct it", quoted(path)))),
        }
    }

    /// Adds an object with patterns for keys and logins for values.
    pub fn add_all(&mut self, auths: &Value) {
        let entries = auths.as_object().into_iter().flatten();
        self.entries.extend(entries.filter_map(|(pattern, entry)| Some((pattern.clone(), Login::parse(entry)?))));
    }

    /// The most specific match comes first.
    pub(super) fn find(&self, image: &Name) -> Vec<Login> {
        let mut found: Vec<_> =
            self.entries.iter().filter_map(|(pattern, login)| Some((specificity(pattern, image)?, login))).collect();
        found.sort_by_key(|(specificity, _)| Reverse(*specificity));
        found.into_iter().map(|(_, login)| login.clone()).collect()
    }
}

/// Whether a pattern of the kubelet's, such as `*.dkr.ecr.*.amazonaws.com`, covers the image.
pub fn matches(pattern: &str, image: &Name) -> bool {
    specificity(pattern, image).is_some()
}

fn collect(path: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    if path.is_file() {
        files.push(path.to_owned());
    } else if let (Some(depth), Ok(entries)) = (depth.checked_sub(1), fs::read_dir(path)) {
        // A mounted Secret shows each file again under names that start with two dots.
        let visible = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".."));
        let mut children: Vec<_> = visible.map(|entry| entry.path()).collect();
        children.sort();
        for child in children {
            collect(&child, depth, files);
        }
    }
}

/// How closely a key such as `https://*.example.com/team` fits the image, if it does.
fn specificity(key: &str, image: &Name) -> Option<(usize, bool)> {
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
            let image = Name::parse(image).unwrap();
            assert_eq!(specificity(key, &image).is_some(), fits, "{key} for {}", image.registry);
        }
    }
}
