//! Log lines, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

/// How to write logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Switches debug logs on and off.
#[derive(Clone, Debug)]
pub struct Logs {
    filter: reload::Handle<Targets, Registry>,
    configured: Level,
}

pub(crate) fn init(format: LogFormat, level: Level) -> Logs {
    let (filter, handle) = reload::Layer::new(targets(level));
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Fails only where several daemons share a process, and then the first one's logs serve all.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
    Logs { filter: handle, configured: level }
}

/// Libraries stay quiet: their errors reach us as values, and their chatter can quote whole objects.
fn targets(level: Level) -> Targets {
    Targets::new().with_target("sandbar", level)
}

impl Logs {
    /// Off is the level that was configured.
    pub fn set_debug(&self, is_on: bool) {
        self.set(if is_on { self.configured.max(Level::DEBUG) } else { self.configured });
    }

    pub(crate) fn toggle_debug(&self) {
        let is_on = self.filter.with_current(|it| it.would_enable("sandbar", &Level::DEBUG)).unwrap_or_default();
        self.set(if is_on { self.configured.min(Level::INFO) } else { Level::DEBUG });
    }

    fn set(&self, level: Level) {
        if self.filter.reload(targets(level)).is_ok() {
            tracing::info!(to = %level, "log level changed");
        }
    }
}
