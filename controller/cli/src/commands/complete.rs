//! Completion. A shell's script serves `kubectl-sandbar`. For `kubectl sandbar`, kubectl runs a program named
//! `kubectl_complete-sandbar`, which can be a link to this one.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Command, FromArgMatches};
use clap_complete::Shell;
use k8s_openapi::api::core::v1::Node;
use sandbar_api::{SandboxExtension, SandboxPool};

use super::lookup::connect;
use crate::output::print;
use crate::parse::Connection;

/// A prompt must not hang on a cluster that is away.
const PATIENCE: Duration = Duration::from_secs(3);
/// The last line of an answer tells kubectl whether to offer file names.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";

pub fn script(mut root: Command, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "kubectl-sandbar", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// The words so far, if kubectl is asking for completions.
pub fn request() -> Option<Vec<String>> {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    (Path::new(&words.next()?).file_stem()? == "kubectl_complete-sandbar").then(|| words.collect())
}

pub async fn answer(root: Command, words: &[String]) -> Result<()> {
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let mut lines = match expected(root.clone(), before, typed) {
        Expected::File => return print(&format!("{FILES}\n")),
        Expected::Words(words) => words,
        Expected::Objects(kinds) => {
            let names = tokio::time::timeout(PATIENCE, names(root, before, &kinds)).await;
            names.ok().and_then(Result::ok).unwrap_or_default()
        }
    };
    lines.retain(|word| word.starts_with(typed));
    lines.push(NO_FILES.to_owned());
    print(&(lines.join("\n") + "\n"))
}

#[derive(Debug, PartialEq)]
pub enum Expected {
    Words(Vec<String>),
    /// Such as `POOL|NODE`.
    Objects(String),
    File,
}

pub fn expected(mut root: Command, before: &[String], typed: &str) -> Expected {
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
        kinds if kinds.split('|').any(|kind| matches!(kind, "POOL" | "NODE" | "EXTENSION")) => {
            Expected::Objects(kinds.to_owned())
        }
        _ => Expected::Words(argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect()),
    }
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().filter(|flag| flag.get_action().takes_values()).find(|flag| {
        flag.get_long().is_some_and(|long| word == format!("--{long}"))
            || flag.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

async fn names(root: Command, before: &[String], kinds: &str) -> Result<Vec<String>> {
    let unfinished = root.no_binary_name(true).ignore_errors(true).try_get_matches_from(before)?;
    let cluster = connect(&Connection::from_arg_matches(&unfinished)?).await?;
    let mut names = Vec::new();
    for kind in kinds.split('|') {
        names.extend(match kind {
            "POOL" => cluster.names::<SandboxPool>().await?,
            "NODE" => cluster.names::<Node>().await?,
            "EXTENSION" => cluster.names::<SandboxExtension>().await?,
            _ => continue,
        });
    }
    Ok(names)
}
