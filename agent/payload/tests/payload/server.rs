//! A small HTTP server on loopback that can misbehave, speak TLS, and act as a proxy.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use sandbar_payload::Source;
use tempfile::TempDir;

pub trait Connection: Read + Write {}
impl<T: Read + Write> Connection for T {}

/// A request's first line and headers.
#[derive(Clone, Debug)]
pub struct Head(pub String);

impl Head {
    pub fn read(connection: &mut dyn Connection) -> Option<Self> {
        let mut bytes = Vec::new();
        while !bytes.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            connection.read_exact(&mut byte).ok()?;
            bytes.extend(byte);
            // A TLS handshake, sent to a plain server.
            if bytes == [0x16] {
                return None;
            }
        }
        String::from_utf8(bytes).ok().map(Self)
    }

    pub fn target(&self) -> &str {
        self.0.split(' ').nth(1).unwrap()
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.0.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    }
}

/// `status` may be followed by header lines.
pub fn reply(status: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// Obeys `Range`.
pub fn ranged(head: &Head, body: &[u8]) -> Vec<u8> {
    let start = head.header("range").map(|range| range["bytes=".len()..].trim_end_matches('-').parse().unwrap());
    match start {
        None => reply("200 OK", body),
        Some(start) if start >= body.len() => reply("416 Range Not Satisfiable", b""),
        Some(start) => {
            let status =
                format!("206 Partial Content\r\nContent-Range: bytes {start}-{}/{}", body.len() - 1, body.len());
            reply(&status, &body[start..])
        }
    }
}

pub fn redirect(location: &str) -> Vec<u8> {
    reply(&format!("307 Temporary Redirect\r\nLocation: {location}"), b"")
}

pub struct Server {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Head>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn plain(answer: impl Fn(&Head) -> Vec<u8> + Send + 'static) -> Self {
        Self::raw(None, move |head, connection| drop(connection.write_all(&answer(head))))
    }

    pub fn tls(authority: &Authority, answer: impl Fn(&Head) -> Vec<u8> + Send + 'static) -> Self {
        Self::raw(Some(authority), move |head, connection| drop(connection.write_all(&answer(head))))
    }

    pub fn raw(authority: Option<&Authority>, handle: impl Fn(&Head, &mut dyn Connection) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), seen: Arc::default(), stopped: Arc::default() };
        let (seen, stopped) = (server.seen.clone(), server.stopped.clone());
        let config = authority.map(|authority| authority.config.clone());
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                socket.set_nodelay(true).unwrap();
                let mut connection: Box<dyn Connection> = match &config {
                    Some(config) => Box::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket)),
                    None => Box::new(socket),
                };
                if let Some(head) = Head::read(&mut connection) {
                    seen.lock().unwrap().push(head.clone());
                    handle(&head, &mut connection);
                }
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn image(&self, digest: &str) -> Source {
        Source::Image { reference: format!("{}/team/kata:v1@{digest}", self.address), public_key: None }
    }

    pub fn seen(&self) -> Vec<Head> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        drop(TcpStream::connect(self.address));
    }
}

/// A private CA, and its certificate for 127.0.0.1 and files.test.
pub struct Authority {
    directory: TempDir,
    pub config: Arc<ServerConfig>,
}

impl Authority {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        for arguments in [
            "-subj /CN=ca -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:files.test",
        ] {
            let output = Command::new("openssl")
                .current_dir(&directory)
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
                .args(arguments.split_whitespace())
                .output()
                .expect("these tests need openssl");
            assert!(output.status.success(), "{output:?}");
        }
        let read = |name| fs::read(directory.path().join(name)).unwrap();
        #[expect(deprecated, reason = "the provider that the crate itself uses")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(&read("server.pem")).unwrap()],
                PrivateKeyDer::from_pem_slice(&read("server.key")).unwrap(),
            )
            .unwrap();
        Self { directory, config: Arc::new(config) }
    }

    pub fn bundle(&self) -> PathBuf {
        self.directory.path().join("ca.pem")
    }
}
