//! What the launcher adds to a container's start.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Bench;
use crate::table::percentile;

const MOST: Duration = Duration::from_millis(5);
/// Each round is the first container of a new sandbox, which is the most work. The shim only prints its version.
const ROUNDS: &str = r#"
    for round in {1..200}; do
        mkdir -p /run/bench/$round; cd /run/bench/$round
        echo '{"annotations": {"io.kubernetes.cri.sandbox-id": "bench'$round'"}}' >config.json
        for link in current active; do
            began=${EPOCHREALTIME/[.,]}
            /var/lib/sandbar/$link/runsc/containerd-shim-runsc-v1 -id bench -v &>/dev/null || true
            printf '%s ' $((${EPOCHREALTIME/[.,]} - began))
        done
        echo; rm /run/sandbar/sandboxes/bench$round
    done
    rm -r /run/bench"#;

impl Bench<'_> {
    /// On a node that is enabled.
    pub(super) fn launch(&mut self) -> Result<()> {
        let added = |line: &str| {
            let (through, direct) = line.trim().split_once(' ')?;
            Some(Duration::from_micros(through.parse::<u64>().ok()?.saturating_sub(direct.parse().ok()?)))
        };
        let rounds: Vec<_> = self.node.sh(ROUNDS).lines().map(added).collect::<Option<_>>().context("no timings")?;
        self.table.compare("The launcher, for each container", percentile(rounds, 50), (MOST, "allowed"), 1.0);
        Ok(())
    }
}
