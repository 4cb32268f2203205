//! HTTP. Redirects are followed here, so that each hop gets its own proxy and only its own credentials.

mod explain;
mod forward;
mod proxy;
mod url;

use std::fs;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{Response, StatusCode, header};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Body};

use crate::Network;
use crate::blob::Stream;
use crate::error::{Error, Result, quoted};
pub use proxy::{Proxy, is_loopback};
pub use url::{Url, basic, file_path, last_segment, redacted};

const MOST_REDIRECTS: usize = 10;

/// What vouches for the content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Digest,
    /// TLS alone, so a redirect from `https` to `http` is refused.
    Transport,
}

pub struct Client<'a> {
    proxy: &'a Proxy,
    tls: TlsConfig,
    stall: Duration,
}

/// The last answer in a chain of redirects.
pub struct Answer {
    response: Response<Body>,
    /// Whether it came from the origin that was asked.
    pub same_origin: bool,
}

impl<'a> Client<'a> {
    pub fn new(network: &'a Network, stall: Duration) -> Result<Self> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the API client uses it already")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(roots(network)?)
            .build();
        Ok(Self { proxy: &network.proxy, tls, stall })
    }

    pub fn download(&self, url: &str, trust: Trust) -> Result<Stream> {
        let url = Url::parse(url).ok_or_else(|| {
            Error::download("it is not a valid URL; start it with https://, http:// or file:/// and escape its symbols")
        })?;
        self.get(&url, "*/*", url.login.as_deref(), trust)?.into_stream()
    }

    /// `authorization` goes to the scheme, host and port of `first`, and nowhere else.
    pub fn get(&self, first: &Url, accept: &str, authorization: Option<&str>, trust: Trust) -> Result<Answer> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let same_origin = url.origin() == first.origin();
            let response = self.send(&url, accept, authorization.filter(|_| same_origin).or(url.login.as_deref()))?;
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(Answer { response, same_origin });
            }
            url = (response.headers().get(header::LOCATION))
                .and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())))
                .ok_or_else(|| Error::download("the server redirects to no valid HTTP address; check the server"))?;
            if first.secure && !url.secure && trust == Trust::Transport {
                return Err(Error::download("the server redirects from https to http; use a URL that stays on https"));
            }
        }
        Err(Error::download(format!("the server redirects more than {MOST_REDIRECTS} times; check the URL")))
    }

    fn send(&self, url: &Url, accept: &str, authorization: Option<&str>) -> Result<Response<Body>> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .tls_config(self.tls.clone())
            .user_agent(concat!("sandbar/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(self.stall))
            .timeout_connect(Some(self.stall))
            .timeout_per_read(Some(self.stall))
            .timeout_per_write(Some(self.stall));
        let address = url.origin() + &url.target;
        let mut request = match self.proxy.for_url(url).map(parse_proxy).transpose()? {
            None => config.build().new_agent().get(address),
            Some((_, tunnel)) if url.secure => config.proxy(Some(tunnel)).build().new_agent().get(address),
            Some((proxy, _)) => {
                let connector = DefaultConnector::new().chain(forward::Forward { origin: url.origin() });
                let request = Agent::with_parts(config.build(), connector, DefaultResolver::default())
                    .get(proxy.origin() + &url.target)
                    .header(header::HOST, url.authority());
                match proxy.login {
                    Some(login) => request.header(header::PROXY_AUTHORIZATION, login),
                    None => request,
                }
            }
        };
        if let Some(authorization) = authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        request.header(header::ACCEPT, accept).call().map_err(explain::request)
    }
}

impl Answer {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn challenges(&self) -> impl Iterator<Item = &str> {
        self.response.headers().get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok())
    }

    /// The body, or an error for any status but 200.
    pub fn into_stream(self) -> Result<Stream> {
        if self.status() != StatusCode::OK {
            return Err(explain::status(self.status()));
        }
        let body = self.response.into_body();
        Ok(Stream { length: body.content_length(), reader: Box::new(body.into_reader()), explain: explain::body })
    }
}

fn parse_proxy(text: &str) -> Result<(Url, ureq::Proxy)> {
    let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    Url::parse(&text).zip(ureq::Proxy::new(&text).ok()).ok_or_else(|| {
        Error::download(format!("the proxy {} is not usable; write it as http://host:port", redacted(&text)))
    })
}

fn roots(network: &Network) -> Result<RootCerts> {
    let built_in = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let mut roots: Vec<_> = built_in.map(|root| Certificate::from_der(root)).collect();
    for path in &network.ca_bundles {
        let unusable = |cause: &str| Error::download(format!("the CA bundle {} {cause}; correct it", quoted(path)));
        let pem = match fs::read(path) {
            Ok(pem) => pem,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => return Err(unusable(&format!("cannot be read: {error}"))),
        };
        // Pasting into YAML leaves indentation, and editors leave a byte order mark.
        let pem = String::from_utf8_lossy(&pem).replace('\u{feff}', "");
        let pem = pem.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let before = roots.len();
        for item in parse_pem(pem.as_bytes()) {
            if let PemItem::Certificate(certificate) = item.map_err(|_| unusable("is not valid PEM"))? {
                roots.push(certificate);
            }
        }
        if roots.len() == before && !pem.trim().is_empty() {
            return Err(unusable("holds no PEM certificate"));
        }
    }
    Ok(RootCerts::Specific(Arc::new(roots)))
}
