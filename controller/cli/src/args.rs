//! The command line.

use std::time::Duration;

use clap::{Parser, Subcommand};

use crate::connect::Connection;
use crate::output::Format;
use crate::{control, gather, generate, logs, plan, status, wait, why};

/// See, plan and steer sandboxed containers on a cluster's nodes.
#[derive(Debug, Parser)]
#[command(name = "kubectl-sandbar", bin_name = "kubectl sandbar", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// Print data for programs instead of text
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show each pool's progress, and what each node waits for
    Status(status::Args),
    /// Explain where a node stands, and what mends it
    Why(why::Args),
    /// Print the log of a node's agent
    Logs(logs::Args),
    /// Show what applying files would do to each node, and change nothing
    Plan(plan::Args),
    /// Wait until pools are Ready with their latest spec, extensions and nodes
    Wait(wait::Args),
    /// Start no new change in these pools; changes under way finish
    Pause(control::Pools),
    /// Let paused pools go on
    Resume(control::Pools),
    /// Try again what failed in these pools or on these nodes
    Retry(control::Retry),
    /// Keep nodes out of rollouts
    Hold(control::Hold),
    /// Let held nodes take part again
    Release(control::Nodes),
    /// Print an extension, a pool and RuntimeClasses for a release, with its digests
    Init(generate::InitArgs),
    /// Print the same for a KataConfig or for kata-deploy's Helm values
    Import(generate::ImportArgs),
    /// Write a support bundle, with secrets masked
    Gather(gather::Args),
    /// Print a shell's completion script for kubectl-sandbar
    #[command(alias = "completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Like kubectl, this takes a bare number as seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_units = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    let parsed = text.parse().ok().map(Duration::from_secs).or_else(with_units);
    parsed.ok_or_else(|| "write a duration such as 30s, 10m or 1h30m".to_owned())
}

/// An object's name, which goes into request paths and selectors.
pub fn name(text: &str) -> Result<String, String> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-' || byte == b'.';
    let ends_well = !text.starts_with(['-', '.']) && !text.ends_with(['-', '.']);
    if (1..=253).contains(&text.len()) && text.bytes().all(allowed) && ends_well {
        return Ok(text.to_owned());
    }
    Err("a name is made of lower-case letters and digits, with - and . between them".to_owned())
}

/// The two kinds of thing that commands act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Noun {
    Pool,
    Node,
}

/// `NAME`, or `KIND/NAME` as `kubectl get -o name` prints it.
pub fn reference(text: &str) -> Result<(Option<Noun>, String), String> {
    let Some((kind, rest)) = text.split_once('/') else { return Ok((None, name(text)?)) };
    let noun = match kind.trim_end_matches(".sandbar.dev").trim_end_matches('s') {
        "pool" | "sandboxpool" | "sbp" => Noun::Pool,
        "node" | "sandboxnode" | "sbn" | "no" => Noun::Node,
        _ => return Err("write NAME, pool/NAME or node/NAME".to_owned()),
    };
    Ok((Some(noun), name(rest)?))
}

pub fn pool(text: &str) -> Result<String, String> {
    match reference(text)? {
        (Some(Noun::Node), _) => Err("name a pool, not a node".to_owned()),
        (_, name) => Ok(name),
    }
}

pub fn node(text: &str) -> Result<String, String> {
    match reference(text)? {
        (Some(Noun::Pool), _) => Err("name a node, not a pool".to_owned()),
        (_, name) => Ok(name),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_flags_collide() {
        Args::command().debug_assert();
    }

    #[test]
    fn durations_are_written_as_for_kubectl() {
        assert_eq!(["0", "90", "1m30s"].map(|text| duration(text).unwrap().as_secs()), [0, 90, 90]);
        assert!(["", "-1s", "soon", "99999999999999999999h"].iter().all(|text| duration(text).is_err()));
    }

    #[test]
    fn names_may_come_from_kubectl_get() {
        assert_eq!(pool("sandboxpool.sandbar.dev/a").unwrap(), "a");
        assert_eq!(node("node/ip-10.example").unwrap(), "ip-10.example");
        assert!(["pool/a", "", "node/..", "a,b=c", "node/a/b"].iter().all(|text| node(text).is_err()));
    }
}
