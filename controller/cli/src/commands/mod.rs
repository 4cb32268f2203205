//! One module for each command, and what several of them share.

mod bundle;
pub mod complete;
mod edit;
pub mod gather;
pub mod import;
pub mod init;
pub mod logs;
mod lookup;
pub mod plan;
mod releases;
pub mod status;
pub mod steer;
pub mod upgrade;
pub mod wait;
pub mod why;

pub use lookup::connect;
