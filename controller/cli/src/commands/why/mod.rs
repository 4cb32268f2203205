//! `why`.

mod node;
mod remedy;

pub use node::{Args, run};
