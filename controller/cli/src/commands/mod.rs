//! One module for each command, and what several of them share.

mod bundle;
pub mod check;
pub mod clean;
pub mod complete;
pub mod debug;
mod edit;
mod eligibility;
pub mod gather;
pub mod history;
pub mod import;
pub mod init;
mod key_slots;
pub mod logs;
mod lookup;
pub mod mirror;
pub mod plan;
pub mod pods;
mod releases;
pub mod status;
pub mod steer;
pub mod upgrade;
pub mod verify;
pub mod wait;
pub mod why;

pub use lookup::connect;
