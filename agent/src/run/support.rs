//! What `kubectl sandbar` runs in an agent's pod: the container runtime's journal and config. Both only read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Context;
use jiff::Timestamp;
use sandbar_api::{PodName, Reason, text};
use sandbar_runtime_config::Runtime;
use serde::Serialize;
use serde_json::{Value, json};

use crate::host::{Host, QUERY_TIMEOUT, Root, Store, System};
use crate::install::{debug, handlers};
use crate::model::{Layout, Settings};
use crate::observe::RuntimeFinder;

const MOST_LINES: usize = 5000;
/// The length of a sandbox's or a container's id.
const ID_DIGITS: usize = 64;

#[derive(Clone, clap::Subcommand)]
pub(super) enum Question {
    /// Print the journal of the container runtime and its shims as JSON, with secrets masked.
    Journal(JournalArgs),
    /// Print the container runtime's config files as JSON, with whatever secrets they hold.
    RuntimeConfig,
}

#[derive(Clone, clap::Args)]
pub(super) struct JournalArgs {
    /// Only the lines about this pod, as NAMESPACE/NAME, and then its debug log if it has one.
    #[arg(long, requires = "uid")]
    pod: Option<PodName>,
    /// That pod's UID.
    #[arg(long, requires = "pod", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    uid: Option<String>,
    /// How many of the last lines.
    #[arg(long, default_value_t = MOST_LINES)]
    lines: usize,
    /// Only lines of the last so many seconds.
    #[arg(long)]
    since: Option<u32>,
    /// Only lines after the cursor of an earlier answer.
    #[arg(long)]
    after: Option<String>,
}

#[derive(Serialize)]
struct Journal {
    lines: Vec<String>,
    cursor: Option<String>,
}

pub(super) fn answer(
    question: &Question,
    root: &Root,
    system: &dyn System,
    settings: &Settings,
) -> anyhow::Result<Value> {
    let (mut store, facts) = (Store::new(root.clone()), system.facts());
    // A damaged state is one reason to ask.
    let _ = store.refresh();
    let layout = Layout::of(store.state(), settings);
    let host = Host { root, system, layout: &layout, facts: &facts };
    let found = RuntimeFinder::default().look(host, settings, store.state().change.as_ref());
    let runtime = found.runtime.context("no container runtime was found; set the chart's agent.runtime")?;
    Ok(match question {
        Question::Journal(args) => json!(journal(host, &runtime, args)?),
        Question::RuntimeConfig => json!(configs(host, &runtime)),
    })
}

fn configs(host: Host, runtime: &Runtime) -> BTreeMap<PathBuf, String> {
    let read = handlers::plan(host, runtime, "", &[]).map(|plan| plan.watch).unwrap_or_default();
    let paths = read.into_iter().chain([runtime.config.clone()]);
    paths.filter_map(|path| Some((path.clone(), host.root.read_text(&path).ok()??))).collect()
}

fn journal(host: Host, runtime: &Runtime, args: &JournalArgs) -> anyhow::Result<Journal> {
    let (own, about) = (format!("_SYSTEMD_UNIT={}", runtime.unit), format!("UNIT={}", runtime.unit));
    // Newest first where there is no cursor, so that it is the oldest lines that a long answer loses.
    let order = args.after.as_ref().map_or("--reverse".to_owned(), |cursor| format!("--after-cursor={cursor}"));
    let (since, most) = (args.since.map(|seconds| format!("--since=-{seconds}s")), format!("--lines={MOST_LINES}"));
    let mut command = vec!["journalctl", "--quiet", "--all", "--output=json", "--output-fields=MESSAGE", &order];
    command.extend(since.as_deref().into_iter().chain(args.after.is_none().then_some(&*most)));
    // Any user can write to the journal, with any field that does not begin with an underscore.
    command.extend([&own, "+", &about, "_PID=1", "+", "SYSLOG_IDENTIFIER=kata", "_UID=0"]);
    // Only the kernel says that a pod's memory limit has killed its sandbox.
    command.extend(args.pod.iter().flat_map(|_| ["+", "_TRANSPORT=kernel"]));
    let printed = host.run(Reason::RuntimeUnavailable, &command, QUERY_TIMEOUT)?;

    let mut entries: Vec<Value> = printed.lines().filter_map(|entry| entry.parse().ok()).collect();
    if args.after.is_none() {
        entries.reverse();
    }
    let mut lines: Vec<_> = entries.iter().map(line).collect();
    let keep_last = |mut lines: Vec<String>| lines.split_off(lines.len().saturating_sub(args.lines));
    lines = match args.pod.as_ref().zip(args.uid.as_ref()) {
        Some((pod, uid)) => [keep_last(about_pod(lines, pod, uid)), keep_last(debug::log_of(host.root, pod))].concat(),
        None => keep_last(lines),
    };
    let cursor = entries.last().and_then(|entry| entry["__CURSOR"].as_str()).map(str::to_owned);
    Ok(Journal { lines: lines.iter().map(|line| text::masked(line)).collect(), cursor })
}

fn line(entry: &Value) -> String {
    let micros = entry["__REALTIME_TIMESTAMP"].as_str().and_then(|time| time.parse().ok());
    let time = micros.and_then(|micros| Timestamp::from_microsecond(micros).ok()).unwrap_or_default();
    // A message that is not plain text comes as an array of bytes.
    let bytes = || serde_json::from_value::<Vec<u8>>(entry["MESSAGE"].clone()).unwrap_or_default();
    let message = entry["MESSAGE"].as_str().map_or_else(|| String::from_utf8_lossy(&bytes()).into(), str::to_owned);
    format!("{time:.3} {message}")
}

/// Few lines name the pod. The others name its sandboxes and containers, by the ids that those few give.
fn about_pod(mut lines: Vec<String>, pod: &PodName, uid: &str) -> Vec<String> {
    // The second is its cgroup's name under systemd, and the third CRI-O's way to name it.
    let names = [uid.to_owned(), uid.replace('-', "_"), format!(" {pod}/")];
    let ids_in = |line: &str| -> Vec<String> {
        let words = line.split(|it: char| !it.is_ascii_alphanumeric() && it != ':');
        words
            .filter(|it| it.len() == ID_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit()))
            .map(Into::into)
            .collect()
    };
    let is_about = |line: &str, ids: &BTreeSet<String>| {
        names.iter().any(|name| line.contains(name)) || ids_in(line).iter().any(|id| ids.contains(id))
    };
    let mut ids = BTreeSet::new();
    for line in &lines {
        if is_about(line, &ids) {
            ids.extend(ids_in(line));
        }
    }
    lines.retain(|line| is_about(line, &ids));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_lines_are_found_by_its_ids_and_not_by_its_image() {
        let [sandbox, container, other, image] = ["a", "b", "c", "d"].map(|digit| digit.repeat(ID_DIGITS));
        let journal = [
            (true, format!("starting signal loop path=/run/k8s.io/{sandbox}")),
            (true, format!(r#"RunPodSandbox for Uid:1-2, returns sandbox id \"{sandbox}\""#)),
            (true, format!(r#"CreateContainer within \"{sandbox}\" returns \"{container}\" of sha256:{image}"#)),
            (true, format!("shim disconnected id={container}")),
            (true, "oom-kill:oom_memcg=/kubepods-pod1_2.slice".to_owned()),
            (true, "Running pod sandbox: shop/web/POD".to_owned()),
            (false, "Running pod sandbox: workshop/web/POD".to_owned()),
            (false, format!("created {other} of sha256:{image}")),
        ];
        let found = about_pod(journal.iter().map(|(_, line)| line.clone()).collect(), &"shop/web".into(), "1-2");
        assert_eq!(found, journal.into_iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>());
    }

    #[test]
    fn a_message_may_hold_any_bytes() {
        let entry = json!({"__REALTIME_TIMESTAMP": "1500000", "MESSAGE": [97, 255]});
        assert_eq!(line(&entry), "1970-01-01T00:00:01.500Z a\u{fffd}");
    }
}
