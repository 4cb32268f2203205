//! Which servers are believed, and what is shown to them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

use crate::error::{Error, Result, quoted};

/// What a node's settings add for one registry. Each file is its path and its content.
#[derive(Clone, Default)]
pub struct Tls {
    pub authorities: Vec<(PathBuf, Vec<u8>)>,
    /// A client certificate and its key, in one file or two.
    pub identity: Vec<(PathBuf, Vec<u8>)>,
    pub skip_verify: bool,
}

pub fn config(bundles: &[PathBuf], own: &Tls) -> Result<TlsConfig> {
    let built_in = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let mut roots: Vec<_> = built_in.map(|root| Certificate::from_der(root)).collect();
    for path in bundles {
        match fs::read(path) {
            Ok(pem) => roots.extend(authorities(path, &pem)?),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(unusable(path, &format!("cannot be read: {error}"))),
        }
    }
    for (path, pem) in &own.authorities {
        roots.extend(authorities(path, pem)?);
    }
    let (mut chain, mut key) = (Vec::new(), None);
    for (path, pem) in &own.identity {
        let (certificates, found) = parse(path, pem)?;
        chain.extend(certificates);
        key = key.or(found);
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the API client uses it already")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .client_cert(key.map(|key| ClientCert::new_with_certs(&chain, key)))
        .disable_verification(own.skip_verify)
        .build())
}

fn authorities(path: &Path, pem: &[u8]) -> Result<Vec<Certificate<'static>>> {
    let (certificates, _) = parse(path, pem)?;
    if certificates.is_empty() && !pem.trim_ascii().is_empty() {
        return Err(unusable(path, "holds no PEM certificate"));
    }
    Ok(certificates)
}

fn parse(path: &Path, pem: &[u8]) -> Result<(Vec<Certificate<'static>>, Option<PrivateKey<'static>>)> {
    // Pasting into YAML leaves indentation, and editors leave a byte order mark.
    let pem = String::from_utf8_lossy(pem).replace('\u{feff}', "");
    let pem = pem.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let (mut certificates, mut key) = (Vec::new(), None);
    for item in parse_pem(pem.as_bytes()) {
        match item.map_err(|_| unusable(path, "is not valid PEM"))? {
            PemItem::Certificate(certificate) => certificates.push(certificate),
            PemItem::PrivateKey(found) => key = Some(found),
            _ => {}
        }
    }
    Ok((certificates, key))
}

fn unusable(path: &Path, cause: &str) -> Error {
    Error::download(format!("the certificate file {} {cause}; correct it", quoted(path)))
}
