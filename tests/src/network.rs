//! The way from the test process into a lab's network, which has no link to this machine's.

use std::fs::{self, File};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{io, thread};

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use nix::sched::{CloneFlags, setns};
use tokio::runtime::{Builder, Runtime};

use crate::command::try_run;
use crate::{Cluster, json};

const API_SERVER: &str = "10.77.0.1:443";

pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("an async runtime"));

pub(crate) struct Network {
    api_server: Tunnel,
    client: Client,
}

impl Network {
    pub(crate) fn new(lab: &str, kubeconfig: &Path) -> Self {
        let namespace = PathBuf::from(format!("/run/netns/sandbar-{lab}"));
        let api_server = Tunnel::open(&namespace, API_SERVER);
        let client = connect(kubeconfig, &api_server);
        Self { api_server, client }
    }
}

impl Cluster {
    /// The administrator's client. It works from any thread and any async runtime.
    pub fn client(&self) -> Client {
        self.network.client.clone()
    }

    /// A client with other credentials, such as those of [`Cluster::kubeconfig_with_token`].
    pub fn client_for(&self, kubeconfig: &Path) -> Client {
        connect(kubeconfig, &self.network.api_server)
    }

    /// Writes a kubeconfig for a token, as from `kubectl create token`.
    pub fn kubeconfig_with_token(&self, token: &str) -> PathBuf {
        let path = self.directory().join(format!("{:x}.kubeconfig", fastrand::u64(..)));
        let authority = self.directory().join("pki/ca.crt");
        let server = json!({"server": format!("https://{API_SERVER}"), "certificate-authority": authority});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "token"}}],
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "token", "user": {"token": token}}],
        });
        fs::write(&path, config.to_string()).expect("room for a kubeconfig");
        path
    }

    /// Runs async code, such as a [`Cluster::client`]'s, from a plain test.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        RUNTIME.block_on(future)
    }

    /// The body at a URL in the lab's network, such as a pod's metrics.
    pub fn http_get(&self, url: &str) -> Result<String, String> {
        try_run(self.command("curl").args(["--silent", "--show-error", "--fail-with-body", "--max-time", "10", url]))
    }
}

fn connect(kubeconfig: &Path, tunnel: &Tunnel) -> Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("a kubeconfig");
    RUNTIME.block_on(async {
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.expect("a usable kubeconfig");
        config.cluster_url = format!("https://{}", tunnel.address).parse().expect("a URL");
        config.proxy_url = None;
        Client::try_from(config).expect("a client")
    })
}

/// Moves this thread, and those that it starts.
fn enter(namespace: &Path) {
    setns(File::open(namespace).expect("a running lab"), CloneFlags::CLONE_NEWNET).expect("to be root");
}

/// A loopback port of this machine that leads to an address in the lab.
struct Tunnel {
    address: SocketAddr,
    listener: Arc<TcpListener>,
}

impl Tunnel {
    fn open(namespace: &Path, target: &'static str) -> Self {
        // A socket stays in the network where it was made, so the listener is outside and the connections inside.
        let listener = Arc::new(TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let address = listener.local_addr().expect("a bound port");
        let (namespace, accepting) = (namespace.to_owned(), Arc::clone(&listener));
        thread::spawn(move || {
            enter(&namespace);
            while let Ok((outside, _)) = accepting.accept() {
                if let Ok(inside) = TcpStream::connect(target) {
                    let (outside, inside) = (Arc::new(outside), Arc::new(inside));
                    relay(Arc::clone(&outside), Arc::clone(&inside));
                    relay(inside, outside);
                }
            }
        });
        Self { address, listener }
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        // Shutting a listening socket down makes `accept` fail, which ends the thread.
        if let Ok(listener) = self.listener.try_clone() {
            let _ = TcpStream::from(std::os::fd::OwnedFd::from(listener)).shutdown(Shutdown::Both);
        }
    }
}

fn relay(from: Arc<TcpStream>, to: Arc<TcpStream>) {
    // A broken connection is for the client to report.
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = io::copy(&mut &*from, &mut &*to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
