//! Asking a registry, and logging in when it asks.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::reference::{self, Reference};
use super::secrets;
use crate::Request;
use crate::blob::Stream;
use crate::error::{Error, Result, quoted};
use crate::net::{Answer, Client, Trust, Url, is_loopback};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Registry<'a> {
    request: &'a Request<'a>,
    client: Client<'a>,
    pub image: Reference,
    base: Url,
    /// A registry on loopback may speak plain HTTP, as containerd allows, until it has answered once over TLS.
    may_be_plain: bool,
    authorization: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl<'a> Registry<'a> {
    pub fn new(image: Reference, request: &'a Request<'a>) -> Result<Self> {
        let base = Url::parse(&format!("https://{}", image.api_host())).ok_or_else(reference::malformed)?;
        let client = Client::new(request.network, request.limits.stall)?;
        Ok(Self { request, client, image, may_be_plain: is_loopback(&base.host), base, authorization: None })
    }

    /// Fetches `path` under the repository. A token that has expired since the last call is renewed.
    pub fn get(&mut self, path: &str, accept: &str) -> Result<Stream> {
        let answer = match (self.send(path, accept), std::mem::take(&mut self.may_be_plain)) {
            (Err(error), true) if !error.message.contains("certificate") => {
                self.base =
                    Url::parse(&format!("http://{}", self.image.api_host())).ok_or_else(reference::malformed)?;
                self.send(path, accept).map_err(|_| error)?
            }
            (answer, _) => answer?,
        };
        // A host that we were redirected to must not choose where the password goes.
        let challenge = answer.challenges().find_map(parse_challenge);
        let Some(challenge) = challenge.filter(|_| answer.status() == 401 && answer.same_origin) else {
            return answer.into_stream();
        };
        let logins = secrets::find(&self.request.network.pull_secrets, &self.image);
        // Last comes no login at all: a stale secret must not bar a public image.
        for login in logins.matching.iter().map(|login| Some(login.as_str())).chain([None]) {
            self.authorization = match &challenge {
                Challenge::Basic => login.map(str::to_owned),
                Challenge::Bearer { realm, service } => self.token(realm, service.as_deref(), login)?,
            };
            if self.authorization.is_some() {
                let answer = self.send(path, accept)?;
                if !is_refusal(&answer) {
                    return answer.into_stream();
                }
            }
        }
        let registry = &self.image.registry;
        Err(Error::download(match (logins.matching.is_empty(), logins.unusable) {
            (true, Some(file)) => {
                format!("{registry} wants a login, and the pull secret {} is not valid JSON; correct it", quoted(&file))
            }
            (true, None) => format!("{registry} wants a login; check the image's name, or add a pull secret for it"),
            (false, _) => format!("{registry} refused the pull secret; check its password and the image's name"),
        }))
    }

    fn send(&self, path: &str, accept: &str) -> Result<Answer> {
        Error::unless_cancelled(self.request.cancelled)?;
        let url = Url { target: format!("/v2/{}/{path}", self.image.repository), ..self.base.clone() };
        self.client.get(&url, accept, self.authorization.as_deref(), Trust::Digest)
    }

    /// `None` if the login was refused.
    fn token(&self, realm: &str, service: Option<&str>, login: Option<&str>) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }

        let mut url = Url::parse(realm).filter(|url| url.secure || !self.base.secure).ok_or_else(|| {
            Error::download("the registry's token service has no https address; correct the registry's settings")
        })?;
        let scope = format!("repository:{}:pull", self.image.repository);
        for (name, value) in service.map(|service| ("service", service)).into_iter().chain([("scope", &*scope)]) {
            let separator = if url.target.contains('?') { '&' } else { '?' };
            url.target = format!("{}{separator}{name}={}", url.target, utf8_percent_encode(value, RESERVED));
        }
        let fetch = || {
            let answer = self.client.get(&url, "application/json", login, Trust::Transport)?;
            if is_refusal(&answer) {
                return Ok(None);
            }
            let grant = serde_json::from_slice::<Grant>(&answer.into_stream()?.into_bytes(1 << 20)?).ok();
            let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
            let token = token.ok_or_else(|| Error::download("its answer holds no token; check the registry"))?;
            Ok(Some(format!("Bearer {token}")))
        };
        fetch().map_err(|error: Error| error.within("the registry's token service"))
    }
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
        "bearer" => {
            Some(Challenge::Bearer { realm: parameters.remove("realm")?, service: parameters.remove("service") })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_may_hold_commas_and_bare_values() {
        let header = r#"bearer scope="repository:a:pull,push", Realm="https://auth.example/t?a=b",service=hub"#;
        let expected = Challenge::Bearer { realm: "https://auth.example/t?a=b".into(), service: Some("hub".into()) };
        assert_eq!(parse_challenge(header), Some(expected));
        assert_eq!(parse_challenge(r#"Basic realm="Registry""#), Some(Challenge::Basic));
        assert_eq!(parse_challenge("Negotiate"), None);
    }
}
