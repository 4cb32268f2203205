//! The agent: it observes its host, decides, takes one step, and observes again.
//!
//! Each folder imports only from those above it here, and a test holds them to it. [`model`] and `decide` are pure.

pub mod model;

mod decide;

pub mod host;

pub mod cluster;

pub mod install;

mod observe;

pub mod act;

pub mod run;
