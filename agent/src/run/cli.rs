//! The command line.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use sandbar_service::ServiceArgs;
use tokio::runtime::Handle;

use super::agent::Agent;
use super::sandbox_metrics::MetricsArgs;
use super::{daemon, guard, inspect, launcher, support};
use crate::act::spawn_thread;
use crate::cluster::{ProbeSettings, probe_program};
use crate::host::{self, Linux, Root};
use crate::model::Settings;

const HOST_MOUNT: &str = "/host";

/// Turns sandbox runtimes on and off on this node, as its SandboxNode says.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The name of this Node.
    #[arg(long, env = "SANDBAR_NODE_NAME")]
    node_name: Option<String>,
    /// Where the host's root is mounted. The default is /host, and for `inspect` outside a pod, /.
    #[arg(long, env = "SANDBAR_HOST_ROOT", global = true)]
    host_root: Option<PathBuf>,
    /// The image of probe pods: the agent's own.
    #[arg(long, env = "SANDBAR_PROBE_IMAGE")]
    probe_image: Option<String>,
    /// Secrets in the probe namespace to pull that image with.
    #[arg(long, env = "SANDBAR_PROBE_PULL_SECRETS", value_delimiter = ',')]
    probe_pull_secrets: Vec<String>,
    /// How long a probe pod may take.
    #[arg(long, env = "SANDBAR_PROBE_TIMEOUT", default_value = "2m", value_parser = Settings::parse_duration)]
    probe_timeout: Duration,
    /// The `resources` of probe and check pods, as JSON.
    #[arg(long, env = "SANDBAR_PROBE_RESOURCES", value_parser = |json: &str| json.parse::<serde_json::Value>())]
    probe_resources: Option<serde_json::Value>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    service: ServiceArgs,
    #[command(flatten)]
    metrics: MetricsArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print what the agent sees on this host. It needs no cluster and changes nothing.
    Inspect {
        /// How to print it.
        #[arg(short, long, value_enum, default_value = "text")]
        output: Output,
    },
    #[command(flatten)]
    Support(support::Question),
    /// Print the kernel that this process runs on. Probe pods run this.
    Probe,
    /// Undo the change under way if the container runtime stays down. systemd runs this.
    Guard,
    #[command(hide = true)]
    HostExec {
        #[arg(long)]
        as_kubelet: bool,
        program: String,
        arguments: Vec<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn main() -> ExitCode {
    if let Some(failed) = launcher::run() {
        return failed;
    }
    let cli = Cli::parse();
    let result = match &cli.command {
        Some(Command::Probe) => return probe_program::report_kernel(),
        // Before there is a second thread.
        Some(Command::HostExec { as_kubelet, program, arguments }) => {
            host::exec_on_host(cli.host_root(), program, arguments, *as_kubelet)
                .map(drop)
                .context(format!("cannot run {program}"))
        }
        _ => tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(anyhow::Error::from)
            .and_then(|runtime| runtime.block_on(run(cli))),
    };
    result.inspect_err(|error| eprintln!("sandbar-agent: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Cli {
    fn host_root(&self) -> &Path {
        let on_host =
            matches!(self.command, Some(Command::Inspect { .. })) && !Path::new(HOST_MOUNT).join("proc/1").exists();
        self.host_root.as_deref().unwrap_or(Path::new(if on_host { "/" } else { HOST_MOUNT }))
    }
}

async fn run(cli: Cli) -> anyhow::Result<()> {
    let mount = cli.host_root().to_owned();
    let (root, system) = (Root::new(&mount), Linux::new(&mount, Handle::current()));
    match cli.command {
        Some(Command::Inspect { output }) => {
            let report = tokio::task::spawn_blocking(move || inspect::look(&root, &system, &cli.settings)).await?;
            let text = match output {
                Output::Text => inspect::outline(&report),
                Output::Json => format!("{report:#}\n"),
            };
            Ok(std::io::stdout().write_all(text.as_bytes())?)
        }
        Some(Command::Support(question)) => {
            let answer = tokio::task::spawn_blocking(move || support::answer(&question, &root, &system, &cli.settings));
            Ok(writeln!(std::io::stdout(), "{}", answer.await??)?)
        }
        Some(Command::Guard) => {
            cli.service.start_logs();
            let guard =
                move || guard::watch(&mut Agent::new(root, Arc::new(system), None, cli.settings, spawn_thread(|| ())));
            Ok(tokio::task::spawn_blocking(guard).await??)
        }
        _ => {
            let node_name = cli.node_name.context("set --node-name to the name of this Node")?;
            let probes = ProbeSettings {
                namespace: cli.settings.probe_namespace.clone(),
                image: cli.probe_image.context("set --probe-image to the agent's own image")?,
                pull_secrets: cli.probe_pull_secrets.into_iter().filter(|name| !name.is_empty()).collect(),
                timeout: cli.probe_timeout,
                resources: cli.probe_resources.unwrap_or_default(),
            };
            daemon::run((&cli.service, cli.metrics), (&node_name, &mount), cli.settings, probes).await
        }
    }
}
