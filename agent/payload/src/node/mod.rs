//! Pulling as the node's pods do: through its mirrors, with its certificates and logins.

mod containerd;
mod crio;
mod files;
mod providers;

use std::path::{Path, PathBuf};

pub use files::{Host, Program};
pub use providers::Providers;
use sandbar_fetch::oci::{Endpoint, Keyring, Name, Pulls};
use sandbar_fetch::{EnterNetwork, Result};

/// Where Go looks for the system's certificate authorities. It takes the first that exists.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Whose settings name the mirrors.
pub enum Registries {
    /// The `registry` table of its configuration.
    Containerd(serde_json::Value),
    CriO,
}

pub struct Node<'a> {
    pub host: &'a dyn Host,
    pub registries: Registries,
    /// The kubelet's `--root-dir`.
    pub kubelet_dir: PathBuf,
    pub providers: Option<Providers>,
}

impl Pulls for Node<'_> {
    fn endpoints(&self, image: &Name) -> Result<Vec<Endpoint>> {
        let mut endpoints = match &self.registries {
            Registries::Containerd(table) => containerd::endpoints(self.host, table, image)?,
            Registries::CriO => crio::endpoints(self.host, image)?,
        };
        let system = files::first(self.host, SYSTEM_BUNDLES.map(PathBuf::from));
        for endpoint in &mut endpoints {
            endpoint.tls.authorities.extend(system.clone());
        }
        Ok(endpoints)
    }

    fn add_logins(&self, image: &Name, keyring: &mut Keyring) {
        let (own, home) = (&self.kubelet_dir, Path::new("/root"));
        let places = [
            own.join("config.json"),
            home.join(".docker/config.json"),
            "/.docker/config.json".into(),
            own.join(".dockercfg"),
        ];
        if let Some((path, content)) = files::first(self.host, places) {
            keyring.add_config(&path, &content);
        }
        if let Some(providers) = &self.providers {
            providers.add_logins(self.host, image, keyring);
        }
    }

    fn loopback(&self) -> Option<EnterNetwork> {
        self.host.network()
    }
}
