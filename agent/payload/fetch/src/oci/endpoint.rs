//! The servers that an image may come from.

use super::logins::{Keyring, Login};
use super::reference::Name;
use crate::error::Result;
use crate::net::{EnterNetwork, Tls, Url, is_loopback};

/// What a node's own settings say about pulls. The defaults are those of a machine with no settings.
pub trait Pulls {
    /// Mirrors in the order to try them, and then the registry itself, if it may be asked.
    fn endpoints(&self, image: &Name) -> Result<Vec<Endpoint>> {
        Ok(vec![Endpoint::of(image)])
    }

    /// Asked only once a server wants a login.
    fn add_logins(&self, _image: &Name, _keyring: &mut Keyring) {}

    /// Leads to the network that the settings mean by `localhost`.
    fn loopback(&self) -> Option<EnterNetwork> {
        None
    }
}

/// Asks each image's own registry.
pub struct Direct;

impl Pulls for Direct {}

/// A registry or a mirror of it.
#[derive(Clone, Default)]
pub struct Endpoint {
    /// The root of its API, such as `https://mirror.example/v2`.
    pub url: String,
    pub repository: String,
    /// The registry that it stands for. containerd tells that to a mirror, and lets it have that registry's logins.
    pub namespace: Option<String>,
    /// Plain HTTP is tried if TLS is not spoken.
    pub may_be_plain: bool,
    pub tls: Tls,
    pub headers: Vec<(String, String)>,
    pub login: Option<Login>,
}

impl Endpoint {
    /// The registry that `image` names. On loopback it may speak plain HTTP, as containerd allows.
    pub fn of(image: &Name) -> Self {
        let url = format!("https://{}/v2", image.api_host());
        let may_be_plain = Url::parse(&url).is_some_and(|url| is_loopback(&url.host));
        Self { url, repository: image.repository.clone(), may_be_plain, ..Self::default() }
    }

    /// Its host, with the port unless that is the usual one.
    pub fn host(&self) -> Option<String> {
        Url::parse(&self.url).map(|url| url.authority())
    }
}
