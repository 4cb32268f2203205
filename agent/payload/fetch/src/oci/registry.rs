//! Asking a registry, and logging in when it asks.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::http::header;

use super::endpoint::{Endpoint, Pulls};
use super::logins::{Keyring, Login};
use super::reference::{Name, canonical};
use crate::error::{Error, ErrorKind, Result};
use crate::net::{Answer, Body, Call, Client, Trust, Upload, Url, redacted};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Registry<'a> {
    client: &'a Client<'a>,
    pulls: &'a dyn Pulls,
    endpoint: Endpoint,
    base: Url,
    /// The image as this server knows it.
    here: Name,
    /// The image as the source names it.
    source: Name,
    authorization: Option<String>,
    /// Why it could not be reached. It is not asked again, so that a dead mirror costs one timeout.
    unreachable: Option<Error>,
}

#[derive(Debug, PartialEq, Eq)]
enum Challenge {
    Basic,
    Bearer(TokenService),
}

#[derive(Debug, PartialEq, Eq)]
struct TokenService {
    realm: String,
    service: Option<String>,
    scope: Option<String>,
}

/// One request to the repository.
#[derive(Clone, Copy)]
pub struct Get<'a> {
    /// Under the repository, or else an address that the registry gave.
    pub path: &'a str,
    pub accept: &'a str,
    pub offset: u64,
    pub upload: Option<&'a Upload<'a>>,
}

impl<'a> Registry<'a> {
    pub fn new(source: &Name, endpoint: Endpoint, client: &'a Client<'a>, pulls: &'a dyn Pulls) -> Result<Self> {
        let base = Url::parse(&endpoint.url).ok_or_else(|| {
            Error::download(format!("{} is not a registry's address; correct it", redacted(&endpoint.url)))
        })?;
        let here = Name { registry: canonical(&base.authority()), repository: endpoint.repository.clone() };
        Ok(Self { client, pulls, endpoint, base, here, source: source.clone(), authorization: None, unreachable: None })
    }

    pub fn is_mirror(&self) -> bool {
        self.here.registry != self.source.registry.trim_end_matches(":443")
    }

    pub fn is_unreachable(&self) -> bool {
        self.unreachable.is_some()
    }

    pub fn host(&self) -> &str {
        &self.here.registry
    }

    /// An answer that brings the file.
    pub fn get(&mut self, get: Get) -> Result<Answer> {
        let answer = self.ask(get)?;
        answer.extent(get.offset).map(|_| answer)
    }

    /// A token that has expired since the last call is renewed.
    pub fn ask(&mut self, get: Get) -> Result<Answer> {
        let mut answer = self.reach(get)?;
        // A host that we were redirected to must not choose where the password goes.
        let challenge = answer.headers(&header::WWW_AUTHENTICATE).find_map(parse_challenge);
        if let Some(challenge) = challenge.filter(|_| answer.status() == 401 && answer.same_origin) {
            answer = self.log_in(get, &challenge)?;
        }
        Ok(answer)
    }

    fn reach(&mut self, get: Get) -> Result<Answer> {
        if let Some(error) = &self.unreachable {
            return Err(error.clone());
        }
        // Once it has answered over TLS, it is held to that.
        let may_be_plain = std::mem::take(&mut self.endpoint.may_be_plain);
        let mut answer = self.send(get);
        if let (Err(error), true) = (&answer, may_be_plain && self.base.secure)
            && let Some(plain) = Url::parse(&self.endpoint.url.replacen("https:", "http:", 1))
        {
            self.base = plain;
            // A TLS server answers a plain request with 400, if at all. Then the first failure is the one to tell.
            answer = match self.send(get) {
                Ok(plain) if plain.status() != 400 => Ok(plain),
                Err(last) if last.kind == ErrorKind::Cancelled => Err(last),
                _ => Err(error.clone()),
            };
        }
        answer.inspect_err(|error| self.unreachable = Some(error.clone()))
    }

    fn log_in(&mut self, get: Get, challenge: &Challenge) -> Result<Answer> {
        let mut keyring = Keyring::of_pull_secrets(&self.client.network.pull_secrets);
        let mut logins = Vec::new();
        for image in [&self.here].into_iter().chain(self.endpoint.namespace.as_ref().map(|_| &self.source)) {
            self.pulls.add_logins(image, &mut keyring);
            logins.extend(keyring.find(image));
        }
        logins.extend(self.endpoint.login.clone());
        logins.dedup();
        // Last comes no login at all: a stale secret must not bar a public image.
        for login in logins.iter().map(Some).chain([None]) {
            self.authorization = match (challenge, login) {
                (Challenge::Bearer(service), _) => self.token(service, login)?,
                (Challenge::Basic, Some(Login::Basic(header))) => Some(header.clone()),
                (Challenge::Basic, _) => None,
            };
            if self.authorization.is_some() {
                let answer = self.send(get)?;
                if !is_refusal(&answer) {
                    return Ok(answer);
                }
            }
        }
        let registry = self.host();
        Err(Error::download(match (logins.is_empty(), keyring.fault) {
            (true, Some(fault)) => format!("{registry} wants a login, and {fault}"),
            (true, None) => format!("{registry} wants a login; check the image's name, or add a pull secret for it"),
            (false, _) => {
                format!("{registry} refused every login that fits; check the pull secret and the image's name")
            }
        }))
    }

    fn call(&self) -> Call<'_> {
        Call { tls: self.endpoint.tls.clone(), loopback: self.pulls.loopback(), ..Call::default() }
    }

    fn send(&self, get: Get) -> Result<Answer> {
        let root = self.base.target.trim_end_matches('/');
        let query = self.endpoint.namespace.as_ref().map(|it| format!("?{}", form(&[("ns", it)]))).unwrap_or_default();
        let given = (get.path.starts_with('/') || get.path.contains("://")).then(|| self.base.join(get.path)).flatten();
        let target = format!("{root}/{}/{}{query}", self.here.repository, get.path);
        let url = given.unwrap_or_else(|| Url { target, ..self.base.clone() });
        let mut private = self.endpoint.headers.clone();
        if let Some(value) = self.authorization.as_ref().or(self.base.login.as_ref()) {
            private.retain(|(name, _)| header::AUTHORIZATION != **name);
            private.push((header::AUTHORIZATION.to_string(), value.clone()));
        }
        private.retain(|_| url.origin() == self.base.origin());
        self.client.call(
            &url,
            &Call { accept: Some(get.accept), offset: get.offset, upload: get.upload, private, ..self.call() },
        )
    }

    /// `None` if the login was refused.
    fn token(&self, tokens: &TokenService, login: Option<&Login>) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }

        let mut url = Url::parse(&tokens.realm).filter(|url| url.secure || !self.base.secure).ok_or_else(|| {
            Error::download("the registry's token service has no https address; correct the registry's settings")
        })?;
        let usual = format!("repository:{}:pull", self.here.repository);
        let scope = tokens.scope.as_deref().filter(|scope| !scope.is_empty()).unwrap_or(&usual);
        let mut fields = Vec::from_iter(tokens.service.as_deref().map(|service| ("service", service)));
        let (mut private, mut upload) = (Vec::new(), None);
        if let Some(Login::IdentityToken(token)) = login {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "sandbar")];
            let body = Body::Bytes(form(&[&fields[..], &[("scope", scope)], &grant].concat()).into_bytes());
            upload = Some(Upload { method: "POST", media_type: "application/x-www-form-urlencoded", body });
        } else {
            fields.extend(scope.split(' ').map(|scope| ("scope", scope)));
            url.target = format!("{}{}{}", url.target, if url.target.contains('?') { '&' } else { '?' }, form(&fields));
        }
        if let Some(Login::Basic(value)) = login {
            private.push((header::AUTHORIZATION.to_string(), value.clone()));
        }
        let call = Call { private, upload: upload.as_ref(), trust: Trust::Transport, ..self.call() };
        let fetch = || {
            let answer = self.client.call(&url, &call)?;
            // OAuth refuses a token with 400.
            if is_refusal(&answer) || (upload.is_some() && answer.status() == 400) {
                return Ok(None);
            }
            let mut answer = Some(answer);
            let once = |_| answer.take().ok_or_else(|| Error::download("its answer was cut off; check the network"));
            let grant = serde_json::from_slice::<Grant>(&self.client.resuming(0, once)?.into_bytes(1 << 20)?).ok();
            let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
            let token = token.ok_or_else(|| Error::download("its answer holds no token; check the registry"))?;
            Ok(Some(format!("Bearer {token}")))
        };
        fetch().map_err(|error: Error| {
            Error { not_found: false, ..error }.within(format_args!("the token service {}", url.authority()))
        })
    }
}

fn form(fields: &[(&str, &str)]) -> String {
    let encoded = fields.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
    encoded.collect::<Vec<_>>().join("&")
}

fn is_refusal(answer: &Answer) -> bool {
    answer.same_origin && matches!(answer.status().as_u16(), 401 | 403)
}

fn parse_challenge(header: &str) -> Option<Challenge> {
    let (scheme, mut rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(inside) => inside.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.entry(name.trim_matches([',', ' ']).to_ascii_lowercase()).or_insert(value.trim().to_owned());
        rest = after;
    }
    match scheme.to_ascii_lowercase().as_str() {
        "basic" => Some(Challenge::Basic),
        "bearer" => Some(Challenge::Bearer(TokenService {
            realm: parameters.remove("realm")?,
            service: parameters.remove("service"),
            scope: parameters.remove("scope"),
        })),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_may_hold_commas_and_bare_values() {
        let header = r#"bearer scope="repository:a:pull,push", Realm="https://auth.example/t?a=b",service=hub"#;
        let expected = Challenge::Bearer(TokenService {
            realm: "https://auth.example/t?a=b".into(),
            service: Some("hub".into()),
            scope: Some("repository:a:pull,push".into()),
        });
        assert_eq!(parse_challenge(header), Some(expected));
        assert_eq!(parse_challenge(r#"Basic realm="Registry""#), Some(Challenge::Basic));
        assert_eq!(parse_challenge("Negotiate"), None);
    }
}
