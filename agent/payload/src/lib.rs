//! Downloads, checks and unpacks a runtime's files.
//!
//! A source is unpacked while it arrives, so the decoders and the tar parser meet bytes whose digest is not known yet.
//! Nothing is written outside the directories that [`stage`] is given, only root can enter those until every digest
//! has proved right, and no manifest exists until then.

mod blob;
mod decode;
mod disk;
mod loose;
mod manifest;
pub mod node;
mod paths;
mod pipe;
mod program;
mod request;
mod reserve;
mod sources;
mod stage;
mod tree;
mod unpack;

pub use loose::is_named_for;
pub use manifest::{Integrity, check};
pub use program::why_unrunnable;
pub use request::{BlobSignature, Choice, Limits, Progress, Request, Shape, Source};
pub use reserve::{Reserve, Threshold};
pub use sandbar_fetch::oci::Direct;
pub use sandbar_fetch::{EnterNetwork, Error, ErrorKind, Network, Pace, Proxy};
pub use stage::stage;
