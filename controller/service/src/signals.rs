//! SIGTERM and SIGINT ask for a shutdown; SIGUSR1 toggles debug logs.

use std::io;

use futures::StreamExt;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook_tokio::Signals;
use tokio::sync::watch;

use crate::logs::Logs;

/// Tells when the daemon should stop.
#[derive(Clone, Debug)]
pub struct Shutdown(watch::Sender<bool>);

impl Default for Shutdown {
    fn default() -> Self {
        Self(watch::Sender::new(false))
    }
}

impl Shutdown {
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        // `self` is a sender, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|&requested| requested).await;
    }
}

pub(crate) fn listen(logs: Logs) -> io::Result<Shutdown> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGUSR1])?;
    let shutdown = Shutdown::default();
    let handle = shutdown.clone();
    tokio::spawn(async move {
        while let Some(signal) = signals.next().await {
            if signal == SIGUSR1 {
                logs.toggle_debug();
            } else {
                tracing::info!(signal, "shutting down");
                shutdown.request();
            }
        }
    });
    Ok(handle)
}
