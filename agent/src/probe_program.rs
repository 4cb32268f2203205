//! What runs inside a probe pod.

use std::process::ExitCode;

use crate::host::Kernel;

/// The exit code of a probe that finds itself on the node's kernel.
pub(crate) const NOT_SANDBOXED: u8 = 42;
pub(crate) const NODE_KERNEL: &str = "SANDBAR_NODE_KERNEL";

pub fn report_kernel() -> ExitCode {
    let own = Kernel::own();
    let report = serde_json::to_string(&own).unwrap_or_default();
    println!("{report}");
    // Not every runtime shares this file with the node, and the exit code is enough.
    let _ = std::fs::OpenOptions::new()
        .write(true)
        .open("/dev/termination-log")
        .and_then(|mut file| std::io::Write::write_all(&mut file, report.as_bytes()));
    let node = std::env::var(NODE_KERNEL).ok().and_then(|json| serde_json::from_str::<Kernel>(&json).ok());
    if node.is_some_and(|node| !own.differs_from(&node)) { ExitCode::from(NOT_SANDBOXED) } else { ExitCode::SUCCESS }
}
