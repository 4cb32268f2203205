//! `make bench`. `docs/performance.md` describes the method.

mod feed;
mod fleet;
mod node;
mod table;
mod usage;

use anyhow::{Context, Result};
use procfs::{CpuInfo, Current, Meminfo};

const USAGE: &str = "the parts are `node`, `fleet` (500 and 5000 nodes) and any fleet size from 10 to 5000";

fn main() -> Result<()> {
    let mut parts: Vec<String> = std::env::args().skip(1).collect();
    if parts == [fleet::worker::ARGUMENT] {
        return fleet::worker::serve();
    }
    if parts.is_empty() {
        parts = vec!["node".to_owned(), "fleet".to_owned()];
    }
    let (mut node, mut sizes) = (false, Vec::new());
    for part in &parts {
        match part.as_str() {
            "node" => node = true,
            "fleet" => sizes.extend([500, 5000]),
            size => sizes.push(size.parse().ok().filter(|size| (10..=5000).contains(size)).context(USAGE)?),
        }
    }

    let (cpu, memory) = (CpuInfo::current()?, Meminfo::current()?.mem_total >> 30);
    println!("{} cores of {}, {memory} GiB of memory", cpu.num_cores(), cpu.model_name(0).unwrap_or("a processor"));
    // A part that fails does not cost the figures of the others.
    let node = node.then(node::measure).transpose();
    match &node {
        Ok(Some(table)) => println!("\nOne node, with real systemd, containerd, kubelet and gVisor\n\n{table}"),
        Ok(None) => {}
        Err(error) => eprintln!("the node's part failed: {error:#}"),
    }
    let mut first = None;
    for size in sizes {
        let (table, cost) = fleet::measure(size, first)?;
        println!("\n{size} nodes: real API server, etcd, controller and agent code, on simulated hosts\n\n{table}");
        first = first.or(Some(cost));
    }
    node.map(drop)
}
