//! The `sandbar.dev/v1alpha1` API: its three kinds, and the names that both halves agree on.
//!
//! Doc comments on the types become the CRDs' descriptions and the API reference.

pub mod conditions;
mod config_version;
mod extension;
mod frozen;
mod history;
pub mod kata;
pub mod keys;
mod misplaced;
mod needs;
mod node;
mod node_status;
mod options;
mod pod_name;
mod pool;
pub mod reasons;
mod shapes;
mod snapshotter;
pub mod text;
mod verification;

pub use config_version::{NO_VERSION, short_hash};
pub use extension::*;
pub use frozen::*;
pub use history::*;
pub use needs::*;
pub use node::*;
pub use node_status::*;
pub use pod_name::PodName;
pub use pool::*;
pub use reasons::Reason;
pub use snapshotter::*;
pub use verification::*;

/// No tool may take an object that nobody has looked at for a finished one.
const fn never_observed() -> i64 {
    -1
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
const fn is_false(value: &bool) -> bool {
    !*value
}
