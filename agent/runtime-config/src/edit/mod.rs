//! Puts handlers into files and takes them out again, leaving every other byte alone.
//!
//! A plan first takes out all that is ours (`strip`) and then adds what is wanted (`add`), so it needs no memory but
//! the comments in `marks`.

mod add;
mod diff;
mod draft;
pub(crate) mod glob;
mod lists;
mod marks;
mod settings;
mod strip;

pub(crate) use add::{Registration, add_import, check_conflicts};
pub use diff::masked_diff;
pub(crate) use draft::{Draft, MAX_FILES, too_many_files};
pub(crate) use marks::{BASE_TEMPLATE, DROP_IN_STEM, HandlerTables, PLATFORMS, built_in_runc, is_own_drop_in};
pub(crate) use settings::has_place;
pub(crate) use strip::{strip_all, strip_imports};
