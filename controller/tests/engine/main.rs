//! The core against a store in memory, with the tests playing the agents.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a helper fails its test by panicking")]

mod faults;
mod history;
mod lost;
mod membership;
mod mixed;
mod outdated;
mod preparing;
mod proof;
mod rollout;
mod status;
mod windows;
mod withdrawing;
mod world;
