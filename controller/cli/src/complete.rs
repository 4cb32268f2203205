//! Completion. A shell's script serves `kubectl-sandbar`. For `kubectl sandbar`, kubectl runs a program named
//! `kubectl_complete-sandbar`, which can be a link to this one.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;
use k8s_openapi::api::core::v1::Node;
use sandbar_api::SandboxPool;

use crate::args::Args;
use crate::connect::Connection;
use crate::output::print;

/// A prompt must not hang on a cluster that is away.
const PATIENCE: Duration = Duration::from_secs(3);
/// The last line of an answer tells kubectl whether to offer file names.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";

pub fn script(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "kubectl-sandbar", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// The words so far, if kubectl is asking for completions.
pub fn request() -> Option<Vec<String>> {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    (Path::new(&words.next()?).file_stem()? == "kubectl_complete-sandbar").then(|| words.collect())
}

pub async fn answer(words: &[String]) -> Result<()> {
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let mut lines = match expected(before, typed) {
        Expected::File => return print(&format!("{FILES}\n")),
        Expected::Words(words) => words,
        Expected::Objects { pools, nodes } => {
            let names = tokio::time::timeout(PATIENCE, names(before, pools, nodes)).await;
            names.ok().and_then(Result::ok).unwrap_or_default()
        }
    };
    lines.retain(|word| word.starts_with(typed));
    lines.push(NO_FILES.to_owned());
    print(&(lines.join("\n") + "\n"))
}

#[derive(Debug, PartialEq)]
enum Expected {
    Words(Vec<String>),
    Objects { pools: bool, nodes: bool },
    File,
}

fn expected(before: &[String], typed: &str) -> Expected {
    let mut root = Args::command();
    root.build();
    let command = before.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let argument = match before.last().and_then(|word| flag_with_value(command, word)) {
        Some(flag) => Some(flag),
        None if typed.starts_with('-') => {
            let flags = command.get_arguments().filter_map(Arg::get_long);
            return Expected::Words(flags.map(|long| format!("--{long}")).collect());
        }
        None => command.get_positionals().next(),
    };
    let Some(argument) = argument else {
        return Expected::Words(command.get_subcommands().map(|command| command.get_name().to_owned()).collect());
    };
    match argument.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str()) {
        "FILE" => Expected::File,
        name @ ("POOL" | "NODE" | "POOL|NODE") => Expected::Objects { pools: name != "NODE", nodes: name != "POOL" },
        _ => Expected::Words(argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect()),
    }
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().filter(|flag| flag.get_action().takes_values()).find(|flag| {
        flag.get_long().is_some_and(|long| word == format!("--{long}"))
            || flag.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

async fn names(before: &[String], pools: bool, nodes: bool) -> Result<Vec<String>> {
    let unfinished = Args::command().no_binary_name(true).ignore_errors(true).try_get_matches_from(before)?;
    let cluster = Connection::from_arg_matches(&unfinished)?.open().await?;
    let mut names = if pools { cluster.names::<SandboxPool>().await? } else { Vec::new() };
    if nodes {
        names.extend(cluster.names::<Node>().await?);
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(line: &str, typed: &str) -> Expected {
        expected(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>(), typed)
    }

    #[test]
    fn each_place_on_the_line_offers_its_own_words() {
        let offers = |expected, word: &str| matches!(expected, Expected::Words(all) if all.iter().any(|it| it == word));
        assert!(offers(after("", ""), "status") && offers(after("status", "--w"), "--watch"));
        assert!(offers(after("init", ""), "gvisor") && offers(after("why n1 -o", ""), "json"));
        assert_eq!(after("plan -f", ""), Expected::File);
        assert_eq!(after("--context prod why", ""), Expected::Objects { pools: false, nodes: true });
        assert_eq!(after("retry", ""), Expected::Objects { pools: true, nodes: true });
    }
}
