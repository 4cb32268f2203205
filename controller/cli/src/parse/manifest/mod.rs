//! Reads YAML and JSON files, and remembers the line of every field.

mod document;
mod lookalikes;
mod read;
mod schema;
mod tree;

pub use document::{Document, child};
pub use read::{parse, read};
pub use schema::mistakes;
