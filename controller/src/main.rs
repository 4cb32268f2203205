//! The `sandbar-controller` program.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use sandbar_controller::hooks::Hook;
use sandbar_controller::run::{self, Settings};
use sandbar_service::ServiceArgs;

/// Picks nodes for a rollout and aggregates what agents report.
#[derive(Debug, Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    service: ServiceArgs,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run one of the chart's hooks.
    #[command(subcommand)]
    Hook(Hook),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    let result = match args.command {
        None => run::run(args.settings, &args.service).await,
        Some(Command::Hook(hook)) => {
            args.service.start_logs();
            hook.run().await
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
