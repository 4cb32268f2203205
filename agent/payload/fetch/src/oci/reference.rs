//! Image references, read as Docker and the kubelet read them.

use std::fmt;

use sandbar_api::text::printable;

use crate::digest::Digest;
use crate::error::{Error, Result};

pub const DOCKER_HUB: &str = "docker.io";

/// An image without its tag or digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// With its port, if it has one.
    pub registry: String,
    pub repository: String,
}

pub fn parse(reference: &str) -> Result<(Name, Digest)> {
    let (name, digest) = reference.trim().split_once('@').ok_or_else(malformed)?;
    Ok((Name::parse(name)?, Digest::parse(digest).map_err(|_| malformed())?))
}

/// The reference without a password that someone put in front of it.
pub fn redacted(reference: &str) -> String {
    let name = reference.rfind("@sha").map_or(reference, |digest| &reference[..digest]);
    printable(name.rfind('@').map_or(reference, |at| &reference[at + 1..]))
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.registry, self.repository)
    }
}

impl Name {
    pub fn parse(name: &str) -> Result<Self> {
        let (registry, path) = match name.split_once('/') {
            Some((first, path)) if first.contains(['.', ':']) || first == "localhost" => (canonical(first), path),
            _ => (DOCKER_HUB.to_owned(), name),
        };
        let path = path.split_once(':').map_or(path, |(path, _tag)| path);
        let valid = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'))
        };
        if !path.split('/').all(valid) || !registry.bytes().all(|b| b.is_ascii_alphanumeric() || b".-:[]".contains(&b))
        {
            return Err(malformed());
        }
        let namespace = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Ok(Self { registry, repository: format!("{namespace}{path}") })
    }

    pub fn api_host(&self) -> &str {
        if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry }
    }
}

fn malformed() -> Error {
    Error::download("it is not an image pinned by digest; write registry/repository@sha256:… in lower case")
}

/// One name for a registry that has several.
pub fn canonical(registry: &str) -> String {
    match registry.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str) -> Result<Name> {
        super::parse(&format!("{name}@sha256:{}", "0".repeat(64))).map(|(name, _)| name)
    }

    #[test]
    fn short_names_mean_docker_hub() {
        for (name, host, repository) in [
            ("alpine", "registry-1.docker.io", "library/alpine"),
            ("alpine:3.20", "registry-1.docker.io", "library/alpine"),
            ("team/kata:v1", "registry-1.docker.io", "team/kata"),
            ("index.docker.io/alpine", "registry-1.docker.io", "library/alpine"),
            ("localhost/kata", "localhost", "kata"),
            ("registry.example:5000/a/b/c:v1", "registry.example:5000", "a/b/c"),
            ("[::1]:5000/kata", "[::1]:5000", "kata"),
        ] {
            let reference = parse(name).unwrap();
            assert_eq!((reference.api_host(), reference.repository.as_str()), (host, repository));
        }
    }

    #[test]
    fn malformed_references_are_refused() {
        for name in ["", "a.example/", "a.example/../b", "a.example/B", "https://a.example/b", "a.example?x/b"] {
            assert!(parse(name).is_err(), "{name}");
        }
        assert!(super::parse("alpine:3.20").is_err());
    }
}
