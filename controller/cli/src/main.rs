//! `kubectl sandbar`. A command reads what it needs, makes a report with a pure function, and prints that report as
//! text or as data.

mod args;
mod cluster;
mod complete;
mod connect;
mod control;
mod fleet;
mod gather;
mod generate;
mod logs;
mod manifest;
mod mend;
mod names;
mod output;
mod page;
mod plan;
mod status;
mod wait;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::args::{Args, Command};
use crate::output::{Output, PipeClosed};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match complete::request() {
        Some(words) => complete::answer(&words).await,
        None => run(Args::parse()).await,
    };
    match outcome {
        Err(error) if !error.is::<PipeClosed>() => {
            output::remark(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run(args: Args) -> Result<()> {
    let (output, cluster) = (Output::new(args.output), args.connection.open());
    match args.command {
        Command::Status(args) => status::run(&cluster.await?, &args, output).await,
        Command::Why(args) => why::run(&cluster.await?, &args, output).await,
        Command::Logs(args) => logs::run(&cluster.await?, &args, output).await,
        Command::Plan(args) => plan::run(&cluster.await?, &args, output).await,
        Command::Wait(args) => wait::run(&cluster.await?, &args, output).await,
        Command::Pause(args) => control::set_paused(&cluster.await?, &args, true, output).await,
        Command::Resume(args) => control::set_paused(&cluster.await?, &args, false, output).await,
        Command::Retry(args) => control::retry(&cluster.await?, &args, output).await,
        Command::Hold(args) => control::set_hold(&cluster.await?, &args.nodes, Some(&args.reason), output).await,
        Command::Release(args) => control::set_hold(&cluster.await?, &args, None, output).await,
        Command::Gather(args) => gather::run(&cluster.await?, &args, output).await,
        Command::Init(args) => generate::init(&args, output),
        Command::Import(args) => generate::import(&args, output),
        Command::Completions { shell } => complete::script(shell),
    }
}
