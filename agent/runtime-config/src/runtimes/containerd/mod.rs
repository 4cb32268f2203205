//! containerd: what it makes of its files, and where handlers can go in them.

mod handlers;
mod imports;
mod model;
mod placement;
mod plain;

pub(super) use handlers::handler_tables;
pub(super) use imports::survey;
pub(super) use model::{Config, HANDLER_TABLES, V2, V3};
pub(super) use placement::{Freedom, Placement};
pub(crate) use plain::*;
