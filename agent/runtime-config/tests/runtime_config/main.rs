//! The crate through its public interface, on hosts held in memory.
#![cfg(test)]

mod containerd;
mod crio;
mod detection;
mod diffs;
mod distributions;
mod effective;
mod generated;
mod host;
mod options;
mod others_edits;
mod pending_edits;
mod pulls;
mod read_only;
mod rendering;
mod snapshotters;
