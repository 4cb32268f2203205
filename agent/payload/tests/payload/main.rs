//! The crate through its public interface, on real files and on servers that listen on loopback.
#![cfg(test)]

mod archives;
mod downloads;
mod drift;
mod fixtures;
mod generated;
mod images;
mod server;
