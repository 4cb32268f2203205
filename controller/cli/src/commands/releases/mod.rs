//! Where the makers publish releases, and the digests of those files.

mod arch;
pub mod gvisor;
pub mod kata;
pub mod nydus;
mod server;

pub use arch::Arch;
#[cfg(test)]
pub use server::tests::Shelf;
pub use server::{Downloads, Origin, Server};
