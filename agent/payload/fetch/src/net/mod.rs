//! HTTP. Redirects are followed here, so that each hop gets its own proxy and only its own credentials.

mod answer;
mod download;
mod exchange;
mod explain;
mod forward;
mod proxy;
mod tls;
mod url;

use std::path::PathBuf;

use ureq::Agent;
use ureq::http::{Request, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};

use crate::error::{Error, Result};
pub use answer::Answer;
pub use download::{Download, Pace, within_limit};
pub use exchange::{Body, EnterNetwork};
use exchange::{Event, Exchange};
pub use proxy::{Proxy, is_loopback};
pub use tls::Tls;
pub use url::{Url, basic, file_path, last_segment, redacted};

const MOST_REDIRECTS: usize = 10;

/// How to reach servers. The files are read at each use, so a rotated Secret needs no restart.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// PEM files, added to the built-in roots. Missing ones are skipped.
    pub ca_bundles: Vec<PathBuf>,
    /// `.dockerconfigjson` files, or directories that are searched for them.
    pub pull_secrets: Vec<PathBuf>,
    pub proxy: Proxy,
}

/// What vouches for the content.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Trust {
    #[default]
    Digest,
    /// TLS alone, so a redirect from `https` to `http` is refused.
    Transport,
}

/// A request, but for its address.
#[derive(Default)]
pub struct Call<'a> {
    pub accept: Option<&'a str>,
    pub offset: u64,
    pub trust: Trust,
    /// Headers for the scheme, host and port that are asked first, and for nobody else.
    pub private: Vec<(String, String)>,
    /// As private. Without it, and after a redirect to another origin, the request is a GET.
    pub upload: Option<&'a Upload<'a>>,
    pub tls: Tls,
    /// Where loopback is, if not in the caller's network.
    pub loopback: Option<EnterNetwork>,
}

pub struct Upload<'a> {
    pub method: &'static str,
    pub media_type: &'a str,
    pub body: Body,
}

pub struct Client<'a> {
    pub network: &'a Network,
    pub pace: Pace,
    /// Asked often, so it must be cheap.
    pub cancelled: &'a dyn Fn() -> bool,
}

impl<'a> Client<'a> {
    pub fn new(network: &'a Network) -> Self {
        Self { network, pace: Pace::default(), cancelled: &|| false }
    }

    /// The bytes of `url` from `offset` on. The caller must check them against a digest or a key.
    pub fn download(&self, url: &str, offset: u64) -> Result<Download<'_>> {
        self.download_trusting(url, offset, Trust::Digest)
    }

    pub(crate) fn download_trusting(&self, url: &str, offset: u64, trust: Trust) -> Result<Download<'_>> {
        let url = Url::parse(url).ok_or_else(|| {
            Error::download("it is not a valid URL; start it with https://, http:// or file:/// and escape its symbols")
        })?;
        let private = Vec::from_iter(url.login.clone().map(|login| (header::AUTHORIZATION.to_string(), login)));
        // Each connection starts at the first address, since a redirect's signed one may have expired.
        self.resuming(offset, move |offset| {
            self.call(&url, &Call { offset, trust, private: private.clone(), ..Call::default() })
        })
    }

    pub(crate) fn resuming<'b>(&self, offset: u64, open: impl FnMut(u64) -> Result<Answer> + 'b) -> Result<Download<'b>>
    where
        'a: 'b,
    {
        Download::start(Box::new(open), offset, self.pace, self.cancelled)
    }

    pub(crate) fn call(&self, first: &Url, call: &Call) -> Result<Answer> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let same_origin = url.origin() == first.origin();
            let via = (!same_origin).then(|| format!("redirected to {}", url.authority()));
            let enter = call.loopback.clone().filter(|_| is_loopback(&first.host) && is_loopback(&url.host));
            let answer = match (self.send(&url, call, same_origin, enter), via) {
                (Err(error), Some(via)) => return Err(error.within(via)),
                (sent, via) => Answer { via, ..sent? },
            };
            if !matches!(answer.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(answer);
            }
            let refuse = |cause: &str| answer.blame(Error::download(format!("the server redirects {cause}")));
            url = (answer.head.headers.get(header::LOCATION))
                .and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())))
                .ok_or_else(|| refuse("to no valid HTTP address; check the server"))?;
            if first.secure && !url.secure && call.trust == Trust::Transport {
                return Err(refuse("from https to http; use a URL that stays on https"));
            }
        }
        Err(Error::download(format!("the server redirects more than {MOST_REDIRECTS} times; check the URL")))
    }

    fn send(&self, url: &Url, call: &Call, same_origin: bool, enter: Option<EnterNetwork>) -> Result<Answer> {
        let proxy = self.network.proxy.for_url(url).map(parse_proxy).transpose()?;
        let proxy_name = proxy.as_ref().map(|(proxy, _)| proxy.authority());
        let (agent, mut request) = self.route(url, &call.tls, proxy)?;
        request = request.header(header::ACCEPT, call.accept.unwrap_or("*/*"));
        if call.offset > 0 {
            request = request.header(header::RANGE, format!("bytes={}-", call.offset));
        }
        if same_origin {
            request = call.private.iter().fold(request, |request, (name, value)| request.header(name, value));
        } else if let Some(login) = &url.login {
            request = request.header(header::AUTHORIZATION, login);
        }
        let upload = call.upload.filter(|_| same_origin);
        if let Some(upload) = upload {
            request = request.method(upload.method).header(header::CONTENT_TYPE, upload.media_type);
        }
        let request = request.body(upload.map_or(Body::None, |it| it.body.clone())).map_err(|_| {
            Error::download("a login or a header holds characters that HTTP does not allow; correct it")
        })?;
        let exchange = Exchange::start(agent, request, enter)?;
        match exchange.next(self.cancelled)? {
            Event::Head(head) => Ok(Answer { head, exchange, via: None, same_origin }),
            Event::Failed(error) => Err(explain::request(error, proxy_name.as_deref())),
            Event::Data(_) | Event::End => Err(explain::request(ureq::Error::ConnectionFailed, None)),
        }
    }

    fn route(
        &self,
        url: &Url,
        tls: &Tls,
        proxy: Option<(Url, ureq::Proxy)>,
    ) -> Result<(Agent, ureq::http::request::Builder)> {
        let stall = Some(self.pace.stall);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .tls_config(tls::config(&self.network.ca_bundles, tls)?)
            .user_agent(concat!("sandbar/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(stall)
            .timeout_connect(stall)
            .timeout_recv_response(stall)
            .timeout_per_read(stall)
            .timeout_per_write(stall);
        let direct = || Request::get(url.origin() + &url.target);
        Ok(match proxy {
            None => (config.build().new_agent(), direct()),
            Some((_, tunnel)) if url.secure => (config.proxy(Some(tunnel)).build().new_agent(), direct()),
            Some((proxy, _)) => {
                let connector = DefaultConnector::new().chain(forward::Forward { origin: url.origin() });
                let mut request = Request::get(proxy.origin() + &url.target).header(header::HOST, url.authority());
                if let Some(login) = proxy.login {
                    request = request.header(header::PROXY_AUTHORIZATION, login);
                }
                (Agent::with_parts(config.build(), connector, DefaultResolver::default()), request)
            }
        })
    }
}

fn parse_proxy(text: &str) -> Result<(Url, ureq::Proxy)> {
    let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    Url::parse(&text).zip(ureq::Proxy::new(&text).ok()).ok_or_else(|| {
        Error::download(format!("the proxy {} is not usable; write it as http://host:port", redacted(&text)))
    })
}
