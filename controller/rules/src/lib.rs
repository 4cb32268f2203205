//! The rules of membership, status and rollout, with no I/O, clock or randomness.
//!
//! [`classify`] says what one node's spec should be and what it contributes to each pool. [`PoolCounts`] sums that up,
//! and [`Gate`] reads from the sums whose turn it is and what the pool's conditions are. The controller does this node
//! by node as objects change; [`Fleet`] does it once for a whole cluster.

mod catalog;
mod cause;
mod classify;
mod conditions;
mod context;
mod cost;
mod counts;
mod coverage;
mod fleet;
mod gate;
mod history;
mod intern;
mod node;
mod outdated;
mod plan;
mod progress;
mod request;
mod sandbox_node;
mod spec;
mod state;
mod time;
mod window;

pub use catalog::Catalog;
pub use cause::Cause;
pub use classify::{Classification, NodeFacts, Plans, classify};
pub use cost::{Cost, cost};
pub use counts::{Contribution, Counter, NodeState, PoolCounts};
pub use fleet::{Fleet, Objects, Row};
pub use gate::Gate;
pub use history::{Author, History};
pub use intern::{Labels, Name};
pub use node::{NodeInfo, NodeView, PodView};
pub use plan::Plan;
pub use request::{GrantRequest, Request, SlotKind};
pub use sandbox_node::{Lost, SandboxNodeInfo, SharedParts, installed_handlers, is_installed};
pub use spec::{NodeSpec, annotation_token};
pub use time::after;
pub use window::Opening;
