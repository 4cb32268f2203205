//! The crate through its public interface, on real files and on servers that listen on loopback.
#![cfg(test)]

mod archives;
mod bzip2_blocks;
mod disk;
mod downloads;
mod drift;
mod fixtures;
mod generated;
mod images;
mod mirrors;
mod poor_links;
mod server;
mod signatures;
