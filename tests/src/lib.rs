//! A harness for tests on real clusters, which `tests/lab/lab` runs. It needs root.
//!
//! ```text
//! let cluster = Cluster::shared();            // node1, node2, node3: containerd 1.6, 1.7, 2.1; sandbar installed
//! let node = cluster.node("node1");
//! let before = node.snapshot();
//!
//! cluster.apply_gvisor(&cluster.gvisor());    // extension and RuntimeClass `gvisor`, pool `workers`
//! node.join();                                // the label that the pool selects
//! node.wait_for_phase("Enabled");
//! let sandbox = node.run_sandbox("hello");
//! assert_eq!(sandbox.kernel(), GVISOR_KERNEL);
//!
//! sandbox.delete();
//! node.leave();
//! node.wait_for_phase("Disabled");
//! node.assert_unchanged_since(&before);
//! ```
//!
//! Everything blocks, and panics with its cause; `try_` methods return the cause instead. Objects are JSON values,
//! named by a lower-case kind and a name: `("sandboxnode", "node1")`, `("pod", "sandbar-system/x")`. A test that
//! fails prints the cluster's objects and logs. A lab never outlives the test process.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `SANDBAR_IMAGE` | the image archive to test; by default `target/image/sandbar.tar` |
//! | `SANDBAR_PATIENCE` | seconds that a wait may take; by default 120 |
//! | `SANDBAR_PAUSE` | seconds to keep the cluster of a failed test, to look into it |
#![expect(clippy::expect_used, clippy::panic, reason = "a harness fails its test by panicking")]

mod api;
mod audit;
mod cluster;
mod command;
mod diagnostics;
mod extras;
mod install;
mod json;
mod life;
mod network;
mod node;
pub mod objects;
mod payload;
mod pod;
mod registry;
mod selinux;
mod shared;
mod stand_ins;
mod sysext;
mod wait;
mod watch;

pub use audit::{AGENT_USER, AuditMark, CONTROLLER_USER, Request};
pub use cluster::{Cluster, Process};
pub use command::{assert_has, lab_tool, repository, run, try_run};
pub use install::NAMESPACE;
pub use json::Object;
pub use life::Release;
pub use node::{Node, Snapshot};
pub use payload::Payload;
pub use pod::{GVISOR_KERNEL, Pod};
pub use registry::{REGISTRY_PASSWORD, REGISTRY_USER};
pub use serde_json::{Value, json};
pub use shared::Lease;
pub use stand_ins::RpmOstree;
pub use sysext::SysextForm;
pub use wait::{assert_holds_for, wait_until, wait_until_within};
pub use watch::{Change, Recording};
