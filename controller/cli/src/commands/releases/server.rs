//! The server that has the releases: the makers' own, or a mirror of it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use regex::Regex;
use sandbar_api::Source;
use sandbar_fetch::{Error, Network, Proxy};
use serde_json::Value;

use super::arch::Arch;
use crate::output::remark;

#[derive(Debug, Default, clap::Args)]
pub struct Origin {
    /// A server laid out like the makers' own, for this command and for the nodes to download from
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// More certificate authorities for the mirror, in PEM
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
}

impl Origin {
    pub fn network(&self) -> Result<Network> {
        if let Some(file) = &self.ca_bundle {
            file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(Network {
            ca_bundles: self.ca_bundle.iter().cloned().collect(),
            proxy: Proxy::from_env(),
            ..Network::default()
        })
    }
}

/// The network. Both calls give nothing for a file that is not there.
pub trait Downloads {
    fn text(&self, url: &str) -> Result<Option<String>>;
    fn digest(&self, url: &str) -> Result<Option<String>>;
}

impl Downloads for Network {
    fn text(&self, url: &str) -> Result<Option<String>> {
        if_there(sandbar_fetch::fetch_text(url, self))
    }

    fn digest(&self, url: &str) -> Result<Option<String>> {
        remark(&format!("Downloading {url} to work out its digest"));
        if_there(sandbar_fetch::digest_of(url, self))
    }
}

fn if_there(outcome: Result<String, Error>) -> Result<Option<String>> {
    match outcome {
        Err(error) if error.not_found => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub struct Server<'a> {
    pub(super) downloads: &'a dyn Downloads,
    pub(super) mirror: Option<&'a str>,
}

impl<'a> Server<'a> {
    pub fn new(downloads: &'a dyn Downloads, mirror: Option<&'a str>) -> Result<Self> {
        if let Some(mirror) = mirror {
            let Some(rest) = ["https://", "http://", "file://"].iter().find_map(|scheme| mirror.strip_prefix(scheme))
            else {
                bail!("start --mirror with https://, http:// or file:///");
            };
            if rest.split('/').next().is_some_and(|host| host.contains('@')) || rest.contains(['?', '#', ' ']) {
                bail!("give --mirror with no password, query or space: it goes into an object that every node reads");
            }
        }
        Ok(Self { downloads, mirror: mirror.map(|mirror| mirror.trim_end_matches('/')) })
    }

    /// Files of a release on GitHub, whose `index` lists the digests of recent uploads.
    pub(super) fn assets(
        &self,
        index: &str,
        directory: &str,
        files: impl Iterator<Item = (String, Arch)>,
        help: &str,
    ) -> Result<Vec<Source>> {
        let index = self.mirror.is_none().then(|| self.downloads.text(index).ok()?);
        let index: Value = index.flatten().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let listed = |file: &str| {
            let digest = index["assets"].as_array()?.iter().find(|asset| asset["name"] == file)?["digest"].as_str()?;
            is_hex(digest.strip_prefix("sha256:")?, 64).then(|| digest.to_owned())
        };
        let pinned = |(file, arch): (String, Arch)| {
            let url = format!("{directory}/{file}");
            let digest = listed(&file).map_or_else(|| self.downloads.digest(&url), |digest| Ok(Some(digest)))?;
            let digest = digest.with_context(|| format!("there is no {url}; {help}"))?;
            Ok(source(url, digest, arch))
        };
        files.map(pinned).collect()
    }

    /// What `pattern` captures in the makers' `index`, or in the mirror's listing of its top directory.
    pub(super) fn listed(&self, index: &str, pattern: &str) -> Result<Vec<String>> {
        let url = self.mirror.map_or_else(|| index.to_owned(), |mirror| format!("{mirror}/"));
        let help = || format!("cannot tell the latest release from {url}; give --version a release's name");
        let text = self.downloads.text(&url).with_context(help)?.with_context(help)?;
        let names: Vec<_> = Regex::new(pattern)?.captures_iter(&text).map(|found| found[1].to_owned()).collect();
        Some(names).filter(|names| !names.is_empty()).with_context(help)
    }
}

pub fn source(url: String, digest: String, arch: Arch) -> Source {
    Source { url: Some(url), digest: Some(digest), arch: Some(arch.name().to_owned()), ..Source::default() }
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
pub mod tests {
    use std::cell::RefCell;

    use serde_json::json;

    use super::*;

    /// Serves the files whose addresses end in one of `endings`.
    #[derive(Default)]
    pub struct Shelf {
        endings: Vec<&'static str>,
        pub downloaded: RefCell<Vec<String>>,
    }

    impl Shelf {
        pub fn with_everything() -> Self {
            Self::with(&[""])
        }

        pub fn with(endings: &[&'static str]) -> Self {
            Self { endings: endings.to_vec(), ..Self::default() }
        }

        fn has(&self, url: &str) -> bool {
            self.endings.iter().any(|ending| url.ends_with(ending))
        }
    }

    impl Downloads for Shelf {
        fn text(&self, url: &str) -> Result<Option<String>> {
            let text = if url.contains("/google/gvisor/tags") {
                json!(
                    ["20260928.0", "20260928.10", "20260928.9", "20261005.0"]
                        .map(|it| json!({"name": format!("release-{it}")}))
                )
                .to_string()
            } else if url.contains("api.github.com") {
                let listed = json!({"name": "kata-static-4.1.0-amd64.tar.zst", "digest": format!("sha256:{:064}", 1)});
                let unlisted = json!({"name": "kata-go-static-4.1.0-amd64.tar.zst", "digest": null});
                json!({"tag_name": "4.1.0", "body": "Since 5.0.0/", "assets": [listed, unlisted]}).to_string()
            } else {
                format!("{:0128}  file\r\n", 2)
            };
            Ok(self.has(url).then_some(text))
        }

        fn digest(&self, url: &str) -> Result<Option<String>> {
            self.downloaded.borrow_mut().push(url.to_owned());
            Ok(self.has(url).then(|| format!("sha256:{:064}", 3)))
        }
    }

    #[test]
    fn a_mirrors_password_is_refused_and_not_repeated() {
        let refusal = Server::new(&Shelf::default(), Some("https://me:hunter2@m")).err().unwrap().to_string();
        assert!(refusal.contains("no password") && !refusal.contains("hunter2"));
    }
}
