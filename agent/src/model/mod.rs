//! Plain data that the other folders share. Nothing here reads or writes anything.

mod cluster;
mod diff;
mod error;
mod event;
mod format;
pub mod kata_parts;
pub mod layout;
mod node;
mod observed;
mod progress;
mod resolved;
mod settings;
mod state;
mod step;
mod transfer;

use std::time::Duration;

pub use cluster::*;
pub use diff::*;
pub use error::{Error, Result};
pub use event::{ChangeEvent, Event, Proven};
use jiff::Timestamp;
pub use kata_parts::KataParts;
pub use layout::Layout;
pub use node::{NodeView, Taint};
pub use observed::*;
pub use progress::*;
pub use resolved::*;
pub use settings::Settings;
pub use state::*;
pub use step::*;
pub use transfer::*;

pub fn later(time: Timestamp, pause: Duration) -> Timestamp {
    time.saturating_add(pause).unwrap_or(Timestamp::MAX)
}
