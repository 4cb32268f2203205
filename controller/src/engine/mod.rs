//! Applies the rules as objects change: caches, counts, pending writes and pacing, with no I/O and no clock.
//!
//! ```
//! use sandbar_controller::engine::{Change, Core, Input, Kind, Outcome};
//!
//! let (mut core, now) = (Core::default(), jiff::Timestamp::UNIX_EPOCH);
//! for kind in Kind::ALL {
//!     // Between these two comes `Change::Applied(Object::read(json))` for each object.
//!     core.observe(Input::new(kind, Change::Listing), now);
//!     core.observe(Input::new(kind, Change::Listed), now);
//! }
//! let step = core.step(now);
//! for write in &step.writes {
//!     core.written(write, Outcome::Stored, now);
//! }
//! assert!(core.is_synced() && step.writes.is_empty() && step.wake_at.is_none());
//! ```
//!
//! Call [`Core::step`] after anything was fed in, and at [`Step::wake_at`]. The caller must see to it that:
//!
//! - each kind's changes come in order, and no list is older than what came before it. They may be late by any time,
//!   and one kind later than another. A new `Core` needs lists that are current;
//! - objects have a `uid`, a `resourceVersion` and, where the API server keeps one, a `generation`;
//! - each write gets one [`Outcome`]. One that is `Unknown` may still be stored later.
//!
//! Each patch names the `resourceVersion` that it was decided on. Until the watch shows another, the write may or may
//! not be stored, and the budget counts whichever is worse. So no reply's content is needed, and none can be missed.

mod author;
mod core;
mod events;
mod extensions;
mod input;
mod node;
mod nodes;
mod pending;
mod pool;
mod revisions;
mod throttle;
mod write;

pub use sandbar_service::watch::{Change, Object};

pub use self::core::Core;
pub use self::input::{Input, Kind};
pub use self::write::{Action, Outcome, Step, Write};
