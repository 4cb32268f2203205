//! What both daemons need: logs, signals, metrics and health, bounded requests, watches and Events.
//!
//! The kubectl plugin uses the requests and watches, also on Windows.

mod backoff;
#[cfg(unix)]
mod daemon;
mod events;
#[cfg(unix)]
mod health;
#[cfg(unix)]
mod logs;
mod patch;
mod request;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod signals;
pub mod watch;

pub use backoff::Backoff;
#[cfg(unix)]
pub use daemon::{Service, ServiceArgs, StartError};
pub use events::{Event, Events};
#[cfg(unix)]
pub use health::{Busy, Health};
#[cfg(unix)]
pub use logs::{LogFormat, Logs};
pub use patch::merge_patch;
pub use request::{REQUEST_TIMEOUT, RequestError, request, request_within};
#[cfg(unix)]
pub use server::Page;
#[cfg(unix)]
pub use signals::Shutdown;
