//! `kubectl sandbar`. A command reads what it needs, makes a report with a pure function, and prints that report as
//! text or as data. `commands` uses `cluster`, `output` and `parse`, which know nothing of it or of each other.

mod cluster;
mod commands;
mod output;
mod parse;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    check, clean, complete, connect, debug, gather, history, import, init, logs, mirror, plan, pods, status, steer,
    upgrade, verify, wait, why,
};
use crate::output::{Format, Output, PipeClosed};
use crate::parse::Connection;

/// See, plan and steer sandboxed containers on a cluster's nodes.
#[derive(Debug, Parser)]
#[command(name = "kubectl-sandbar", bin_name = "kubectl sandbar", version)]
struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print data for programs instead of text
    #[arg(short, long, global = true, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Show each pool's progress, and what each node waits for
    Status(status::Args),
    /// Explain where a node, a pool or a pod stands, and what to do about it
    Why(why::Args),
    /// List sandboxed pods, with the release that each runs
    Pods(pods::Args),
    /// Print the log of a node's agent, or of its container runtime
    Logs(logs::Args),
    /// Turn on debug logs on one node, for a while
    Debug(debug::Args),
    /// Say of each node whether it can run sandboxes, also before sandbar is installed
    Check(check::Args),
    /// Show what applying files would do to each node, and change nothing
    Plan(plan::Args),
    /// Wait until pools are Ready with their latest spec, extensions and nodes
    Wait(wait::Args),
    /// Prove again that sandboxes run on a node or in a pool, and exit by the answer
    Verify(verify::Args),
    /// Move an extension to another release, and keep the rest of it
    Upgrade(upgrade::Args),
    /// List a pool's last versions
    History(history::Args),
    /// Take a pool back to an earlier version
    Undo(history::Undo),
    /// Start no new change in these pools; changes under way finish
    Pause(steer::Pools),
    /// Let paused pools go on
    Resume(steer::Pools),
    /// Try again what failed in these pools or on these nodes
    Retry(steer::Retry),
    /// Keep nodes out of rollouts
    Hold(steer::Hold),
    /// Let held nodes take part again
    Release(steer::Nodes),
    /// Take sandbar off a node that has its files and no pool
    Clean(clean::Args),
    /// Print an extension, a pool and RuntimeClasses for a release, with its digests
    Init(init::Args),
    /// Print the same for a KataConfig or for kata-deploy's Helm values
    Import(import::Args),
    /// Copy an extension's sources into your registry, and print the extension that uses them
    Mirror(mirror::Args),
    /// Write a support bundle, with secrets masked
    Gather(gather::Args),
    /// Print a shell's completion script for kubectl-sandbar
    #[command(alias = "completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match complete::request() {
        Some(words) => complete::answer(Args::command(), &words).await,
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
    let (output, cluster) = (Output::new(args.output), connect(&args.connection));
    match args.command {
        Command::Status(args) => status::run(&cluster.await?, &args, output).await,
        Command::Why(args) => why::run(cluster.await?, &args, output).await,
        Command::Logs(args) => logs::run(&cluster.await?, &args, output).await,
        Command::Debug(args) => debug::run(&cluster.await?, &args, output).await,
        Command::Plan(args) => plan::run(&cluster.await?, &args, output).await,
        Command::Wait(args) => wait::run(&cluster.await?, &args, output).await,
        Command::Upgrade(args) => upgrade::run(&cluster.await?, &args, output).await,
        Command::Pods(args) => pods::run(cluster.await?, &args, output).await,
        Command::Check(args) => check::run(&cluster.await?, &args, output).await,
        Command::Verify(args) => verify::run(&cluster.await?, &args, output).await,
        Command::History(args) => history::show(&cluster.await?, &args, output).await,
        Command::Undo(args) => history::undo(&cluster.await?, &args, output).await,
        Command::Clean(args) => clean::run(&cluster.await?, &args, output).await,
        Command::Pause(args) => steer::set_paused(&cluster.await?, &args, true, output).await,
        Command::Resume(args) => steer::set_paused(&cluster.await?, &args, false, output).await,
        Command::Retry(args) => steer::retry(&cluster.await?, &args, output).await,
        Command::Hold(args) => steer::set_hold(&cluster.await?, &args.nodes, Some(&args.reason), output).await,
        Command::Release(args) => steer::set_hold(&cluster.await?, &args, None, output).await,
        Command::Gather(args) => gather::run(&cluster.await?, &args, output).await,
        Command::Mirror(args) => mirror::run(cluster, &args, output).await,
        Command::Init(args) => init::run(&args, output),
        Command::Import(args) => import::run(&args, output),
        Command::Completions { shell } => complete::script(Args::command(), shell),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::complete::Expected;

    #[test]
    fn no_two_flags_collide() {
        Args::command().debug_assert();
    }

    fn after(line: &str, typed: &str) -> Expected {
        complete::expected(Args::command(), &line.split_whitespace().map(str::to_owned).collect::<Vec<_>>(), typed)
    }

    #[test]
    fn each_place_on_the_line_offers_its_own_words() {
        let offers = |expected, word: &str| matches!(expected, Expected::Words(all) if all.iter().any(|it| it == word));
        assert!(offers(after("", ""), "status") && offers(after("status", "--w"), "--watch"));
        assert!(offers(after("init", ""), "gvisor") && offers(after("why n1 -o", ""), "json"));
        assert_eq!(after("plan -f", ""), Expected::File);
        assert_eq!(after("--context prod logs", ""), Expected::Objects("NODE".to_owned()));
        assert_eq!(after("retry", ""), Expected::Objects("POOL|NODE".to_owned()));
    }
}
