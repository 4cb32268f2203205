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

pub(crate) struct Logs {
    filter: reload::Handle<Targets, Registry>,
    configured: Level,
    current: Level,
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
    Logs { filter: handle, configured: level, current: level }
}

/// Libraries stay quiet: their errors reach us as values, and their chatter can quote whole objects.
fn targets(level: Level) -> Targets {
    Targets::new().with_target("sandbar", level)
}

impl Logs {
    pub(crate) fn toggle_debug(&mut self) {
        self.current = if self.current < Level::DEBUG { Level::DEBUG } else { self.configured.min(Level::INFO) };
        if self.filter.reload(targets(self.current)).is_ok() {
            tracing::info!(to = %self.current, "log level changed");
        }
    }
}
