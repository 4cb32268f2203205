//! Which proxy serves a URL, by the rules of Go, which the rest of a cluster follows.

use std::fmt;
use std::net::IpAddr;

use super::url::{Url, redacted};

/// The values of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
#[derive(Clone, Default)]
pub struct Proxy {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Domains, addresses and CIDR ranges that are reached directly, separated by commas. Loopback always is.
    pub no_proxy: Option<String>,
}

impl Proxy {
    /// Reads each variable in upper case, or else in lower case.
    pub fn from_env() -> Self {
        let read = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()))
        };
        Self { http: read("HTTP_PROXY"), https: read("HTTPS_PROXY"), no_proxy: read("NO_PROXY") }
    }

    pub(crate) fn for_url(&self, url: &Url) -> Option<&str> {
        let proxy = if url.secure { &self.https } else { &self.http };
        let exempt = self.no_proxy.as_deref().unwrap_or_default().to_ascii_lowercase();
        let direct = is_loopback(&url.host) || exempt.split(',').any(|entry| exempts(entry.trim(), url));
        proxy.as_deref().map(str::trim).filter(|proxy| !direct && !proxy.is_empty())
    }
}

/// A proxy's URL may hold a password.
impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Proxy")
            .field("http", &self.http.as_deref().map(redacted))
            .field("https", &self.https.as_deref().map(redacted))
            .field("no_proxy", &self.no_proxy)
            .finish()
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn exempts(entry: &str, url: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    if let Some((network, bits)) = entry.split_once('/') {
        return in_range(&url.host, network, bits).unwrap_or(false);
    }
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if address(entry).is_none() => (host, Some(port)),
        _ => (entry, None),
    };
    if host.is_empty() || port.is_some_and(|port| port.parse() != Ok(url.port)) {
        return false;
    }
    if address(host).is_some() || address(&url.host).is_some() {
        return address(host) == address(&url.host);
    }
    match host.strip_prefix("*.").or_else(|| host.strip_prefix('.')) {
        Some(domain) => url.host.ends_with(&format!(".{domain}")),
        None => url.host == host || url.host.ends_with(&format!(".{host}")),
    }
}

fn in_range(host: &str, network: &str, bits: &str) -> Option<bool> {
    let (shared, width) = match (address(host)?, address(network)?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => ((host.to_bits() ^ network.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(host), IpAddr::V6(network)) => ((host.to_bits() ^ network.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    bits.parse::<u32>().ok().map(|bits| bits <= width && shared >= bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_follows_go() {
        for (no_proxy, url, proxied) in [
            ("", "https://example.com", true),
            ("", "http://example.com", false),
            ("", "https://localhost:5000", false),
            ("", "https://[::1]", false),
            ("*", "https://example.com", false),
            ("a.test, Example.COM", "https://example.com", false),
            ("example.com", "https://www.example.com", false),
            ("example.com", "https://badexample.com", true),
            (".example.com", "https://example.com", true),
            (".example.com", "https://www.example.com", false),
            ("*.example.com", "https://www.example.com", false),
            ("example.com:443", "https://example.com", false),
            ("example.com:8443", "https://example.com", true),
            ("192.0.2.0/25", "https://192.0.2.127:5000", false),
            ("192.0.2.0/25", "https://192.0.2.128", true),
            ("192.0.2.0/99", "https://192.0.2.0", true),
            ("2.1", "https://192.0.2.1", true),
            ("2001:db8::/32", "https://[2001:db8::5]", false),
            ("2001:db8::5", "https://[2001:db8::5]", false),
            ("[2001:db8::5]:444", "https://[2001:db8::5]", true),
        ] {
            let proxy = Proxy { http: None, https: Some("proxy:3128".into()), no_proxy: Some(no_proxy.into()) };
            assert_eq!(proxy.for_url(&Url::parse(url).unwrap()).is_some(), proxied, "{url} with {no_proxy:?}");
        }
    }
}
