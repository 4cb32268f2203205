//! Connects the decisions to a cluster: leader election, watches, writes and metrics.

mod election;
mod metrics;
mod send;
mod term;

use anyhow::{Context, Result};
use kube::Client;
use prometheus_client::registry::Registry;
use sandbar_service::{Events, Service, ServiceArgs};

use self::election::Election;
use self::metrics::Metrics;
use self::term::Term;

/// The controller's own flags.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Where the agents' pods and the Lease are.
    #[arg(long, env = "SANDBAR_NAMESPACE", default_value = "sandbar-system")]
    pub namespace: String,
    /// This replica's name in the Lease. No two that run at once may share it. [default: a random one]
    #[arg(long, env = "SANDBAR_IDENTITY", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub identity: Option<String>,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(settings: Settings, service: &ServiceArgs) -> Result<()> {
    let mut registry = Registry::default();
    let metrics = Metrics::register(&mut registry);
    let Service { health, shutdown, .. } = service.start(registry, Vec::new()).await?;
    let client = Client::try_default().await.context("cannot find the cluster; set KUBECONFIG")?;
    let identity = settings.identity.unwrap_or_else(|| format!("sandbar-controller-{:08x}", fastrand::u32(..)));
    let events = Events::new(client.clone(), "sandbar.dev/controller", &identity);
    let mut election = Election::new(client.clone(), &settings.namespace, identity);

    let lead = async {
        loop {
            let tenure = election.win(&health).await;
            metrics.set_leading(true);
            // Nothing is carried from one term to the next: another leader may have acted in between.
            let term = Term {
                client: &client,
                namespace: &settings.namespace,
                tenure: &tenure,
                health: &health,
                metrics: &metrics,
                events: &events,
            };
            tokio::select! {
                biased;
                () = election.keep(&tenure) => {}
                () = term.run(&shutdown) => return,
            }
            metrics.set_leading(false);
            health.set_unready("lost the Lease");
        }
    };
    let give_up = async {
        shutdown.requested().await;
        if metrics.is_leading() {
            // The term ends by itself once its writes are answered.
            tokio::time::sleep(send::WRITE_TIMEOUT).await;
        }
    };
    let has_ended_cleanly = tokio::select! {
        () = lead => true,
        () = give_up => false,
    };
    if has_ended_cleanly {
        election.resign().await;
    }
    Ok(())
}
