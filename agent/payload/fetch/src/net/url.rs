//! URLs as people write them, and as they may be shown.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use sandbar_api::text::printable;
use ureq::http::Uri;

use crate::error::{Error, Result};

const INVISIBLE: &AsciiSet = &CONTROLS.add(b' ');

/// An `http` or `https` URL.
#[derive(Clone)]
pub struct Url {
    pub secure: bool,
    /// In lower case, and in brackets if it is an IPv6 address.
    pub host: String,
    pub port: u16,
    /// The path and the query.
    pub target: String,
    /// The user and password of the URL, as the value of an `Authorization` header.
    pub login: Option<String>,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = utf8_percent_encode(text.trim(), INVISIBLE).to_string().parse().ok()?;
        let secure = match uri.scheme_str()?.to_ascii_lowercase().as_str() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = uri.authority()?.as_str();
        let (login, address) = authority.rsplit_once('@').map_or((None, authority), |(l, a)| (Some(l), a));
        let host = uri.host().filter(|host| !host.is_empty())?;
        let port = match address.strip_prefix(host)? {
            "" | ":" => default_port(secure),
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        let target = uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
        let login = login.map(|login| {
            let separator = (!login.contains(':')).then_some(b':');
            basic(&percent_decode_str(login).chain(separator).collect::<Vec<_>>())
        });
        Some(Self { secure, host: host.to_ascii_lowercase(), port, target, login })
    }

    pub fn authority(&self) -> String {
        if self.port == default_port(self.secure) { self.host.clone() } else { format!("{}:{}", self.host, self.port) }
    }

    pub fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority())
    }

    /// Where a `Location` header leads.
    pub fn join(&self, location: &str) -> Option<Self> {
        let path = self.target.split('?').next().unwrap_or_default();
        let has_scheme = location.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':'));
        if has_scheme {
            return Self::parse(location);
        } else if location.starts_with("//") {
            return Self::parse(&format!("{}:{location}", self.scheme()));
        } else if location.starts_with('/') {
            return Self::parse(&format!("{}{location}", self.origin()));
        } else if location.starts_with('?') {
            return Self::parse(&format!("{}{path}{location}", self.origin()));
        }
        let mut directory = parent(path);
        let mut rest = location.trim_start_matches("./");
        while let Some(after) = rest.strip_prefix("../") {
            (directory, rest) = (parent(directory), after);
        }
        Self::parse(&format!("{}{directory}/{rest}", self.origin()))
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

pub fn basic(user_and_password: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(user_and_password))
}

/// The URL without the parts that may hold a secret. It also serves for one that does not parse.
pub fn redacted(url: &str) -> String {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("", url));
    // A password with a raw '/', '?' or '#' in it looks like a bad port, and must go too.
    let parses = Url::parse(url).is_some() || scheme == "file";
    let authority = if parses { rest.split(['/', '?', '#']).next().unwrap_or_default() } else { rest };
    let rest = authority.rfind('@').map_or(rest, |at| &rest[at + 1..]);
    let separator = if scheme.is_empty() { "" } else { "://" };
    printable(without_query(&format!("{scheme}{separator}{rest}")))
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or_default()
}

pub fn last_segment(url: &str) -> PathBuf {
    let segment = without_query(url.trim()).rsplit('/').next().unwrap_or_default();
    decode(segment)
}

/// The path of a `file` URL, or `None` for another scheme.
pub fn file_path(url: &str) -> Result<Option<PathBuf>> {
    let Some(rest) = url.trim().strip_prefix("file://") else { return Ok(None) };
    let path = without_query(rest.strip_prefix("localhost").unwrap_or(rest));
    if !path.starts_with('/') {
        return Err(Error::download("the path is not absolute; write file:///path, with three slashes"));
    }
    Ok(Some(decode(path)))
}

fn decode(path: &str) -> PathBuf {
    PathBuf::from(percent_decode_str(path).decode_utf8_lossy().as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_never_shown() {
        for (url, shown) in [
            ("https://user:secret@example.com/a.tar?token=secret#x", "https://example.com/a.tar"),
            ("https://user:se/cr?et@example.com/a.tar", "https://example.com/a.tar"),
            ("user:secret@example.com/a.tar", "example.com/a.tar"),
            ("https://example.com:8443/a@1.tar?mail=a@secret", "https://example.com:8443/a@1.tar"),
            ("file:///srv/a@1\x1b.tar", "file:///srv/a@1 .tar"),
        ] {
            assert_eq!(redacted(url), shown);
        }
    }

    #[test]
    fn redirects_are_resolved_against_the_request() {
        let base = Url::parse("https://example.com/a/b/c?q").unwrap();
        for (location, expected) in [
            ("d", "https://example.com/a/b/d"),
            ("../d?u=http://x/y", "https://example.com/a/d?u=http://x/y"),
            ("/d e", "https://example.com/d%20e"),
            ("?r", "https://example.com/a/b/c?r"),
            ("//cdn.example:8443/d", "https://cdn.example:8443/d"),
            ("http://[::1]:81", "http://[::1]:81/"),
        ] {
            let url = base.join(location).unwrap();
            assert_eq!(url.origin() + &url.target, expected);
        }
        assert!(base.join("file:///etc/passwd").is_none());
    }
}
