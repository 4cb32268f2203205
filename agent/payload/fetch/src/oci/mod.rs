//! OCI and Docker images, and the registries that serve them.

mod cosign;
mod endpoint;
mod image;
mod logins;
mod push;
mod reference;
mod registry;

pub use endpoint::{Direct, Endpoint, Pulls};
pub use image::{Image, Layer};
pub use logins::{Keyring, Login, matches};
pub use push::{Fetched, Repository};
pub use reference::{Name, redacted};
