//! systemd, over the host's system bus. Each use has its own connection, so an idle agent holds none.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use zbus::zvariant::DynamicType;
use zbus::{Connection, Message, OwnedObjectPath, OwnedVariant};

use super::{Unit, trust};

const SYSTEMD: &str = "org.freedesktop.systemd1";
const MANAGER: &str = "/org/freedesktop/systemd1";
const CALL_TIMEOUT: Duration = Duration::from_secs(25);
const JOB_POLL: Duration = Duration::from_millis(2);

pub(super) struct Systemd(Connection);

impl Systemd {
    pub async fn connect(socket: &Path) -> io::Result<Self> {
        let connect = async {
            let stream = trust::connect(socket).await?.into_std()?;
            let builder = zbus::connection::Builder::unix_stream(stream).method_timeout(CALL_TIMEOUT);
            builder.build().await.map_err(io::Error::other)
        };
        let connection = tokio::time::timeout(CALL_TIMEOUT, connect).await?;
        connection.map(Self).map_err(|error| io::Error::other(format!("no connection to the host's D-Bus: {error}")))
    }

    async fn manager(&self, method: &str, body: &(impl Serialize + DynamicType)) -> io::Result<Message> {
        let interface = Some("org.freedesktop.systemd1.Manager");
        let reply = self.0.call_method(Some(SYSTEMD), MANAGER, interface, method, body).await;
        reply.map_err(io::Error::other)
    }

    async fn property(&self, object: &OwnedObjectPath, interface: &str, name: &str) -> io::Result<String> {
        let read = async {
            let body = (format!("{SYSTEMD}.{interface}"), name);
            let properties = Some("org.freedesktop.DBus.Properties");
            let reply = self.0.call_method(Some(SYSTEMD), object, properties, "Get", &body).await?;
            String::try_from(reply.body().deserialize::<OwnedVariant>()?)
        };
        read.await.map_err(io::Error::other)
    }

    pub async fn unit(&self, name: &str) -> io::Result<Unit> {
        let unit = object_path(&self.manager("LoadUnit", &name).await?)?;
        Ok(Unit {
            state: self.property(&unit, "Unit", "ActiveState").await?,
            kill_mode: self.property(&unit, "Service", "KillMode").await?,
        })
    }

    pub async fn system_state(&self) -> io::Result<String> {
        let manager = OwnedObjectPath::try_from(MANAGER).map_err(io::Error::other)?;
        self.property(&manager, "Manager", "SystemState").await
    }

    async fn run_job(&self, method: &str, name: &str, timeout: Duration) -> io::Result<()> {
        let job = object_path(&self.manager(method, &(name, "replace")).await?)?;
        let gone = async {
            let began = tokio::time::Instant::now();
            while self.property(&job, "Job", "State").await.is_ok() {
                tokio::time::sleep(JOB_POLL.max(began.elapsed() / 50)).await;
            }
        };
        let late = |_| io::Error::other(format!("systemd was still at it after {}s", timeout.as_secs()));
        tokio::time::timeout(timeout, gone).await.map_err(late)
    }

    pub async fn restart(&self, name: &str, timeout: Duration) -> io::Result<()> {
        // Lifts the start limit that a crash loop has used up. It fails for a unit that is not loaded.
        let _ = self.manager("ResetFailedUnit", &name).await;
        self.run_job("RestartUnit", name, timeout).await?;
        match self.unit(name).await?.state.as_str() {
            "active" => Ok(()),
            _ => Err(io::Error::other("the unit failed to start")),
        }
    }

    pub async fn forget(&self, name: &str) -> io::Result<()> {
        let stopped = self.run_job("StopUnit", name, CALL_TIMEOUT).await;
        let _ = self.manager("ResetFailedUnit", &name).await;
        // A reload is slow on a busy node, and only a unit that was there at boot needs one to go.
        // One that has ended by itself is forgotten at once, and then cannot be stopped.
        if self.manager("GetUnit", &name).await.is_ok() {
            stopped?;
            self.manager("Reload", &()).await?;
        }
        Ok(())
    }

    /// Through logind where there is one, since the kubelet's graceful shutdown relies on its inhibitors.
    pub async fn reboot(&self) -> io::Result<()> {
        let (service, interface) = (Some("org.freedesktop.login1"), Some("org.freedesktop.login1.Manager"));
        match self.0.call_method(service, "/org/freedesktop/login1", interface, "Reboot", &false).await {
            Ok(_) => Ok(()),
            Err(error) if error.to_string().to_lowercase().contains("inhibit") => Err(io::Error::other(error)),
            Err(_) => self.manager("StartUnit", &("reboot.target", "replace-irreversibly")).await.map(drop),
        }
    }
}

fn object_path(reply: &Message) -> io::Result<OwnedObjectPath> {
    reply.body().deserialize().map_err(io::Error::other)
}
