//! containerd: what it makes of its files, and where handlers can go in them.

mod file;
mod handlers;
mod imports;
mod model;
mod placement;
mod plain;
mod redirect;
mod snapshotters;

pub(super) use file::{HANDLER_TABLES, V2, V3};
pub(super) use handlers::handler_tables;
pub(crate) use imports::survey;
pub(super) use model::Config;
pub(super) use placement::{Freedom, Placement};
pub(crate) use plain::*;
pub(super) use redirect::copy_of;
pub(super) use snapshotters::check_conflicts as check_snapshotters;
