//! Starts what a daemon needs.

use std::net::SocketAddr;

use prometheus_client::registry::Registry;

use crate::health::Health;
use crate::logs::{self, LogFormat, Logs};
use crate::server::{self, Page};
use crate::signals::{self, Shutdown};

/// The flags that both daemons take.
#[derive(Clone, Debug, clap::Args)]
pub struct ServiceArgs {
    /// How to write logs.
    #[arg(long, env = "SANDBAR_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,
    /// The least level to log: error, warn, info, debug or trace. SIGUSR1 toggles debug.
    #[arg(long, env = "SANDBAR_LOG_LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// Where to serve /metrics, /healthz and /readyz.
    #[arg(long, env = "SANDBAR_METRICS_ADDRESS", default_value = "0.0.0.0:8080")]
    pub metrics_address: SocketAddr,
}

/// Why a daemon could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot handle signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot listen on {0}: {1}; set --metrics-address to a free address")]
    Listen(SocketAddr, std::io::Error),
}

/// The handles of a started daemon.
#[derive(Clone, Debug)]
pub struct Service {
    pub health: Health,
    pub shutdown: Shutdown,
    pub logs: Logs,
}

impl ServiceArgs {
    /// Sets up logs and signals, and serves `metrics`, `pages` and health. Call it once.
    pub async fn start(&self, metrics: Registry, pages: Vec<Page>) -> Result<Service, StartError> {
        let logs = logs::init(self.log_format, self.log_level);
        let shutdown = signals::listen(logs.clone()).map_err(StartError::Signals)?;
        let health = Health::default();
        let address = server::serve(self.metrics_address, metrics, pages, health.clone())
            .await
            .map_err(|error| StartError::Listen(self.metrics_address, error))?;
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "serving metrics and health");
        Ok(Service { health, shutdown, logs })
    }

    /// Sets up logs alone, for a subcommand that soon ends.
    pub fn start_logs(&self) {
        logs::init(self.log_format, self.log_level);
    }
}
