//! Network failures in words that do not vary from one try to the next, and never quote a URL.

use std::io::{self, ErrorKind};
use std::time::Duration;

use rustls::CertificateError;
use sandbar_api::text::printable;
use ureq::http::StatusCode;

use crate::error::Error;

const SILENT: &str = "the server stopped answering; check the server, the firewall and the proxy settings";
pub const CUT_OFF: &str = "the download was cut off; check the server and the network";

pub fn request(error: ureq::Error, proxy: Option<&str>) -> Error {
    let explained = Error::download(match error {
        ureq::Error::Timeout(_) => SILENT.to_owned(),
        ureq::Error::HostNotFound => "the host name is unknown; check the name and DNS".to_owned(),
        ureq::Error::Rustls(error) => tls(&error),
        ureq::Error::ConnectProxyFailed(cause) => {
            format!("the proxy refused the connection ({}); check the proxy settings", printable(&cause))
        }
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => tls(error),
            None if error.kind() == ErrorKind::TimedOut => SILENT.to_owned(),
            None if is_hang_up(&error) => {
                "the connection was closed before any answer; check the server and the proxy settings".to_owned()
            }
            None => format!("cannot connect: {error}; check the address, DNS and the proxy settings"),
        },
        _ => "no valid HTTP answer came; check the URL and the proxy settings".to_owned(),
    });
    match proxy {
        Some(proxy) => explained.within(format_args!("through the proxy {proxy}")),
        None => explained,
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

pub fn body(error: &ureq::Error) -> Error {
    Error::download(if matches!(error, ureq::Error::Timeout(_)) { SILENT } else { CUT_OFF })
}

pub fn status(status: StatusCode, retry_after: Option<Duration>) -> Error {
    let remedy = match status.as_u16() {
        404 | 410 => "check the address, and that it is still published",
        401 | 403 => "check the credentials, and that they may read it",
        407 => "put the proxy's user and password in its URL",
        429 => "wait, or use a mirror",
        _ => "check the server",
    };
    let asks = if retry_after.is_some() { " and asks for a pause" } else { "" };
    let error = Error::download(format!("the server answered {status}{asks}; {remedy}"));
    Error { retry_after, not_found: matches!(status.as_u16(), 404 | 410), ..error }
}

fn tls(error: &rustls::Error) -> String {
    let rustls::Error::InvalidCertificate(error) = error else {
        return "the TLS handshake failed; check that the server speaks TLS 1.2 or later on that port".to_owned();
    };
    let fault = match error {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is signed by an unknown authority; add that authority to the CA bundle"
        }
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYet
        | CertificateError::NotValidYetContext { .. } => "has expired or is not valid yet; check it and the clock",
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "is for another name; use a name that it lists as a subject alternative name"
        }
        _ => "is not acceptable; it must be a server certificate, not a CA's own, signed by a CA in the CA bundle",
    };
    format!("the server's certificate {fault}")
}
