//! Quotes the host's journal, without its secrets.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sandbar_api::text;

use super::{QUERY_TIMEOUT, System};

const LINES: usize = 15;
/// So that all lines fit into a status.
const LINE_LENGTH: usize = 250;
/// What a healthy CRI-O and healthy shims log as errors.
const NOISE: [&str; 5] = [
    "Unable to determine version of runtime handler",
    "OCI runtime features failed",
    "post event",
    "inactive stream",
    "from queue because of retry count",
];
/// Words of lines about a handler, a shim or a hypervisor.
const TELLING: [&str; 11] = [
    "runtime handler",
    "hypervisor",
    "qemu",
    "kvm",
    "firecracker",
    "runsc",
    "kata",
    "sandbar",
    "panic",
    "fatal",
    "failed to load",
];

/// What `unit` and the shims have logged since `since` that is most likely to name a cause.
pub fn tail(system: &dyn System, unit: &str, since: Timestamp) -> Option<String> {
    let (own, about) = (format!("_SYSTEMD_UNIT={unit}"), format!("UNIT={unit}"));
    let since = format!("--since=@{}", since.as_second());
    let options = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=5000", &since];
    // Any user can write to the journal, with any field that does not begin with an underscore.
    let command = [&options[..], &[&own, "+", &about, "_PID=1", "+", "SYSLOG_IDENTIFIER=kata", "_UID=0"]].concat();
    let output = system.run(&command, QUERY_TIMEOUT).ok().filter(|output| output.success)?;
    Some(text::log_tail(&telling_lines(&output.stdout))).filter(|tail| !tail.is_empty())
}

/// Repeats are folded. Of the complaints the first are kept, since the rest often follow from them.
fn telling_lines(journal: &str) -> String {
    let mut folded = BTreeMap::<String, (usize, &str, usize)>::new();
    for (index, line) in journal.lines().enumerate() {
        let line = line.strip_prefix("time=").and_then(|rest| rest.split_once(' ')).map_or(line, |(_, rest)| rest);
        // Times, pids and ids differ between repeats.
        let words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(char::is_numeric));
        folded.entry(words.collect()).or_insert((index, line, 0)).2 += 1;
    }
    let mut lines: Vec<_> = folded.into_values().collect();
    let has_complaints = lines.iter().any(|(_, line, _)| rank(line) < Rank::Noise);
    lines.retain(|(_, line, _)| !has_complaints || rank(line) < Rank::Noise);
    lines.sort_by_cached_key(
        |&(index, line, _)| if has_complaints { (rank(line), index) } else { (Rank::Noise, !index) },
    );
    lines.truncate(LINES);
    lines.sort_unstable();
    let show = |(_, line, count): (usize, &str, usize)| {
        let (line, times) = (shortened(&text::masked(line)), format!(" ({count} times)"));
        if count > 1 { line + &times } else { line }
    };
    lines.into_iter().map(show).collect::<Vec<_>>().join("\n")
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Telling,
    Complaint,
    Noise,
}

fn rank(line: &str) -> Rank {
    let lower = line.to_lowercase();
    if ["level=info", "level=debug"].iter().chain(&NOISE).any(|words| line.contains(words)) {
        Rank::Noise
    } else if TELLING.iter().any(|words| lower.contains(words)) {
        Rank::Telling
    } else {
        Rank::Complaint
    }
}

/// Go wraps an error in its callers' words, so the cause is at the end.
fn shortened(line: &str) -> String {
    if line.len() <= LINE_LENGTH {
        return line.to_owned();
    }
    let (start, end) =
        (line.floor_char_boundary(LINE_LENGTH / 3), line.ceil_char_boundary(line.len() - LINE_LENGTH * 2 / 3));
    format!("{}...{}", &line[..start], &line[end..])
}

/// The end of a program's output, fit for a log or a status.
pub fn masked(output: &str) -> String {
    text::log_tail(&text::masked(output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_is_not_drowned_by_routine() {
        let journal = format!("level=warning msg=\"failed to load plugin\"\n{}", "level=info msg=serving\n".repeat(99));
        assert_eq!(telling_lines(&journal), "level=warning msg=\"failed to load plugin\"");
        assert_eq!(telling_lines("level=info msg=a\nlevel=info msg=b"), "level=info msg=a\nlevel=info msg=b");
    }

    #[test]
    fn the_cause_outlasts_what_follows_from_it() {
        let line = |n: usize, message: &str| format!("time=\"12:{n}\" level=error msg=\"{message}\" pid={n}\n");
        let others = (1..30).map(|n| line(n, &format!("pod {} is not ready", "x".repeat(n))));
        let cause = format!("{}: qemu-system-x86_64: failed to initialize kvm", "start".repeat(99));
        let after =
            (0..600).flat_map(|n| [line(n, "ttrpc: received message on inactive stream"), line(n, "kata hangs")]);
        let tail = text::log_tail(&telling_lines(&others.chain([line(0, &cause)]).chain(after).collect::<String>()));
        let lines: Vec<&str> = tail.lines().collect();
        assert_eq!((lines.len(), lines[0]), (LINES, "level=error msg=\"pod x is not ready\" pid=1"));
        assert!(lines[LINES - 2].contains("failed to initialize kvm"), "{tail}");
        assert_eq!(lines[LINES - 1], "level=error msg=\"kata hangs\" pid=0 (600 times)");
    }
}
