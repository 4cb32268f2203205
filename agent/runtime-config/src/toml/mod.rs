//! TOML, seen as values (`tree`) and as the lines that spell them (`statements`).

mod parse;
mod statements;
mod tree;
mod write;

pub(crate) use parse::{parse, parse_leniently, parse_strictly};
pub(crate) use statements::{Kind, Statement, meaning, outline, scan};
pub(crate) use tree::{Node, Table};
pub(crate) use write::{dotted, quote};
