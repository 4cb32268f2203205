//! systemd, over D-Bus. Each use has its own connection, so an idle agent holds none.

use std::io;
use std::path::Path;
use std::time::Duration;

use sandbar_runtime_config::unit_drop_in;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use zbus::proxy::{Builder, CacheProperties, Defaults};
use zbus::{Connection, OwnedObjectPath, Proxy, proxy};

use super::{Root, Unit, trust};

const SYSTEM_BUS: &str = "/run/dbus/system_bus_socket";
/// systemd itself, with no bus in between. kind's nodes have nothing else.
const PRIVATE_SOCKET: &str = "/run/systemd/private";
const CALL_TIMEOUT: Duration = Duration::from_secs(25);
const JOB_POLL: Duration = Duration::from_millis(2);

#[proxy(
    interface = "org.freedesktop.systemd1.Manager",
    default_service = "org.freedesktop.systemd1",
    default_path = "/org/freedesktop/systemd1"
)]
trait Manager {
    fn get_unit(&self, name: &str) -> zbus::Result<OwnedObjectPath>;
    fn load_unit(&self, name: &str) -> zbus::Result<OwnedObjectPath>;
    fn start_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn stop_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn restart_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn reset_failed_unit(&self, name: &str) -> zbus::Result<()>;
    fn reload(&self) -> zbus::Result<()>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn system_state(&self) -> zbus::Result<String>;
}

#[proxy(interface = "org.freedesktop.systemd1.Unit", default_service = "org.freedesktop.systemd1")]
trait LoadedUnit {
    #[zbus(property(emits_changed_signal = "false"))]
    fn active_state(&self) -> zbus::Result<String>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn drop_in_paths(&self) -> zbus::Result<Vec<String>>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn need_daemon_reload(&self) -> zbus::Result<bool>;
}

#[proxy(interface = "org.freedesktop.systemd1.Service", default_service = "org.freedesktop.systemd1")]
trait Service {
    #[zbus(property(emits_changed_signal = "false"))]
    fn kill_mode(&self) -> zbus::Result<String>;
}

#[proxy(interface = "org.freedesktop.systemd1.Job", default_service = "org.freedesktop.systemd1")]
trait Job {
    #[zbus(property(emits_changed_signal = "false"))]
    fn state(&self) -> zbus::Result<String>;
}

#[proxy(
    interface = "org.freedesktop.login1.Manager",
    default_service = "org.freedesktop.login1",
    default_path = "/org/freedesktop/login1"
)]
trait Login {
    fn reboot(&self, interactive: bool) -> zbus::Result<()>;
}

pub(super) struct Systemd {
    root: Root,
    connection: Connection,
    manager: ManagerProxy<'static>,
}

impl Systemd {
    pub async fn connect(root: &Root) -> io::Result<Self> {
        let connect_to = async |socket| {
            let stream = trust::connect(&root.locate(Path::new(socket))?).await?;
            let stream = if socket == PRIVATE_SOCKET { with_unique_sender(stream)? } else { stream }.into_std()?;
            let builder = zbus::connection::Builder::unix_stream(stream).method_timeout(CALL_TIMEOUT);
            let connect = async {
                let connection = if socket == PRIVATE_SOCKET { builder.p2p() } else { builder }.build().await?;
                Ok(Self {
                    root: root.clone(),
                    manager: uncached(ManagerProxy::builder(&connection)).await?,
                    connection,
                })
            };
            plain(tokio::time::timeout(CALL_TIMEOUT, connect).await?)
        };
        let connected = match connect_to(SYSTEM_BUS).await {
            Err(_) => connect_to(PRIVATE_SOCKET).await,
            connected => connected,
        };
        connected.map_err(|error| io::Error::other(format!("no connection to the host's systemd: {error}")))
    }

    pub async fn unit(&self, name: &str) -> io::Result<Unit> {
        let read = async {
            let path = self.manager.load_unit(name).await?;
            Ok(Unit {
                state: uncached(LoadedUnitProxy::builder(&self.connection).path(&path)).await?.active_state().await?,
                kill_mode: uncached(ServiceProxy::builder(&self.connection).path(&path)).await?.kill_mode().await?,
            })
        };
        plain(read.await)
    }

    pub async fn system_state(&self) -> io::Result<String> {
        plain(self.manager.system_state().await)
    }

    async fn await_job(&self, job: zbus::Result<OwnedObjectPath>, timeout: Duration) -> io::Result<()> {
        let job = plain(uncached(JobProxy::builder(&self.connection).path(plain(job)?)).await)?;
        let gone = async {
            let began = tokio::time::Instant::now();
            while job.state().await.is_ok() {
                tokio::time::sleep(JOB_POLL.max(began.elapsed() / 50)).await;
            }
        };
        let late = format!("systemd was still at it after {}s", timeout.as_secs());
        tokio::time::timeout(timeout, gone).await.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, late))
    }

    pub async fn reload(&self) -> io::Result<()> {
        plain(self.manager.reload().await)
    }

    /// Reloads only for a drop-in of ours, since a reload is slow and also loads what others have edited.
    async fn load_drop_in(&self, name: &str) -> io::Result<()> {
        let file = unit_drop_in(name);
        let load = async {
            let path = self.manager.load_unit(name).await?;
            let unit = uncached(LoadedUnitProxy::builder(&self.connection).path(path)).await?;
            let is_loaded = unit.drop_in_paths().await?.iter().any(|path| Path::new(path) == file);
            let is_stale = is_loaded != self.root.exists(&file) || (is_loaded && unit.need_daemon_reload().await?);
            if is_stale { self.manager.reload().await } else { Ok(()) }
        };
        plain(load.await)
    }

    pub async fn restart(&self, name: &str, timeout: Duration) -> io::Result<()> {
        self.load_drop_in(name).await?;
        // Lifts the start limit that a crash loop has used up. It fails for a unit that is not loaded.
        let _ = self.manager.reset_failed_unit(name).await;
        self.await_job(self.manager.restart_unit(name, "replace").await, timeout).await?;
        match self.unit(name).await?.state.as_str() {
            "active" => Ok(()),
            _ => Err(io::Error::other("the unit failed to start")),
        }
    }

    pub async fn forget(&self, name: &str) -> io::Result<()> {
        let stopped = self.await_job(self.manager.stop_unit(name, "replace").await, CALL_TIMEOUT).await;
        let _ = self.manager.reset_failed_unit(name).await;
        // A reload is slow on a busy node, and only a unit that was there at boot needs one to go.
        // One that has ended by itself is forgotten at once, and then cannot be stopped.
        if self.manager.get_unit(name).await.is_ok() {
            stopped?;
            plain(self.manager.reload().await)?;
        }
        Ok(())
    }

    /// Through logind where there is one, since the kubelet's graceful shutdown relies on its inhibitors.
    pub async fn reboot(&self) -> io::Result<()> {
        match async { LoginProxy::new(&self.connection).await?.reboot(false).await }.await {
            Err(error) if !error.to_string().to_lowercase().contains("inhibit") => {
                plain(self.manager.start_unit("reboot.target", "replace-irreversibly").await.map(drop))
            }
            answer => plain(answer),
        }
    }
}

/// By default a proxy subscribes to its object and reads all of its properties, of which a service has hundreds.
async fn uncached<'a, P: From<Proxy<'a>> + Defaults>(builder: Builder<'a, P>) -> zbus::Result<P> {
    builder.cache_properties(CacheProperties::No).build().await
}

/// On its private socket systemd signs messages with its well-known name, and zbus takes only a unique one, which
/// begins with a colon. So this relays the stream, with a colon over that name's first letter.
fn with_unique_sender(mut systemd: UnixStream) -> io::Result<UnixStream> {
    // The header field's code and type, and the name's length.
    let field = [[7, 1, b's', 0], 24_u32.to_ne_bytes()].concat();
    let (ours, mut relay) = UnixStream::pair()?;
    tokio::spawn(async move {
        let ((mut from_systemd, mut to_systemd), (mut from_us, mut to_us)) = (systemd.split(), relay.split());
        let answers = async {
            let (mut buffer, mut last) = ([0; 1024], [0; 8]);
            while let count @ 1.. = from_systemd.read(&mut buffer).await? {
                for byte in &mut buffer[..count] {
                    *byte = if last[..] == field { b':' } else { *byte };
                    last.rotate_left(1);
                    last[7] = *byte;
                }
                to_us.write_all(&buffer[..count]).await?;
            }
            io::Result::Ok(())
        };
        tokio::select! {
            _ = answers => {}
            _ = tokio::io::copy(&mut from_us, &mut to_systemd) => {}
        }
    });
    Ok(ours)
}

fn plain<T>(result: zbus::Result<T>) -> io::Result<T> {
    result.map_err(io::Error::other)
}
