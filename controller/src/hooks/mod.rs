//! What the chart's hook Jobs run. They live in this binary because the image has no shell and no kubectl.

mod blockers;
mod crds;
mod uninstall;

use std::path::PathBuf;

use anyhow::{Context, Result};
use kube::Client;
use sandbar_api::keys::PROBE_NAMESPACE;

/// A step of installing or uninstalling.
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Hook {
    /// Apply CRDs, which Helm itself never upgrades.
    UpgradeCrds {
        /// A JSON list of CRDs.
        file: PathBuf,
    },
    /// Delete every pool and wait until all nodes are clean, or say what is in the way.
    DisableNodes {
        /// How long to wait for the nodes.
        #[arg(long, default_value = "4m")]
        timeout: kube::core::Duration,
        /// Where probe pods run. They do not count as running sandboxes.
        #[arg(long, default_value = PROBE_NAMESPACE)]
        probe_namespace: String,
    },
}

impl Hook {
    pub async fn run(self) -> Result<()> {
        let client = Client::try_default().await.context("cannot find the cluster; set KUBECONFIG")?;
        match self {
            Self::UpgradeCrds { file } => crds::upgrade(client, &file).await,
            Self::DisableNodes { timeout, probe_namespace } => {
                uninstall::disable_nodes(&client, timeout.into(), &probe_namespace).await
            }
        }
    }
}
